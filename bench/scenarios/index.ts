import { clients } from './clients.js';
import { cli, dev } from './commands.js';
import { crowd, fleet } from './crowds.js';
import { database } from './database.js';
import { flows } from './flows.js';
import { hostile } from './hostile.js';
import { act, deep, long, look, observe, start } from './latency.js';
import { busy, revoke, saturation } from './overload.js';
import { approval, rules, waiting } from './owner.js';
import type { Scenario } from './scenario.js';
import { sizing } from './sizing.js';
import { takeover } from './takeover.js';
import { batch, separate, siblings } from './throughput.js';

/** In the order in which they run: those that leave the servers burdened come last. */
export const SCENARIOS: Record<string, Scenario> = {
  dev,
  act,
  separate,
  siblings,
  batch,
  look,
  start,
  clients,
  deep,
  rules,
  approval,
  takeover,
  observe,
  cli,
  flows,
  sizing,
  long,
  busy,
  saturation,
  revoke,
  hostile,
  database,
  waiting,
  crowd,
  fleet,
};

#!/usr/bin/env node
import { Command } from 'commander';
import { VERSION } from '../api/version.js';
import { messageOf } from '../core/errors.js';
import { registerAudit } from './commands/audit.js';
import { registerDemo } from './commands/demo.js';
import { registerDev } from './commands/dev.js';
import { registerDevices } from './commands/devices.js';
import { registerDoctor } from './commands/doctor.js';
import { registerHalt } from './commands/halt.js';
import { registerMcp } from './commands/mcp.js';
import { registerPrincipals } from './commands/principals.js';
import { registerReplay } from './commands/replay.js';
import { registerRequests } from './commands/requests.js';
import { registerRoles } from './commands/roles.js';
import { registerScreen } from './commands/screen.js';
import { registerSecrets } from './commands/secrets.js';
import { registerSessions } from './commands/sessions.js';
import { registerTest } from './commands/test.js';
import { registerTokens } from './commands/tokens.js';

// Command modules only declare. Each imports its implementation when it runs, which keeps start-up short.
const program = new Command('phone-fabric')
  .description('An Android phone on a leash for AI agents')
  .version(VERSION)
  .showSuggestionAfterError();

registerDev(program);
registerDemo(program);
registerTokens(program);
registerSessions(program);
registerTest(program);
registerRequests(program);
registerSecrets(program);
registerHalt(program);
registerDevices(program);
registerPrincipals(program);
registerAudit(program);
registerMcp(program);
registerScreen(program);
registerDoctor(program);
registerReplay(program);
registerRoles(program);

try {
  await program.parseAsync();
} catch (error) {
  console.error(`phone-fabric: ${messageOf(error)}`);
  process.exitCode = 1;
  // After a failed start, Temporal's native runtime can keep the process alive.
  setTimeout(() => process.exit(), 200).unref();
}

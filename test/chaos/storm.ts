import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type CheckName, check } from './checker/index.js';
import { groupBy, Run } from './checker/run.js';
import { MAX_UPLOAD_MB } from './checker/tenants.js';
import { type Cluster, type Patch, startCluster } from './cluster.js';
import { Dice } from './dice.js';
import { gatherEvidence, installWitnesses } from './evidence.js';
import { injectFaults } from './faults.js';
import type { History } from './history.js';
import { prepareHostileTenant } from './hostile/in-storm.js';
import { prepareLenders } from './lenders.js';
import { queryWorkflows } from './queries.js';
import { Workload } from './workload.js';

// Fewer than the phones, so that it is the cap which refuses.
const MAX_SESSIONS = 10;

export interface StormOptions {
  seed: string;
  seconds: number;
  faults: string[];
  patches?: Patch[];
  /** The window between an effect and its report, in which a crash does most harm. */
  latencyMs?: number;
  /** Adds a tenant that floods the fabric and goes after the others' sessions. */
  hostile?: boolean;
  /** Leaves out the other agents and the operator, so that the lenders get much further. */
  lendersOnly?: boolean;
  /** Goes on for further rounds of `seconds`, until this check has failed. */
  seek?: { check: CheckName; rounds: number };
  /** Where the history and the logs are saved. */
  out?: string;
}

function save(folder: string, { roles }: Cluster, { history, evidence }: Run): void {
  mkdirSync(folder, { recursive: true });
  const withoutTokens = (key: string, value: unknown) => (key === 'token' || key === 'texts' ? undefined : value);
  writeFileSync(join(folder, 'run.json'), JSON.stringify({ history, evidence }, withoutTokens));
  for (const { name, log } of roles) writeFileSync(join(folder, `${name}.log`), log.join('\n'));
}

/** Runs the workload under faults, lets the fabric settle, and checks what happened. */
export async function storm(options: StormOptions) {
  const { seed, seconds, faults, patches, latencyMs = 20, hostile, lendersOnly, seek, out } = options;
  const cluster = await startCluster({
    hosts: { north: 2, south: 1 },
    phonesAHost: 6,
    env: {
      PHONE_MAX_SESSIONS: String(MAX_SESSIONS),
      PHONE_MOCK_LATENCY_MS: String(latencyMs),
      PHONE_ACTION_COST: '2',
      PHONE_MAX_UPLOAD_MB: String(MAX_UPLOAD_MB),
    },
    patches,
  });
  try {
    await installWitnesses(cluster);
    const history: History = {
      calls: [],
      brakes: [],
      faults: [],
      queries: 0,
      attacks: [],
      approvals: [],
      takeovers: [],
    };
    const workload = await Workload.prepare(cluster, history);
    const lend = await prepareLenders(cluster, history, workload);
    const attack = hostile ? await prepareHostileTenant(cluster, history, workload) : undefined;
    for (let round = 1; ; round++) {
      const [dice, over] = [new Dice(`${seed}/${round}`), AbortSignal.timeout(seconds * 1000)];
      await Promise.all([
        lendersOnly || workload.run(dice, over),
        lend(dice.for('lenders'), over),
        queryWorkflows(cluster, workload, dice.for('queries'), over).then((count) => {
          history.queries += count;
        }),
        attack?.(dice.for('hostile'), over),
        injectFaults(cluster, history, faults, dice, over),
      ]);
      const run = new Run(history, await gatherEvidence(cluster), MAX_SESSIONS);
      const violations = check(run);
      if (seek && violations[seek.check].length === 0 && round < seek.rounds) continue;
      if (out) save(out, cluster, run);
      return { run, violations };
    }
  } finally {
    await cluster.close();
  }
}

function tally(names: string[]): string {
  const counts = [...groupBy(names, (name) => name)].sort(([, a], [, b]) => b.length - a.length);
  return `${names.length} (${counts.map(([name, { length }]) => `${name} ${length}`).join(', ')})`;
}

export function figuresOf({ history, evidence }: Run): Record<string, string> {
  const attempts = history.calls.flatMap((call) => call.attempts);
  return {
    faults: tally(history.faults.map((fault) => fault.name)),
    steps: tally(evidence.steps.map((step) => step.outcome)),
    effects: tally(evidence.effects.map((effect) => effect.type)),
    sessions: tally(evidence.sessions.map((session) => session.end_reason ?? 'active')),
    requests: tally(attempts.map(({ answer }) => (answer ? (answer.body.error ?? 'ok') : 'no answer'))),
    retried: `${history.calls.filter((call) => call.attempts.length > 1).length} calls, each under one key`,
    owners: `${history.approvals.length} approvals, ${evidence.payments.length} payments, ${history.takeovers.length} takeovers`,
    queries: `${history.queries} answered, for state or the stack`,
    hostile: tally(
      history.attacks.flatMap(({ answers }) => Object.entries(answers).flatMap(([name, n]) => Array(n).fill(name))),
    ),
    brakes: tally(history.brakes.map((brake) => brake.name)),
  };
}

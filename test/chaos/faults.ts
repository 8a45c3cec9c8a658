import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { workflowIdOf } from '../../core/lifecycle.js';
import { actUpdate, CONTROL_WORKFLOW_ID } from '../../workflows/messages.js';
import type { Cluster } from './cluster.js';
import type { Dice } from './dice.js';
import type { History } from './history.js';
import type { Role } from './role.js';
import { resetWorkflow } from './workflows.js';

const RPC_TIMEOUT_MS = 3000;
// Longer than a call's patience, a step's deadline and a worker's heartbeat.
const LONG_OUTAGE_MS = 7500;

/** Does its harm and undoes it. Returns what it hit, or nothing if it could not be injected. */
type Fault = (cluster: Cluster, dice: Dice) => Promise<string | undefined>;

const outage = (dice: Dice) => sleep(dice.chance(30) ? LONG_OUTAGE_MS : dice.between(200, 3000));

function onOne(group: 'apis' | 'workers', harm: (role: Role, dice: Dice) => Promise<unknown>): Fault {
  return async (cluster, dice) => {
    const role = dice.pick<Role>(cluster[group]);
    await harm(role, dice);
    return role.name;
  };
}

function processFaults(group: 'apis' | 'workers', noun: string): Record<string, Fault> {
  const onLink = (server: 'postgres' | 'temporal', harm: 'cut' | 'freeze') =>
    onOne(group, async ({ spec: { links } }, dice) => {
      links[server][harm]();
      await outage(dice);
      links[server].mend();
    });
  return {
    [`kill-${noun}`]: onOne(group, (role) => role.kill().then(() => role.start())),
    [`stop-${noun}`]: onOne(group, (role) => role.terminate().then(() => role.start())),
    [`pause-${noun}`]: onOne(group, async (role, dice) => {
      role.pause();
      await outage(dice);
      role.resume();
    }),
    [`cut-${noun}-postgres`]: onLink('postgres', 'cut'),
    [`cut-${noun}-temporal`]: onLink('temporal', 'cut'),
    [`freeze-${noun}-postgres`]: onLink('postgres', 'freeze'),
    [`freeze-${noun}-temporal`]: onLink('temporal', 'freeze'),
  };
}

function onServer(name: 'postgres' | 'temporal', how: 'kill' | 'stop'): Fault {
  return async ({ servers }, dice) => {
    await servers[name][how]();
    await sleep(dice.between(0, 2000));
    await servers[name].start();
    return name;
  };
}

/** Picks a session, and does something to it through Temporal or PostgreSQL, unless an outage is in the way. */
function onSession(
  which: 'live' | 'ended',
  harm: (cluster: Cluster, id: string, dice: Dice) => Promise<unknown>,
): Fault {
  const sql = `SELECT id FROM sessions WHERE seq > 0 AND (end_reason IS NULL) = $1 ORDER BY number DESC LIMIT 5`;
  return async (cluster, dice) => {
    try {
      const { id } = dice.pick(await cluster.db.query<{ id: string }>(sql, [which === 'live']));
      await cluster.temporal.withDeadline(Date.now() + RPC_TIMEOUT_MS, () => harm(cluster, id, dice));
      return id;
    } catch {
      return undefined;
    }
  };
}

const workflowOf = ({ temporal }: Cluster, id: string) => temporal.workflow.getHandle(workflowIdOf(id));

const reset = ({ temporal }: Cluster, id: string, dice: Dice) =>
  resetWorkflow(temporal, workflowIdOf(id), { choose: (tasks) => dice.pick(tasks), resendSignals: dice.chance(30) });

/** The lanes run side by side, so faults overlap. Within a lane they come one at a time, each once before any repeats. */
const LANES: { pauseMs: [number, number]; faults: Record<string, Fault> }[] = [
  {
    pauseMs: [2000, 6000],
    faults: {
      ...processFaults('workers', 'worker'),
      async 'pause-all-workers'({ workers }) {
        for (const worker of workers) worker.pause();
        await sleep(LONG_OUTAGE_MS);
        for (const worker of workers) worker.resume();
        return 'workers';
      },
      async 'kill-all-workers'({ workers }) {
        await Promise.all(workers.map((worker) => worker.kill().then(() => worker.start())));
        return 'workers';
      },
    },
  },
  { pauseMs: [4000, 14_000], faults: processFaults('apis', 'api') },
  {
    pauseMs: [20_000, 40_000],
    faults: {
      'kill-postgres': onServer('postgres', 'kill'),
      'restart-postgres': onServer('postgres', 'stop'),
      'kill-temporal': onServer('temporal', 'kill'),
      'restart-temporal': onServer('temporal', 'stop'),
    },
  },
  {
    pauseMs: [2000, 6000],
    faults: {
      'terminate-workflow': onSession('live', (cluster, id) => workflowOf(cluster, id).terminate()),
      'cancel-workflow': onSession('live', (cluster, id) => workflowOf(cluster, id).cancel()),
      'reset-live-workflow': onSession('live', reset),
      'reset-closed-workflow': onSession('ended', reset),
      'terminate-control': onSession('live', ({ temporal }) =>
        temporal.workflow.getHandle(CONTROL_WORKFLOW_ID).terminate(),
      ),
      'resend-update': onSession('live', async (cluster, id) => {
        const sql = 'SELECT id FROM commands WHERE session_id = $1 AND admitted LIMIT 1';
        const command = { id: (await cluster.db.one<{ id: string }>(sql, [id])).id, kind: 'tap' };
        await workflowOf(cluster, id).executeUpdate(actUpdate, { args: [command], updateId: randomUUID() });
      }),
      'rewrite-audit': onSession('ended', ({ db }, id) =>
        db
          .query(`UPDATE audit SET target = 'rewritten' WHERE session_id = $1 AND seq = 1`, [id])
          .catch((error) => /append-only/.test(error.message) || Promise.reject(error)),
      ),
    },
  },
];

export const FAULT_NAMES = LANES.flatMap((lane) => Object.keys(lane.faults));

/** Injects the named faults until `over` fires, and resolves when the last one has been undone. */
export async function injectFaults(cluster: Cluster, history: History, names: string[], dice: Dice, over: AbortSignal) {
  const runLane = async ({ pauseMs, faults }: (typeof LANES)[number], number: number) => {
    const own = dice.for(`lane-${number}`);
    const chosen = Object.keys(faults).filter((name) => names.includes(name));
    for (let deck: string[] = []; chosen.length > 0; ) {
      await sleep(own.between(...pauseMs), undefined, { signal: over }).catch(() => {});
      if (over.aborted) return;
      if (deck.length === 0) deck = own.shuffled(chosen);
      const [name, at] = [deck.pop() as string, Date.now()];
      const target = await faults[name](cluster, own);
      if (target) history.faults.push({ at, name, target });
    }
  };
  await Promise.all(LANES.map(runLane));
}

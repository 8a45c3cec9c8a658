import { setTimeout as sleep } from 'node:timers/promises';
import { Caller } from '../caller.js';
import type { Cluster } from '../cluster.js';
import type { Dice } from '../dice.js';
import type { History } from '../history.js';
import type { Workload } from '../workload.js';
import { HOSTILE_OWNER, HOSTILE_PERMISSIONS, HostileTenant } from './tenant.js';

/** The hostile tenant's part in a storm: floods that come and go, and a spy that goes after the others' sessions. */

const ATTACK_SECONDS = 10;
const REST_MS = 15_000;
// An agent chooses its children's names, so the spies take those of an honest owner and an honest agent.
const SPY_NAMES = ['owner-1', 'agent-2'];

const SIZES = {
  fatTokens: 100,
  deadTokens: 50,
  sessionSeconds: 3,
  uploadBytes: 1_900_000,
  headStartMs: 4000,
  connections: { revokes: 50, starts: 50, lists: 6, streams: 105, uploads: 4, silent: 2 },
};

export async function prepareHostileTenant(cluster: Cluster, history: History, workload: Workload) {
  const owner = await cluster.owner(HOSTILE_OWNER, HOSTILE_PERMISSIONS);
  const urls = cluster.apis.map(({ url }) => url);
  const tenant = await HostileTenant.prepare(urls, owner.jwt, SIZES);
  const spies = await Promise.all(SPY_NAMES.map((subject) => cluster.grant({ owner, subject })));

  async function flood(over: AbortSignal): Promise<void> {
    while (!over.aborted) {
      const { report, stop } = await tenant.attack(ATTACK_SECONDS);
      over.addEventListener('abort', stop);
      history.attacks.push(await report);
      over.removeEventListener('abort', stop);
      await sleep(REST_MS, undefined, { signal: over }).catch(() => {});
    }
  }

  async function spy(dice: Dice, over: AbortSignal): Promise<void> {
    const caller = new Caller(cluster, history, dice);
    for (; !over.aborted; await sleep(200)) {
      const [id, victim] = dice.pick([...workload.live]) ?? [];
      if (!victim) continue;
      const [method, path] = dice.pick([
        ['GET', `/phone/sessions/${id}`],
        ['GET', `/phone/sessions/${id}/actions`],
        ['GET', `/phone/sessions/${id}/screen`],
        ['POST', `/phone/sessions/${id}/end`],
        ['GET', `/tokens/${victim.tokenId}`],
        ['POST', `/tokens/${victim.rootId}/revoke`],
      ]);
      const { jwt, token } = dice.pick<{ jwt: string; token?: string }>([owner, ...spies]);
      await caller.once(path, { jwt, token, method, kind: 'trespass' });
    }
  }

  return (dice: Dice, over: AbortSignal) => Promise.all([flood(over), spy(dice, over)]);
}

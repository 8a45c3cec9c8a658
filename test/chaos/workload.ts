import { setTimeout as sleep } from 'node:timers/promises';
import { BANK, COUNTER, MESSAGES, NOTES, tap } from '../support/agent.js';
import { Caller } from './caller.js';
import type { Cluster } from './cluster.js';
import type { Dice } from './dice.js';
import { type History, PASSWORD } from './history.js';
import { until } from './until.js';

const AGENTS = 7;
const OWNERS = 3;
const HALT_EVERY_MS = 75_000;

const INCREMENT = tap('Increment');
const launch = (app: string) => ({ type: 'launch', package: app });

/** Each one ends back in the Counter, unless a step fails. */
const ERRANDS = [
  [tap('Load'), { type: 'wait', text: 'Loaded', timeout: 3000 }, INCREMENT],
  [INCREMENT, { type: 'wait', text: 'Nothing says this', timeout: 600 }],
  [launch(BANK), { type: 'type', target: { text: 'Password' }, text: PASSWORD }, launch(COUNTER)],
  [launch(NOTES), tap('Share')],
  [launch(MESSAGES)],
];

interface Principal {
  id: string;
  jwt: string;
}

interface Holder {
  jwt: string;
  token: string;
  tokenId: string;
  confined: boolean;
}

/** Agents that mint, delegate, lease and act, and an operator who stops them. */
export class Workload {
  /** Sessions whose agents are still at work. */
  readonly live = new Map<string, { tokenId: string; rootId: string; owner: Principal }>();

  static async prepare(cluster: Cluster, history: History): Promise<Workload> {
    const times = <Item>(count: number, make: (n: number) => Promise<Item>) =>
      Promise.all(Array.from({ length: count }, (_, n) => make(n)));
    const owners = await times(OWNERS, (n) => cluster.owner(`owner-${n}`));
    const agents = Array.from({ length: AGENTS }, (_, n) => `agent-${n}`);
    return new Workload(cluster, history, owners, agents);
  }

  private constructor(
    private readonly cluster: Cluster,
    private readonly history: History,
    private readonly owners: Principal[],
    private readonly agents: string[],
  ) {}

  /** Resolves when `over` has fired and every call has had its answer. */
  async run(dice: Dice, over: AbortSignal): Promise<void> {
    const work = async (agent: string) => {
      for (let job = 0; !over.aborted; job++) await this.job(agent, dice.for(`${agent}/${job}`), over);
    };
    await Promise.all([...this.agents.map(work), this.operate(dice.for('operator'), over)]);
  }

  private caller(dice: Dice): Caller {
    return new Caller(this.cluster, this.history, dice.for('calls'));
  }

  /** One token tree, from minting to the end of its sessions. */
  private async job(agent: string, dice: Dice, over: AbortSignal): Promise<void> {
    // One agent's owner keeps a phone. Another agent's sessions last long enough to continue as new.
    const [keeps, lasts] = [agent === this.agents[0], agent === this.agents[1]];
    const owner = keeps ? this.owners[0] : dice.pick(this.owners);
    const confined = dice.chance(60);
    const limits = lasts
      ? { budget: 100_000 }
      : { budget: dice.between(40, 800), max_uses: dice.chance(20) ? dice.between(20, 300) : undefined };
    const caveats = {
      phone_allowed_apps: confined ? [COUNTER, NOTES, BANK] : ['*'],
      phone_ttl_seconds: lasts ? 300 : dice.chance(30) ? dice.between(2, 4) : 40,
      phone_max_actions: !lasts && dice.chance(20) ? dice.between(5, 60) : undefined,
    };
    const caller = this.caller(dice);
    const body = { subject: agent, permissions: ['phone.use', 'phone.persist'], caveats, ...limits };
    const minted = await caller.once('/tokens', { jwt: owner.jwt, body });
    if (minted?.status !== 201) return sleep(300);

    const holders: Holder[] = [{ jwt: minted.body.jwt, token: minted.body.token, tokenId: minted.body.id, confined }];
    while (!keeps && !lasts && holders.length < 3 && dice.chance(35)) {
      const [{ jwt, token }, helper] = [dice.pick(holders), dice.pick(this.agents)];
      const child = await caller.once('/tokens/attenuate', { jwt, token, body: { subject: helper } });
      if (child?.status === 201) {
        holders.push({ jwt: child.body.jwt, token: child.body.token, tokenId: child.body.id, confined });
      }
    }
    const rootId = minted.body.id;
    const accountedFor = await Promise.all(
      holders.map(async (holder, n) => {
        const own = dice.for(`holder-${n}`);
        const id = await this.start(holder, owner.id, keeps, own);
        if (!id) return false;
        this.live.set(id, { tokenId: holder.tokenId, rootId, owner });
        await this.drive(id, holder, lasts, own, over);
        this.live.delete(id);
        await caller.brake({ name: 'end', sessionId: id }, `/phone/sessions/${id}/end`, holder);
        return true;
      }),
    );
    // A start whose answer was lost may have leased a phone.
    if (accountedFor.includes(false)) await this.revoke(caller, rootId, owner).then(() => sleep(300));
  }

  private async start(holder: Holder, owner: string, keeps: boolean, dice: Dice): Promise<string | undefined> {
    const body = { launch: COUNTER, state: keeps ? 'persistent' : 'clean' };
    const send = dice.chance(60) ? 'keyed' : 'once';
    const answer = await this.caller(dice)[send]('/phone/sessions', { ...holder, kind: 'start', owner, body });
    return answer?.status === 201 ? answer.body.id : undefined;
  }

  /** Makes calls, from several lanes at once, until the session ends or the agent is done. */
  private async drive(sessionId: string, holder: Holder, lasts: boolean, dice: Dice, over: AbortSignal) {
    let callsLeft = lasts ? 700 : dice.between(5, 60);
    const lane = async (own: Dice) => {
      const caller = this.caller(own);
      for (let astray = false; callsLeft-- > 0 && !over.aborted; ) {
        const steps = astray ? [launch(COUNTER)] : this.chooseSteps(own, lasts);
        const kind = (['observe', 'act'] as const)[steps.length] ?? 'batch';
        const path = `/phone/sessions/${sessionId}/${kind}`;
        const call = { ...holder, kind, sessionId, steps };
        const observe = own.chance(20) ? 'text' : undefined;
        const answer =
          kind === 'observe'
            ? await caller.once(`${path}?format=text`, { ...call, method: 'GET' })
            : await caller[own.chance(60) ? 'keyed' : 'once'](path, {
                ...call,
                body: kind === 'act' ? { ...steps[0], observe } : { steps, observe },
              });
        const error = answer?.body.error;
        if (error === 'session_ended' || error === 'max_actions') return;
        astray = error === 'SelectorNotFound' || error === 'app_not_allowed';
        await sleep(answer && answer.status < 429 ? own.between(0, lasts ? 20 : 150) : 200);
      }
    };
    await Promise.all(Array.from({ length: lasts ? 3 : dice.between(1, 2) }, (_, n) => lane(dice.for(`lane-${n}`))));
  }

  private chooseSteps(dice: Dice, singly: boolean): object[] {
    const roll = dice.between(1, singly ? 55 : 100);
    if (roll <= 15) return [];
    if (roll <= 55) return [INCREMENT];
    return roll <= 87 ? Array(dice.between(2, 50)).fill(INCREMENT) : dice.pick(ERRANDS);
  }

  private revoke(caller: Caller, tokenId: string, { jwt }: Principal) {
    return caller.brake({ name: 'revoke', tokenId }, `/tokens/${tokenId}/revoke`, { jwt });
  }

  private async operate(dice: Dice, over: AbortSignal): Promise<void> {
    const caller = this.caller(dice);
    const jwt = this.cluster.adminJwt;
    for (let haltAt = performance.now() + HALT_EVERY_MS / 3; !over.aborted; await sleep(dice.between(500, 2500))) {
      if (performance.now() > haltAt) {
        haltAt += HALT_EVERY_MS;
        await caller.brake({ name: 'halt' }, '/admin/phone/global-halt', { jwt, body: { pause: dice.chance(50) } });
        await until(
          'the fabric resumes',
          async () => (await caller.once('/admin/phone/resume', { jwt }))?.status === 200,
          {
            pollMs: 300,
          },
        );
      }
      // The oldest session is spared, so that some grow long.
      const [sessionId, session] = dice.pick([...this.live].slice(1)) ?? [];
      if (!session) continue;
      if (dice.chance(40))
        await caller.brake({ name: 'kill', sessionId }, `/admin/phone/sessions/${sessionId}/kill`, { jwt });
      else await this.revoke(caller, dice.pick([session.tokenId, session.rootId]), session.owner);
    }
  }
}

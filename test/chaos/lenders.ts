import { setTimeout as sleep } from 'node:timers/promises';
import { BANK, nodesOf, tap } from '../support/agent.js';
import { Caller, type Request } from './caller.js';
import type { Cluster } from './cluster.js';
import type { Dice } from './dice.js';
import { type History, OWNER_TEXT, STORED_SECRET } from './history.js';
import type { Workload } from './workload.js';

/** Owners who lend their Bank, and approve, deny and take over. Their agents pay, and try to get round them. */

const LENDERS = 2;
const OWNER_ATTEMPTS = 100;
const CAVEATS = {
  phone_allowed_apps: [BANK],
  phone_confirm: [{ app: BANK, labels: ['Send'] }],
  phone_secrets: ['bank'],
  phone_ttl_seconds: 40,
  phone_wait_seconds: 20,
};

const into = (field: string, what: object) => ({ type: 'type', target: { text: field }, replace: true, ...what });

class Lender {
  /** A handback that arrived late could end a second takeover, so each session has one at most. */
  private readonly takenOver = new Set<string>();

  constructor(
    private readonly cluster: Cluster,
    private readonly history: History,
    private readonly live: Workload['live'],
    private readonly owner: { id: string; jwt: string },
  ) {}

  async run(dice: Dice, over: AbortSignal): Promise<void> {
    const lend = async () => {
      for (let job = 0; !over.aborted; job++) await this.job(this.caller(dice.for(`job-${job}`)), over);
    };
    await Promise.all([lend(), this.answerRequests(this.caller(dice.for('owner')), over)]);
  }

  private caller(dice: Dice): Caller {
    return new Caller(this.cluster, this.history, dice);
  }

  private async job(caller: Caller, over: AbortSignal): Promise<void> {
    const { owner, live } = this;
    const body = { subject: 'payer', permissions: ['phone.use'], caveats: CAVEATS, budget: 10_000 };
    const minted = await caller.once('/tokens', { jwt: owner.jwt, body });
    if (minted?.status !== 201) return sleep(300);
    const { jwt, token, id: tokenId } = minted.body;
    const start: Request = { jwt, token, kind: 'start', owner: owner.id, body: { launch: BANK } };
    const started = await caller.keyed('/phone/sessions', start);
    if (started?.status === 201) {
      // The operator stops the sessions that it knows of. Half are spared, so that they get as far as paying.
      if (caller.dice.chance(50)) live.set(started.body.id, { tokenId, rootId: tokenId, owner });
      await this.pay(caller, { jwt, token, sessionId: started.body.id }, over);
      live.delete(started.body.id);
    }
    await caller.brake({ name: 'revoke', tokenId }, `/tokens/${tokenId}/revoke`, { jwt: owner.jwt });
  }

  /** The agent. It goes by what the screen shows, since a fault or its owner may have cut any call short. */
  private async pay(caller: Caller, agent: Request, over: AbortSignal): Promise<void> {
    const { dice } = caller;
    const path = `/phone/sessions/${agent.sessionId}`;
    const batch = (steps: object[], options: object = {}) =>
      caller[dice.chance(50) ? 'keyed' : 'once'](`${path}/batch`, {
        ...agent,
        ...{ kind: 'batch', steps, body: { steps, ...options } },
      });
    let amount = '1.00';
    for (let turns = dice.between(10, 40); turns > 0 && !over.aborted; turns--) {
      const look = await caller.once(`${path}/observe?format=text`, { ...agent, kind: 'observe', method: 'GET' });
      if (look?.body.error === 'session_ended') return;
      const screen: string = look?.body.tree ?? '';
      if (screen.includes('Show password')) {
        await batch([into('Username', { secret: 'bank' })]);
        await batch([into('Password', { secret: 'bank' }), tap('Show password')]);
      } else if (screen.includes('Hide password')) await batch([tap('Sign in')]);
      else if (screen.includes('Balance')) await batch([tap('Transfer'), into('Recipient', { text: 'Plumber' })]);
      else if (screen.includes('New transfer')) {
        // The same amount as last time would suit an approval that is used up.
        await batch([into('Amount', { text: amount })]);
        const sent = await batch([tap('Send')], { wait_for_owner: dice.pick([0, 0, 3000]) });
        if (sent?.body.error !== 'approval_pending') continue;
        await sleep(dice.between(400, 1200));
        if (dice.chance(50)) {
          amount = (dice.between(100, 999) / 100).toFixed(2);
          await batch([into('Amount', { text: amount })]);
        }
        await batch([tap('Send')], { wait_for_owner: 1000 });
      } else await sleep(200);
    }
  }

  private async answerRequests(caller: Caller, over: AbortSignal): Promise<void> {
    const { dice } = caller;
    const asOwner = { jwt: this.owner.jwt, kind: 'owner' } as const;
    const seen = new Set<string>();
    for (; !over.aborted; await sleep(dice.between(100, 400))) {
      const listed = await caller.once('/phone/requests?status=pending', { ...asOwner, method: 'GET' });
      const [{ id, session_id: sessionId, screen } = {} as any] = listed?.body.requests ?? [];
      if (!id || seen.has(id)) continue;
      seen.add(id);
      const amount = screen && nodesOf(screen.tree).find((node) => node.hint === 'Amount')?.value;
      const roll = dice.between(1, 100);
      if (roll <= 25 && !this.takenOver.has(sessionId)) await this.takeOver(caller, sessionId);
      else if (roll <= 40) await caller.once(`/phone/requests/${id}/deny`, asOwner);
      else {
        this.history.approvals.push({ sessionId, cents: Math.round(100 * Number(amount)), sentAt: Date.now() });
        await caller.once(`/phone/requests/${id}/approve`, asOwner);
      }
    }
  }

  private async takeOver(caller: Caller, sessionId: string): Promise<void> {
    this.takenOver.add(sessionId);
    const send = (verb: string, body?: object) =>
      caller.once(`/phone/sessions/${sessionId}/${verb}`, { jwt: this.owner.jwt, kind: 'owner', body });
    const insist = async (verb: string) => {
      for (let tries = 0; tries < OWNER_ATTEMPTS; tries++, await sleep(300)) {
        const answer = await send(verb);
        if (answer?.status === 200 || answer?.body.error === 'session_ended') return answer.status === 200;
      }
    };
    if (!(await insist('takeover'))) return;
    const from = Date.now();
    await send('act', { ...into('Amount', { text: OWNER_TEXT }), observe: 'text' });
    await sleep(caller.dice.between(200, 1500));
    this.history.takeovers.push({ sessionId, from, until: Date.now() });
    await insist('handback');
  }
}

export async function prepareLenders(cluster: Cluster, history: History, { live }: Workload) {
  const lenders: Lender[] = [];
  for (let n = 0; n < LENDERS; n++) {
    const owner = await cluster.owner(`lender-${n}`);
    const secret = { value: STORED_SECRET, apps: [BANK] };
    const stored = await cluster.apis[0].http('PUT', '/secrets/bank', { jwt: owner.jwt, body: secret });
    if (stored.status !== 200) throw new Error(`The secret was not stored: ${JSON.stringify(stored.body)}`);
    lenders.push(new Lender(cluster, history, live, owner));
  }
  return (dice: Dice, over: AbortSignal) => Promise.all(lenders.map((it, n) => it.run(dice.for(String(n)), over)));
}

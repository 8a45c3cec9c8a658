import { expect } from 'vitest';
import { initialState } from '../../activities/devices/mock/machine.js';
import { admin, COUNTER, open, start, tap } from '../support/agent.js';
import { eventually } from '../support/eventually.js';
import type { Fabric } from '../support/fabric.js';

/** Each scenario plays one session to its end, and returns the session's id. The fabric needs 20 phones. */
export function scenarios(fabric: Fabric): Record<string, () => Promise<string>> {
  const workflow = (phone) => fabric.temporal.workflow.getHandle(phone.started.workflow_id);
  const ending =
    (end: (phone, agent) => Promise<unknown>, grant = {}) =>
    async () => {
      const agent = await fabric.grant(grant);
      const phone = await open(fabric, agent, { launch: COUNTER });
      await phone.act(tap('Increment'));
      await end(phone, agent);
      return phone.id;
    };
  const nothing = async () => {};
  return {
    agent: ending(async (phone) => {
      await Promise.all([
        phone.observe(),
        phone.act(tap('No such button')),
        phone.batch([tap('Load'), { type: 'wait', text: 'Loaded' }]),
      ]);
      await phone.end();
    }),
    approval: ending(
      async (phone, { owner }) => {
        const asOwner = (path: string) => fabric.http('POST', path, owner);
        const request = (await phone.act({ ...tap('Load'), wait_for_owner: 1000 })).body.details.request_id;
        const call = phone.act(tap('Load'));
        await eventually(async () => {
          const { events } = await workflow(phone).fetchHistory();
          const waits = events?.filter(
            (it) => Number(it.timerStartedEventAttributes?.startToFireTimeout?.seconds ?? 99) < 46,
          );
          expect(waits).toHaveLength(2);
        });
        await asOwner(`/phone/requests/${request}/approve`);
        await call;
        await asOwner(`/phone/sessions/${phone.id}/takeover`);
        await fabric.http('GET', `/phone/sessions/${phone.id}/observe`, owner);
        await asOwner(`/phone/sessions/${phone.id}/handback`);
        await phone.end();
      },
      { caveats: { phone_confirm: [{ app: COUNTER, labels: ['Load'] }], phone_wait_seconds: 3600 } },
    ),
    ttl: ending(nothing, { caveats: { phone_ttl_seconds: 2 } }),
    token_expired: ending(nothing, { expires_in_seconds: 2 }),
    token_exhausted: ending(nothing, { budget: 3 }),
    token_revoked: ending(async (phone, agent) => {
      const waiting = phone.act({ type: 'wait', text: 'Never' });
      await eventually(async () => (await phone.trace())[3].seq);
      await fabric.http('POST', `/tokens/${agent.tokenId}/revoke`, agent.owner);
      await waiting;
    }),
    too_many_denials: ending(
      async (phone) => {
        await fabric.db.query('UPDATE sessions SET denials = 999 WHERE id = $1', [phone.id]);
        await phone.act({ type: 'home' });
      },
      { caveats: { phone_max_actions: 2 } },
    ),
    operator: ending((phone) => admin(fabric, 'POST', `/phone/sessions/${phone.id}/kill`)),
    operator_signal: ending((phone) => workflow(phone).signal('kill')),
    operator_cancel: ending((phone) => workflow(phone).cancel()),
    operator_terminate: ending((phone) => workflow(phone).terminate()),
    device_lost: ending((phone) => admin(fabric, 'DELETE', `/phone/devices/${phone.started.device_id}`)),
    async start_failed() {
      // A phone that has seen a later lease than any the fabric will grant refuses to begin one.
      await fabric.db.query(`INSERT INTO mock_phones VALUES ('mock-20', gen_random_uuid(), 1e9, 0, $1)`, [
        JSON.stringify(initialState()),
      ]);
      const agent = await fabric.grant();
      await start(fabric, agent, { device: 'mock-20' });
      return (await fabric.http('GET', '/phone/sessions/mine', agent)).body.sessions[0].id;
    },
    continue_as_new: ending(async (phone) => {
      const first = (await workflow(phone).describe()).runId;
      while ((await workflow(phone).describe()).runId === first)
        await Promise.all([1, 2, 3, 4, 5].map(() => phone.act(tap('Increment'))));
      await phone.observe();
      await phone.end();
    }),
    global_halt: ending(() => fabric.temporal.workflow.getHandle('phone-fabric-control').signal('halt')),
  };
}

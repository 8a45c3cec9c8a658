import { afterAll, afterEach, beforeAll, describe, expect, it, vi } from 'vitest';
import { MockStorage } from '../../activities/devices/mock/storage.js';
import { deadlineMissed } from '../../activities/devices/phone.js';
import { maskTyped, NOTHING_TYPED, privatePartsOf, rememberTyped } from '../../core/typed-text.js';
import { COUNTER, delegate, keyed, NOTES, open, refusal, reset, start, tap } from '../support/agent.js';
import { type Fabric, startFabric } from '../support/fabric.js';

let fabric: Fabric;
beforeAll(async () => {
  fabric = await startFabric();
});
afterEach(() => reset(fabric));
afterAll(() => fabric.close());

describe('typed text', () => {
  it.each([
    [['Gate code 4471\n'], 'GATE  CODE 4471', '[typed text]'],
    [['Meet at the harbour'], 'Meet at the har…', '[typed text]…'],
    [['4000123456789010'], 'Card 4000-1234-5678-9010', 'Card [typed text]'],
    [['a!b@'], 'Saved: A! B@', 'Saved: [typed text]'],
    [['Łódź café'], 'łodz CAFE\u0301', '[typed text]'],
    [['58', '31', '07'], 'Code 583107 accepted', 'Code [typed text] accepted'],
    [['917'], '917', '[typed text]'],
    [['917'], 'Room 917', 'Room 917'],
    [['Groceries'], 'Save', 'Save'],
    [privatePartsOf('https://kim:p%40ss+word@shop.test/a?q=blue+kettle#top'), 'kim:p@ss+word', '[typed text]'],
    [
      privatePartsOf('https://shop.test/find?q=blue+kettle'),
      'shop.test/find: Blue Kettle',
      'shop.test/find: [typed text]',
    ],
  ])('%j in %j is audited as %j', (texts, label, audited) => {
    expect(maskTyped(rememberTyped(NOTHING_TYPED, texts), label)).toBe(audited);
  });

  it('is bounded for a session', () => {
    const texts = Array.from({ length: 21 }, (_, n) => `${n}:`.padEnd(10_000, 'x'));
    expect(rememberTyped(NOTHING_TYPED, texts.slice(1)).pieces).toHaveLength(20);
    expect(() => rememberTyped(NOTHING_TYPED, texts)).toThrow('200000 characters');
  });

  it('is masked in a long label that nearly matches all that a session may type', () => {
    const typed = rememberTyped(NOTHING_TYPED, ['a'.repeat(199_999)]);
    const nearMisses = 'aaab'.repeat(249);
    expect(maskTyped(typed, `${nearMisses}aaaa`)).toBe(`${nearMisses}[typed text]`);
  });

  it('stays out of the trail as a saved title, in a selector, and as part of a URL', async () => {
    const phone = await open(fabric, await fabric.grant(), { launch: NOTES });
    const title = { type: 'type', target: { text: 'Title' }, text: 'Locker 8834 Quince' };
    expect((await phone.batch([tap('New note'), title, tap('Save')])).status).toBe(200);
    expect((await phone.act(tap('locker 8834  quince'))).status).toBe(200);
    await phone.act({ type: 'wait', text: 'QUINCE', timeout: 0 });
    await phone.act({ type: 'scroll', direction: 'down', until: { text: '8834' } });
    await phone.act({ type: 'wait', target: { match: { below: { text: '.*Quince' } } }, timeout: 0 });
    await phone.act({ type: 'key', key: 'quince' });
    await phone.act({ type: 'launch', package: 'Quince' });
    await phone.act({ type: 'open_url', url: 'https://kim:hunter77@shop.test/cart?voucher=ZX91QP' });
    expect((await phone.act(tap('ZX91QP'))).status).toBe(200);
    const trace = await phone.trace();
    expect(JSON.stringify(trace.map(({ target, detail }) => [target, detail?.replace(/hmac \w+/, '')]))).not.toMatch(
      /locker|8834|quince|hunter|ZX91|voucher/i,
    );
    expect(trace.map((row) => row.target)).toEqual(expect.arrayContaining([NOTES, 'Save', 'https://shop.test']));
  });

  it('cannot hide which control was tapped', async () => {
    const phone = await open(fabric, await fabric.grant(), { launch: NOTES });
    await phone.batch([
      tap('New note'),
      { type: 'type', target: { text: 'Title' }, text: 'save' },
      { type: 'tap', target: { text: 'Save', role: 'button' } },
    ]);
    expect((await phone.trace()).at(-1).target).toBe('[typed text] (save)');
  });
});

it('ends a session whose denials and free errors reach the ceiling together', async () => {
  const phone = await open(fabric, await fabric.grant(), { launch: COUNTER });
  await fabric.db.query('UPDATE sessions SET denials = 500, free_errors = 498 WHERE id = $1', [phone.id]);
  const outside = () => phone.act({ type: 'tap', target: { x: 9000, y: 9 } }).then(refusal);
  expect([await outside(), await outside(), await outside()]).toEqual([
    '400 invalid_request',
    '400 invalid_request',
    '410 session_ended',
  ]);
  expect((await phone.read()).end_reason).toBe('too_many_denials');
});

it('never says that nothing ran when the second step of a batch misses its deadline', async () => {
  const phone = await open(fabric, await fabric.grant(), { launch: COUNTER });
  // The second tap is held up twice, because one statement may not take as long as a step's deadline.
  await fabric.db.query(`
    CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(2.6); RETURN NEW; END';
    CREATE TRIGGER stall BEFORE INSERT ON audit FOR EACH ROW WHEN (NEW.seq = 4 AND NOT NEW.settles) EXECUTE FUNCTION stall();
    CREATE TRIGGER stall BEFORE INSERT ON mock_phones FOR EACH ROW WHEN (NEW.seq = 4) EXECUTE FUNCTION stall()`);
  const answer = await phone.batch([tap('Increment'), tap('Increment'), tap('Increment')]);
  await fabric.db.query('DROP FUNCTION stall CASCADE');
  expect(refusal(answer)).toBe('409 partly_done');
  expect(answer.body.details).toMatchObject({ cause: 'unavailable', resume_at: 1, results: [{ seq: 3 }] });
  expect(answer.body.message).not.toMatch(/nothing ran/i);
  expect(await phone.text()).toContain('Count: 1');
});

it('refuses every step of a token that holds a caveat from a newer release', async () => {
  const agent = await fabric.grant();
  const phone = await open(fabric, agent);
  await fabric.db.query(`UPDATE tokens SET caveats = caveats || '{"phone_daylight": true}' WHERE id = $1`, [
    agent.tokenId,
  ]);
  const child = await delegate(fabric, agent, { subject: 'helper' });
  for (const answer of [await phone.observe(), await phone.act({ type: 'home' }), await start(fabric, child)]) {
    expect([refusal(answer), answer.body.message]).toEqual([
      '403 permission_denied',
      expect.stringContaining('phone_daylight'),
    ]);
  }
});

it("revokes the token and its descendants on Temporal's revoke signal", async () => {
  const agent = await fabric.grant();
  const [phone, childPhone] = [
    await open(fabric, agent),
    await open(fabric, await delegate(fabric, agent, { subject: 'helper' })),
  ];
  const workflow = fabric.temporal.workflow.getHandle(phone.started.workflow_id);
  expect(await workflow.query('__stack_trace')).toContain('waitForEnd');
  await workflow.signal('revoke');
  expect(await workflow.result()).toEqual({ status: 'revoked', endReason: 'token_revoked' });
  expect((await childPhone.read()).end_reason).toBe('token_revoked');
  expect(refusal(await start(fabric, agent))).toBe('403 token_revoked');
});

it('runs a call that is sent again under its key after a step missed its deadline', async () => {
  const phone = await open(fabric, await fabric.grant(), { launch: COUNTER });
  vi.spyOn(MockStorage.prototype, 'change').mockRejectedValueOnce(deadlineMissed());
  const increment = () => phone.act({ ...tap('Increment'), observe: 'text' }, keyed('k'));
  expect(refusal(await increment())).toBe('503 unavailable');
  for (const { body } of [await increment(), await increment()]) expect(body.observation.tree).toContain('Count: 1');
});

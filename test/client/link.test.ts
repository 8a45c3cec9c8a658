import { createReadStream } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { build } from 'esbuild';
import { describe, expect, test } from 'vitest';
import { ApiError, PhoneFabric } from '../../client/index.js';
import { formatDuration, parseDuration } from '../../core/duration.js';
import { ERROR_STATUS } from '../../core/errors.js';
import { serve } from './serve.js';

type Move = (response: ServerResponse) => void;

const json = { 'content-type': 'application/json' };
const answer =
  (body: unknown): Move =>
  (response) =>
    response.writeHead(200, json).end(JSON.stringify(body));
const refuse =
  (error: keyof typeof ERROR_STATUS, retryAfter?: number): Move =>
  (response) =>
    response
      .writeHead(ERROR_STATUS[error], { ...json, ...(retryAfter && { 'retry-after': retryAfter }) })
      .end(JSON.stringify({ ok: false, error, message: 'Why.', requestId: 'r1', details: { a: 1 } }));
const cut: Move = (response) => response.destroy();
const badGateway: Move = (response) => response.writeHead(502).end('<h1>Bad Gateway</h1>');
const stream =
  (text: string): Move =>
  (response) =>
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(text, () => response.socket?.end());

/** A server that makes these moves in turn, and then repeats the last. */
async function scripted(...moves: Move[]) {
  const requests: IncomingMessage[] = [];
  const { url, close } = await serve((request, response) => {
    const move = moves[Math.min(requests.push(request), moves.length) - 1];
    request.resume().on('end', () => move(response));
  });
  const headers = (name: string) => requests.map((request) => request.headers[name]);
  return { url, close, requests, headers, fabric: new PhoneFabric({ url, jwt: 'j', token: 't', retries: 2 }) };
}

const HOME = { type: 'home' } as const;
const GRANT = { subject: 'a', permissions: [], caveats: { phone_allowed_apps: [] }, budget: 1 };
const failureOf = (call: Promise<unknown>): Promise<any> => call.catch((error) => error);

describe('retries', () => {
  test('one key covers every attempt of an act, and the next act has another', async () => {
    const { fabric, headers } = await scripted(cut, refuse('unavailable'), answer({ seq: 2 }));
    expect(await fabric.act('s', HOME)).toEqual({ seq: 2 });
    await fabric.act('s', HOME);
    const [key, ...rest] = headers('idempotency-key');
    expect(rest.map((it) => it === key)).toEqual([true, true, false]);
  });

  test.each([
    ['a link that stays broken', [cut]],
    ["a proxy's error page", [badGateway]],
    ['a broken link, then a refusal that knows nothing of it', [cut, refuse('unavailable')]],
    ['half an answer', [(response) => response.writeHead(200, json).write('{"ok', () => response.destroy())]],
  ] as [string, Move[]][])('%s is outcome_unknown, with the key that can settle it', async (_, moves) => {
    const { fabric, headers } = await scripted(...moves);
    const error = await failureOf(fabric.act('s', HOME));
    expect(error.code).toBe('outcome_unknown');
    expect(headers('idempotency-key')).toEqual(Array(3).fill(error.idempotencyKey));
  });

  test('a connection that was never made is unavailable', async () => {
    const { fabric, close } = await scripted(cut);
    await close();
    expect(await failureOf(fabric.act('s', HOME))).toMatchObject({
      code: 'unavailable',
      message: expect.stringContaining('Nothing ran'),
    });
  });

  test.each([
    ['a mint whose link broke', cut, (it) => it.mint(GRANT), 'outcome_unknown'],
    ['a look, which is charged', cut, (it) => it.observe('s'), 'unavailable'],
    ['an upload', refuse('rate_limited'), (it) => it.upload(new Uint8Array(3)), 'rate_limited'],
    ["the server's own outcome_unknown", refuse('outcome_unknown'), (it) => it.act('s', HOME), 'outcome_unknown'],
    ['a step that waits for approval', refuse('approval_pending', 1), (it) => it.act('s', HOME), 'approval_pending'],
    ['a step during a takeover', refuse('owner_in_control', 1), (it) => it.act('s', HOME), 'owner_in_control'],
    ['a batch that ran in part', refuse('partly_done', 1), (it) => it.batch('s', { steps: [HOME] }), 'partly_done'],
    ['a paused fabric', refuse('fabric_paused'), (it) => it.start(), 'fabric_paused'],
    ['a long Retry-After', refuse('rate_limited', 60), (it) => it.me(), 'rate_limited'],
  ] as [string, Move, (fabric: PhoneFabric) => Promise<unknown>, string][])(
    '%s is not sent again',
    async (_, move, call, code) => {
      const { fabric, requests } = await scripted(move);
      expect((await failureOf(call(fabric))).code).toBe(code);
      expect(requests).toHaveLength(1);
    },
  );

  test('a full pool is tried once more, after its Retry-After', async () => {
    const { fabric, requests } = await scripted(refuse('pool_full', 1));
    const started = performance.now();
    expect(await failureOf(fabric.start())).toMatchObject({ code: 'pool_full', retryAfterSeconds: 1 });
    expect(requests).toHaveLength(2);
    expect(performance.now() - started).toBeGreaterThan(990);
  });

  test('a signal stops the waiting', async () => {
    const stopping = new AbortController();
    const { fabric } = await scripted(() => stopping.abort());
    expect((await failureOf(fabric.act('s', HOME, { signal: stopping.signal }))).name).toBe('AbortError');
  });
});

describe('requests', () => {
  test("an error keeps the server's body", async () => {
    const error = await failureOf((await scripted(refuse('app_not_allowed'))).fabric.act('s', HOME));
    expect(error).toBeInstanceOf(ApiError);
    expect(error).toMatchObject({ code: 'app_not_allowed', status: 403, message: 'Why.', requestId: 'r1' });
    expect(error.body).toEqual({ ok: false, error: error.code, message: 'Why.', requestId: 'r1', details: { a: 1 } });
  });

  test('ids and queries stay text, and pasted settings are tidied', async () => {
    const { url, requests } = await scripted(answer({}));
    const fabric = new PhoneFabric({ url: `${url}/api/v1/`, jwt: ' j\r\n' });
    await fabric.trace('../a?b#c', { cursor: '1&x', limit: undefined });
    expect(requests[0].url).toBe('/api/v1/phone/sessions/..%2Fa%3Fb%23c/actions?cursor=1%26x');
    expect(requests[0].headers.authorization).toBe('Bearer j');
    expect((await failureOf(fabric.revoke('..'))).code).toBe('invalid_request');
    expect(() => new PhoneFabric({ url: 'localhost:8080', jwt: 'j' })).toThrow(/^url: /);
  });

  test('a missing APK is reported as a missing file', async () => {
    const { fabric, requests } = await scripted(answer({}));
    expect((await failureOf(fabric.upload(createReadStream('no/such.apk')))).code).toBe('ENOENT');
    expect(requests).toEqual([]);
  });

  test('credentials reach neither an error message nor a redirect', async () => {
    const other = await scripted(answer({}));
    const { url, fabric } = await scripted((response) => response.writeHead(307, { location: other.url }).end());
    expect((await failureOf(fabric.me())).message).toMatch(/redirect/);
    expect(other.requests).toEqual([]);
    const error = await failureOf(new PhoneFabric({ url, jwt: 'sec\nret' }).me());
    expect(error.message).toBe('jwt: must be one line of printable ASCII');
  });

  test('events resume after a drop, even one before the first event, and stop at a refusal', async () => {
    const event = (id: number) => `id: ${id}\nevent: PhoneSessionStarted\ndata: {"id":"${id}"}\n\n`;
    const { fabric, headers } = await scripted(
      stream('id: 4\n\n'),
      stream(`${event(5)}id: 6\ndata: {"i`),
      cut,
      stream(event(6)),
      refuse('unauthorized'),
    );
    const seen: string[] = [];
    const reading = async () => {
      for await (const { id } of fabric.events()) seen.push(id);
    };
    expect((await failureOf(reading())).code).toBe('unauthorized');
    expect(seen).toEqual(['5', '6']);
    expect(headers('last-event-id')).toEqual([undefined, '4', '5', '5', '6']);
  });
});

test('the client bundles for a browser, from nothing of ours but client and core', async () => {
  const { metafile } = await build({
    entryPoints: ['client/index.ts'],
    bundle: true,
    platform: 'browser',
    write: false,
    metafile: true,
  });
  expect(Object.keys(metafile.inputs).filter((path) => !/^(client|core)\/|node_modules\//.test(path))).toEqual([]);
});

test('durations are read as people write them, and refused when ambiguous', () => {
  const read = { '90s': 90, '5m': 300, ' 1h 30m ': 5400, '1.5H': 5400, '7 days': 604_800, '2 MIN': 120, '1w': 604_800 };
  for (const [text, seconds] of Object.entries(read)) expect(parseDuration(text), text).toBe(seconds);
  for (const text of ['', '300', '1M', '1mo', '500ms', '-5m', '1h30', '0s', '1,5h', '1y'])
    expect(parseDuration(text), text).toBeUndefined();
  expect([0, 598, 3600, 604_799].map(formatDuration)).toEqual(['0s', '9m58s', '1h', '6d23h']);
});

import { once } from 'node:events';
import { Agent, type IncomingMessage, request } from 'node:http';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { buildApk } from '../../support/apk.js';
import { ALLOWED_APP, type Attack, type AttackReport, type Credentials } from './tenant.js';

/** The hostile tenant's process. Each connection sends its next request as soon as the last is answered. */

const PAUSE_AFTER_BROKEN_LINK_MS = 250;
const REQUESTS_PER_SILENT_READER = 14;
const LISTS = ['/tokens?limit=1000', '/authority?limit=1000', '/phone/sessions?limit=1000'];

process.once('disconnect', () => process.exit());
const [{ urls, sizes, seconds, owner, lister, starter, uploader, dead }] = (await once(process, 'message')) as [Attack];
const report: AttackReport = { answers: {}, largestAnswerBytes: 0, streamsOpen: 0, forbiddenUploadsAccepted: 0 };
const keepAlive = new Agent({ keepAlive: true, maxFreeSockets: Infinity });
const [allowedApk, forbiddenApk] = [ALLOWED_APP, 'org.hostile.forbidden'].map((app) =>
  buildApk(app, { paddingBytes: sizes.uploadBytes }),
);

const headersOf = ({ jwt, token }: Credentials) => ({
  authorization: `Bearer ${jwt}`,
  ...(token && { 'x-capability-token': token }),
});

function count(flood: string, status: number | undefined): void {
  const key = `${flood} ${status ?? 'unanswered'}`;
  report.answers[key] = (report.answers[key] ?? 0) + 1;
}

function open(url: string, method: string, path: string, who: Credentials, body?: Buffer): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const options = { method, headers: headersOf(who), agent: keepAlive };
    request(`${url}/api/v1${path}`, options, resolve).on('error', reject).end(body);
  });
}

/** Sends one request again and again, and ignores Retry-After. */
async function repeat(flood: string, send: () => Promise<IncomingMessage>, onStatus?: (status?: number) => void) {
  for (;;) {
    try {
      const answer = await send();
      let bytes = 0;
      for await (const chunk of answer) bytes += chunk.length;
      report.largestAnswerBytes = Math.max(report.largestAnswerBytes, bytes);
      count(flood, answer.statusCode);
      onStatus?.(answer.statusCode);
    } catch {
      count(flood, undefined);
      await sleep(PAUSE_AFTER_BROKEN_LINK_MS);
    }
  }
}

function upload(url: string, allowed: boolean) {
  const send = () => open(url, 'POST', '/phone/uploads', uploader, allowed ? allowedApk : forbiddenApk);
  return repeat('uploads', send, (status) => {
    if (status === 201 && !allowed) report.forbiddenUploadsAccepted++;
  });
}

async function holdStream(url: string, streams: Set<IncomingMessage>) {
  const stream = await open(url, 'GET', '/phone/events', owner).catch(() => undefined);
  count('streams', stream?.statusCode);
  if (stream?.statusCode === 200) streams.add(stream);
  stream?.on('error', () => {}).once('close', () => streams.delete(stream));
  stream?.resume();
}

function neverRead(url: string): void {
  const { hostname, port, host } = new URL(url);
  const headers = Object.entries({ host, ...headersOf(lister) }).map(([name, value]) => `${name}: ${value}\r\n`);
  const socket = connect(Number(port), hostname).pause();
  socket.on('error', () => {});
  socket.write(`GET /api/v1${LISTS[0]} HTTP/1.1\r\n${headers.join('')}\r\n`.repeat(REQUESTS_PER_SILENT_READER));
}

async function floodApi(url: string, streams: Set<IncomingMessage>): Promise<void> {
  const from = (flood: keyof typeof sizes.connections, begin: (n: number) => unknown) =>
    Promise.all(Array.from({ length: sizes.connections[flood] }, (_, n) => begin(n)));
  void from('streams', () => holdStream(url, streams));
  void from('uploads', (n) => upload(url, n % 4 !== 0));
  await sleep(sizes.headStartMs);
  await Promise.all([
    from('starts', () => repeat('starts', () => open(url, 'POST', '/phone/sessions', starter))),
    from('revokes', (n) =>
      repeat('revokes', () => open(url, 'POST', `/tokens/${dead.id}/revoke`, n % 4 ? dead : owner)),
    ),
    from('lists', (n) => repeat('lists', () => open(url, 'GET', LISTS[n % 3] as string, n % 3 === 1 ? owner : lister))),
    from('silent', () => neverRead(url)),
  ]);
}

const streamsByApi = urls.map((url) => {
  const streams = new Set<IncomingMessage>();
  void floodApi(url, streams);
  return streams;
});

process.send?.('begun');
await Promise.race([sleep(seconds * 1000), once(process, 'message')]);
report.streamsOpen = Math.max(...streamsByApi.map(({ size }) => size));
process.send?.(report, () => process.exit());

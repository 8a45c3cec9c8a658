import { readFileSync } from 'node:fs';
import { Runtime } from '@temporalio/worker';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { MAX_WAIT_MS } from '../../core/actions.js';
import { readSettings } from '../../core/settings.js';
import { Teardown } from '../../core/teardown.js';
import { packagePath } from '../../store/package-path.js';
import { installRuntime } from '../../workers/runtime.js';

const REQUIRED = { DATABASE_URL: 'postgres://', PHONE_FABRIC_SECRET: 's'.repeat(32) };

test.each([
  ['PHONE_MAX_SESSION', 'PHONE_MAX_SESSIONS'],
  ['PHONE_FABRIC_ENABLE', 'PHONE_FABRIC_ENABLED'],
  ['PHONE_FABRIC_DATADIR', 'PHONE_FABRIC_DATA_DIR'],
  ['phone_use_mode', 'PHONE_USE_MODE'],
])('the setting %s is refused, and %s is offered', (name, nearest) => {
  expect(() => readSettings({ ...REQUIRED, [name]: '1' })).toThrow(new RegExp(`${name}.*The nearest is ${nearest}\\.`));
});

test('the variables of other commands, and those that Kubernetes adds, are let through', () => {
  const service = ['SERVICE_HOST', 'SERVICE_PORT', 'SERVICE_PORT_HTTP', 'PORT', 'PORT_8080_TCP', 'PORT_8080_TCP_PORT'];
  const names = ['PHONE_FABRIC_URL', 'PHONE_PUBLISH', ...service.map((it) => `PHONE_FABRIC_API_${it}`)];
  expect(readSettings({ ...REQUIRED, ...Object.fromEntries(names.map((name) => [name, 'x'])) }).PORT).toBe(8080);
  expect(() => readSettings({ ...REQUIRED, PHONE_FABRIC_PORT: '9000' })).toThrow('no such setting');
});

test("an error that Temporal's SDK logs keeps its message", () => {
  const lines: string[] = [];
  installRuntime(pino({}, { write: (line) => lines.push(line) }));
  Runtime.instance().logger.warn('Activity failed', { error: new Error('the cause') });
  (Runtime.instance() as any).flushLogs();
  expect(JSON.parse(lines[0]).error.message).toBe('the cause');
});

test('a teardown runs every step, and then reports those that failed', async () => {
  const ran: string[] = [];
  const starting = Teardown.unlessStarted(async (teardown) => {
    teardown.add(() => ran.push('first'));
    teardown.add(() => Promise.reject(new Error('the folder is busy')));
    teardown.add(() => ran.push('last'));
    throw new Error('the port is taken');
  });
  await expect(starting).rejects.toThrow('the port is taken; Could not stop cleanly: the folder is busy');
  expect(ran).toEqual(['last', 'first']);
});

test('Compose waits for longer than the API drains', () => {
  const seconds = Number(/stop_grace_period: (\d+)s/.exec(readFileSync(packagePath('compose.yaml'), 'utf8'))?.[1]);
  expect(seconds * 1000).toBeGreaterThan(MAX_WAIT_MS + 10_000);
});

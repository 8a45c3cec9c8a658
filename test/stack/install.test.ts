import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { sdkDownload } from '../../cli/stack/find-temporal.js';
import { obtain, type Source } from '../../cli/stack/install.js';
import { run } from '../../cli/stack/run.js';
import { scratchFolder } from './support.js';

let cache: string;
beforeEach(() => {
  cache = scratchFolder();
  vi.stubEnv('PHONE_FABRIC_CACHE_DIR', cache);
});
afterEach(() => vi.unstubAllEnvs());

const source = (id: string, install?: Source['install']): Source => ({ id, description: id, program: 'tool', install });
const working = (id: string) => source(id, async (folder) => writeFileSync(join(folder, 'tool'), id));
const broken = (id: string) => source(id, () => run('sh', ['-c', 'echo no network >&2; exit 1']));

test('the first source that serves is used and announced, and later comes from the cache', async () => {
  const say = vi.fn();
  const path = await obtain([source('absent'), broken('first'), working('second')], '', { say });
  expect(readFileSync(path, 'utf8')).toBe('second');
  expect(say.mock.calls.map(([message]) => message.split(' ')[1])).toEqual(['first', 'second']);
  expect(await obtain([working('first'), broken('second')], '', {})).toBe(path);
});

test('when no source serves, the error gives each cause and the advice', async () => {
  await expect(obtain([broken('first'), source('empty', async () => {})], 'Install it.', {})).rejects.toThrow(
    /first: sh failed: no network\n.*empty: It holds no tool.\nInstall it.$/,
  );
  expect(readdirSync(cache)).toEqual([]);
});

test("Temporal's download is kept when only its first start fails, and dropped when it is broken", async () => {
  function downloading(program: string) {
    const script = join(scratchFolder(), 'download.cjs');
    const write = `fs.writeFileSync(folder + '/temporal-' + version, ${JSON.stringify(program)}, { mode: 0o755 })`;
    writeFileSync(script, `const fs = require('fs'), [, , folder, version] = process.argv; ${write}; throw 'too slow'`);
    return obtain([sdkDownload(script)], '', {});
  }
  await expect(downloading('#!/bin/sh\nexit 1')).rejects.toThrow('too slow');
  expect(readdirSync(cache)).toEqual([]);
  expect(readFileSync(await downloading('#!/bin/sh\necho Server 1.31.0'), 'utf8')).toContain('Server');
});

test('installs that race leave one copy', async () => {
  const paths = await Promise.all([1, 2, 3].map(() => obtain([working('tool-1')], '', {})));
  expect(paths.map((path) => readFileSync(path, 'utf8'))).toEqual(['tool-1', 'tool-1', 'tool-1']);
  expect(readdirSync(cache)).toEqual(['tool-1', expect.stringMatching(/^tool-1\./)]);
});

test('an interrupted install leaves nothing, and tries no other source', async () => {
  const interrupt = new AbortController();
  const slow = source('slow', (folder, signal) => {
    writeFileSync(join(folder, 'tool'), 'half');
    setImmediate(() => interrupt.abort());
    return run('sleep', ['600'], { signal });
  });
  await expect(obtain([slow, working('next')], '', { signal: interrupt.signal })).rejects.toThrow(/abort/);
  expect(readdirSync(cache)).toEqual([]);
});

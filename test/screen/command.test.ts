import { mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { runCli } from '../support/cli.js';
import { FIXTURES } from './dumps.js';
import { fixture } from './look.js';

const folder = mkdtempSync(join(tmpdir(), 'screen-'));
afterAll(() => rmSync(folder, { recursive: true }));

function saved(name: string, content: string | Buffer, sizeBytes?: number): string {
  const path = join(folder, name);
  writeFileSync(path, content);
  if (sizeBytes) truncateSync(path, sizeBytes);
  return path;
}

describe('phone-fabric screen', () => {
  it('prints text from a file, and JSON from standard input', async () => {
    const text = await runCli(['screen', join(FIXTURES, 'popup-menu.xml')]);
    expect(text).toEqual({ code: 0, stdout: '1 Rename\n2 Move to…\n3 Delete\n', stderr: '' });
    const json = await runCli(['screen', '-', '--format', 'json'], { input: fixture('popup-menu') });
    expect(JSON.parse(json.stdout).children[0]).toMatchObject({ id: 'node-2', text: 'Rename', tappable: true });
  });

  it.each([
    [/no such file/, join(folder, 'missing.xml')],
    [/folder/, folder],
    [/empty/, saved('a.xml', '')],
    [/binary/, saved('b.png', Buffer.from('89504e470d0a1a0a0000000d', 'hex'))],
    [/cut short/, saved('c.xml', fixture('popup-menu').slice(0, 900))],
    [/idle state/, saved('d.xml', 'ERROR: could not get idle state.\n')],
    [/too large/, saved('e.xml', '', 100_000_000)],
  ])('fails with %s', async (cause, path) => {
    const { code, stdout, stderr } = await runCli(['screen', path]);
    expect([code, stdout]).toEqual([1, '']);
    expect(stderr).toContain(path);
    expect(stderr).toMatch(cause);
  });
});

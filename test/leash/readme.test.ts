import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { packagePath } from '../../store/package-path.js';
import { cliEnv } from '../support/cli.js';
import { startFabric } from '../support/fabric.js';

const read = (page: string) => readFileSync(packagePath(page), 'utf8');

it("runs the README's requests", async () => {
  const script = [...read('README.md').matchAll(/```sh\n(.*?)```/gs)]
    .map(([, block]) => block)
    .find((block) => block.includes('curl'));
  const fabric = await startFabric({ devices: 1 });
  try {
    const env = cliEnv({ PHONE_FABRIC_URL: fabric.url, PHONE_FABRIC_JWT: fabric.adminJwt });
    const { stdout } = await promisify(execFile)('bash', ['-ec', script as string], { env, cwd: packagePath('.') });
    expect(
      stdout
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    ).toMatchObject([
      { ok: true, observation: { tree: expect.stringContaining('Title') } },
      { ok: false, error: 'app_not_allowed' },
      { status: 'ended', agent: 'bot' },
    ]);
  } finally {
    await fabric.close();
  }
});

it('links only to pages and headings that exist', () => {
  const pages = [
    'README.md',
    ...readdirSync(packagePath('docs'))
      .filter((name) => name.endsWith('.md'))
      .map((name) => `docs/${name}`),
  ];
  const anchorsOf = (page: string) =>
    [...read(page).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      return existsSync(packagePath(target)) && (!anchor || anchorsOf(target).includes(anchor))
        ? []
        : [`${page}: ${link}`];
    }),
  );
  expect(broken).toEqual([]);
});

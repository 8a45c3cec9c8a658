// Installs the package outside the checkout, from `npm pack` and from a git URL, and runs its demo from each.
// The git URL holds what is committed; the tarball holds the working tree.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const rootUrl = new URL('..', import.meta.url);
const scratch = mkdtempSync(join(tmpdir(), 'phone-fabric-package-'));

const run = (cwd, program, ...args) => execFileSync(program, args, { cwd, stdio: ['ignore', 'pipe', 'inherit'] });

function check(name, spec) {
  const project = join(scratch, name);
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{ "private": true }');
  run(project, 'npm', 'install', '--no-audit', '--no-fund', spec);
  const cli = join(project, 'node_modules/.bin/phone-fabric');
  run(project, cli, 'demo');
  run(project, cli, 'replay', fileURLToPath(new URL('test/histories/agent.json', rootUrl)));
  run(project, process.execPath, '--input-type=module', '--eval', "import { PhoneFabric } from 'phone-fabric'");
  console.log(`From ${name}: the demo runs, a history replays and the client imports.`);
}

try {
  const { packages } = JSON.parse(readFileSync(new URL('package-lock.json', rootUrl), 'utf8'));
  const tied = Object.keys(packages).filter((name) => packages[name].resolved);
  assert.deepEqual(tied, [], 'The lockfile must not tie a package to one registry.');

  run(fileURLToPath(rootUrl), 'npm', 'pack', '--loglevel=error', '--pack-destination', scratch);
  check('tarball', join(scratch, readdirSync(scratch)[0]));
  check('git', `git+${rootUrl}`);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}

import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  chmodSync,
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';

const WORKFLOW_BUNDLE = 'workflow-bundle.js';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

// Everything is built here and renamed into dist, so a program that runs from dist never reads half a file.
const stage = mkdtempSync('.build-');

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)));

function publish() {
  const files = filesIn(stage);
  for (const file of files) {
    mkdirSync(dirname(join('dist', file)), { recursive: true });
    renameSync(join(stage, file), join('dist', file));
  }
  return files;
}

/** A type error fails the build, but the code is still emitted. */
function compile() {
  const { status } = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc', '--outDir', stage], {
    stdio: 'inherit',
  });
  if (status !== 0) process.exitCode = 1;
  chmodSync(join(stage, 'cli/main.js'), 0o755);
}

async function bundleWorkflows() {
  const workflowsPath = join(process.cwd(), 'dist/workflows/index.js');
  const { code } = await bundleWorkflowCode({
    workflowsPath,
    // Otherwise each workflow evaluates and keeps its own copy of every module, and none of that code gets hot.
    preloadModules: [workflowsPath],
    logger: new DefaultLogger('WARN'),
    // A worker parses the source map when it starts, so it is kept small. Its paths stay relative.
    webpackConfigHook: (config) => ({
      ...config,
      devtool: 'inline-nosources-cheap-source-map',
      module: { ...config.module, rules: [] },
      output: { ...config.output, devtoolModuleFilenameTemplate: '[resource-path]' },
    }),
  });
  writeFileSync(join(stage, WORKFLOW_BUNDLE), code);
}

async function bundleConsole() {
  await build({
    entryPoints: ['console/main.tsx'],
    outdir: join(stage, 'console'),
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2022',
    jsx: 'automatic',
    jsxImportSource: 'preact',
  });
}

/** Ships agent-device's two Android helpers, with their licence. The driver speaks exactly these protocols. */
function copyAndroidHelpers() {
  const [source, target] = ['node_modules/agent-device', join(stage, 'android-helpers')];
  const { version } = JSON.parse(readFileSync(join(source, 'package.json'), 'utf8'));
  mkdirSync(target);
  copyFileSync(join(source, 'LICENSE'), join(target, 'LICENSE'));
  for (const helper of ['snapshot-helper', 'ime-helper']) {
    const folder = join(source, 'android', helper, 'dist');
    const manifest = JSON.parse(readFileSync(join(folder, `agent-device-android-${helper}-${version}.manifest.json`)));
    const apk = readFileSync(join(folder, manifest.assetName));
    if (createHash('sha256').update(apk).digest('hex') !== manifest.sha256) {
      throw new Error(`${manifest.assetName} does not have the hash that its manifest gives`);
    }
    if ((manifest.statusProtocol ?? manifest.broadcastProtocol) !== `android-${helper}-v1`) {
      throw new Error(`${manifest.assetName} speaks a protocol that the driver does not`);
    }
    writeFileSync(join(target, `${manifest.packageName}.apk`), apk);
  }
}

try {
  compile();
  copyAndroidHelpers();
  const compiled = publish();
  const failures = (await Promise.allSettled([bundleWorkflows(), bundleConsole()])).filter((it) => it.reason);
  const current = new Set([...compiled, ...publish()]);
  if (failures.length > 0) throw failures[0].reason;
  for (const file of filesIn('dist')) if (!current.has(file)) rmSync(join('dist', file), { force: true });
} finally {
  rmSync(stage, { recursive: true });
}

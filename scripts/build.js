import { spawnSync } from 'node:child_process';
import { chmodSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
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
  const { code } = await bundleWorkflowCode({
    workflowsPath: join(process.cwd(), 'dist/workflows/index.js'),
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

try {
  compile();
  const compiled = publish();
  const failures = (await Promise.allSettled([bundleWorkflows(), bundleConsole()])).filter((it) => it.reason);
  const current = new Set([...compiled, ...publish()]);
  if (failures.length > 0) throw failures[0].reason;
  for (const file of filesIn('dist')) if (!current.has(file)) rmSync(join('dist', file), { force: true });
} finally {
  rmSync(stage, { recursive: true });
}

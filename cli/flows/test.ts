import { createReadStream } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { type Permission, PhoneFabric } from '../../client/index.js';
import type { Problem } from '../../core/flows/parse.js';
import { contentsOf, unsetVariables, variableFor } from '../../core/flows/variables.js';
import { Teardown } from '../../core/teardown.js';
import { locate, variable } from '../remote/connect.js';
import { counted, type OutputOptions, print, printLines, remark } from '../remote/output.js';
import { findFlows, type Tags } from './find-flows.js';
import { LOOKUP_MS } from './flow-phone.js';
import { failureText, junitXml } from './junit.js';
import { LeaseQueue } from './lease-queue.js';
import { BUILT_IN_VARIABLES, type FlowResult, runSuite } from './suite.js';

export interface TestOptions extends OutputOptions, Tags {
  apk?: string[];
  junit?: string;
  artifacts: string;
  parallel: number;
  env?: Record<string, string>;
  device?: string;
  /** In seconds. */
  timeout?: number;
  check?: boolean;
}

const FOR_FLOWS: Permission[] = ['phone.use', 'phone.install', 'phone.intent', 'phone.grant', 'phone.device'];
const FLOW_TTL_SECONDS = 3600;
const RUN_BUDGET = 10_000_000;
const LOG_LINES_PRINTED = 20;

function refuse(problems: Problem[]): void {
  const lines = new Set(problems.map(({ file, line, message }) => `${file}:${line}: ${message}`));
  if (lines.size === 0) return;
  for (const line of lines) remark(line);
  throw new Error(`Nothing was run, because of ${counted(lines.size, 'problem')} in the flows.`);
}

/** Uses PHONE_FABRIC_TOKEN. Without one, mints a token that lasts for this run. */
async function credentials(teardown: Teardown) {
  const [{ url, jwt }, token] = [await locate(), variable('PHONE_FABRIC_TOKEN')];
  if (token) return { url, jwt, token };
  const owner = new PhoneFabric({ url, jwt });
  const me = await owner.me();
  const minted = await owner.mint({
    subject: 'flow-runner',
    permissions: FOR_FLOWS.filter((it) => me.permissions.includes(it)),
    caveats: { phone_allowed_apps: ['*'], phone_ttl_seconds: FLOW_TTL_SECONDS },
    budget: RUN_BUDGET,
  });
  teardown.add(() => owner.revoke(minted.id, { reason: 'The test run is over.' }));
  return { url, jwt: minted.jwt as string, token: minted.token };
}

function resultLines(result: FlowResult, position: string): string[] {
  const { name, status, seconds, device_id, failure } = result;
  const heading = `${position} ${status.toUpperCase()} ${name} (${seconds.toFixed(1)} s${device_id ? ` on ${device_id}` : ''})`;
  if (!failure) return [heading];
  const log = failure.log?.split('\n').slice(-LOG_LINES_PRINTED).join('\n').replaceAll('\t', '  ');
  const details = failureText({ ...result, failure: { ...failure, log } }).split('\n');
  return [heading, ...details.map((line) => `    ${line}`.trimEnd()), ''];
}

function interruption(teardown: Teardown): AbortSignal {
  const interrupted = new AbortController();
  const interrupt = () => interrupted.abort();
  for (const name of ['SIGINT', 'SIGTERM']) {
    process.once(name, interrupt);
    teardown.add(() => process.off(name, interrupt));
  }
  return interrupted.signal;
}

export async function test(paths: string[], options: TestOptions): Promise<void> {
  const { flows, problems } = await findFlows(paths, options);
  refuse(problems);
  if (flows.length === 0) throw new Error('No flow has the tags that were asked for.');
  if (options.check) {
    const found = flows.map(({ file, name, flow }) => {
      const commands = contentsOf(flow).commands.map(({ name, given, appId }) => ({ name, given, appId }));
      return { file, name, commands };
    });
    return print(options, { flows: found }, () => flows.map(({ file }) => `${file}: can be run`));
  }

  const teardown = new Teardown();
  try {
    const signal = interruption(teardown);
    const holder = await credentials(teardown);
    const fabric = new PhoneFabric(holder);
    const { token } = await fabric.me();
    const secrets = new Map(token?.caveats.phone_secrets?.map((name) => [variableFor(name), name]));
    const fromShell = Object.entries(process.env).filter(([name, value]) => name.startsWith('MAESTRO_') && value);
    const variables = { ...(Object.fromEntries(fromShell) as Record<string, string>), ...options.env };
    const known = [...Object.keys(variables), ...secrets.keys(), ...BUILT_IN_VARIABLES];
    refuse(flows.flatMap(({ flow }) => unsetVariables(flow, known)));
    if (options.junit) await mkdir(dirname(options.junit), { recursive: true });

    const uploads: string[] = [];
    for (const apk of options.apk ?? []) uploads.push((await fabric.upload(createReadStream(apk))).id);
    const progress = (lines: string[]) => (options.json ? lines.forEach(remark) : printLines(lines));
    const onWait = (cause: string) => remark(`Waiting for a phone: ${cause}`);
    const leases = new LeaseQueue(new PhoneFabric({ ...holder, retries: 0 }), {
      device: options.device,
      signal,
      onWait,
    });
    const beganAtMs = performance.now();
    let finished = 0;
    progress([`Running ${counted(flows.length, 'flow')}.`]);
    const results = await runSuite(flows, {
      ...{ fabric, leases, secrets, variables, uploads, signal, permissions: token?.permissions ?? [] },
      ...{ parallel: options.parallel, artifacts: options.artifacts },
      lookupMs: options.timeout === undefined ? LOOKUP_MS : options.timeout * 1000,
      // The steps of flows that run side by side would be mixed up.
      onStep: (line) => Math.min(flows.length, options.parallel) === 1 && progress([`  ${line}`]),
      onResult: (result) => progress(resultLines(result, `[${++finished}/${flows.length}]`)),
    });

    const seconds = Math.round(performance.now() - beganAtMs) / 1000;
    const passed = results.filter((it) => it.status === 'passed').length;
    if (options.junit) await writeFile(options.junit, junitXml(results, seconds));
    const summary = `${passed} of ${counted(results.length, 'flow')} passed in ${seconds.toFixed(1)} s.`;
    print(options, { passed, failed: results.length - passed, seconds, flows: results }, () => [summary]);
    if (passed < results.length) process.exitCode = 1;
  } finally {
    await teardown.run();
  }
}

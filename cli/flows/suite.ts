import { join } from 'node:path';
import pLimit from 'p-limit';
import type { Permission, PhoneFabric } from '../../client/index.js';
import { Phone } from '../../client/phone.js';
import { messageOf } from '../../core/errors.js';
import type { Command } from '../../core/flows/parse.js';
import { variableMask } from '../../core/flows/variables.js';
import { Artifacts, type Evidence, fileNameFor } from './artifacts.js';
import { type FlowFile, stemOf } from './find-flows.js';
import { FlowPhone } from './flow-phone.js';
import type { LeaseQueue } from './lease-queue.js';
import { CommandError, FlowRun, type StepReport } from './run-flow.js';

export interface FlowResult {
  name: string;
  file: string;
  /** `failed`: the app did not do as the flow expected. `error`: the flow could not be run to its end. */
  status: 'passed' | 'failed' | 'error';
  seconds: number;
  session_id?: string;
  device_id?: string;
  /** Each command that ran, as a line. */
  steps: string[];
  failure?: Partial<Evidence> & { step?: string; message: string; artifacts?: string };
}

export interface SuiteOptions {
  fabric: PhoneFabric;
  leases: LeaseQueue;
  permissions: Permission[];
  secrets: Map<string, string>;
  variables: Record<string, string>;
  /** The ids of the uploads to install before each flow. */
  uploads: string[];
  parallel: number;
  lookupMs: number;
  artifacts: string;
  signal: AbortSignal;
  onStep(line: string): void;
  onResult(result: FlowResult): void;
}

export const BUILT_IN_VARIABLES = ['MAESTRO_FILENAME', 'MAESTRO_DEVICE_UDID'];
const MAX_SHOWN_LENGTH = 120;
const MARKS = { passed: 'ok  ', failed: 'FAIL', skipped: 'skip', warned: 'miss' };

/** As written, so that the value of a variable, which may be a password, is never shown. */
function describeCommand({ name, given }: Command): string {
  const fields = JSON.stringify((given as { label?: string }).label ?? given);
  return fields === '{}' ? name : `${name}: ${fields.slice(0, MAX_SHOWN_LENGTH)}`;
}

const stepLine = ({ command, depth, status }: StepReport) =>
  `${MARKS[status]} ${'  '.repeat(depth)}${describeCommand(command)}`;

async function runOn(
  phone: Phone,
  { file, flow }: FlowFile,
  result: FlowResult,
  files: Artifacts,
  options: SuiteOptions,
) {
  const { permissions, secrets, lookupMs, signal, onStep } = options;
  const device = new FlowPhone(phone, lookupMs, signal);
  for (const upload of options.uploads) await device.act({ type: 'install', upload });
  let evidence: Evidence | undefined;
  const run = new FlowRun({
    ...{ device, permissions, secrets },
    variables: { MAESTRO_FILENAME: stemOf(file), MAESTRO_DEVICE_UDID: phone.session.device_id, ...options.variables },
    saveScreenshot: (path) => files.saveScreenshot(phone, path),
    onStep(step) {
      result.steps.push(stepLine(step));
      onStep(stepLine(step));
    },
    async onFailure(error, app) {
      if (!signal.aborted) evidence = await files.gatherEvidence(phone, error, app);
    },
  });
  try {
    await run.run(flow);
  } catch (error) {
    if (!(error instanceof CommandError) || signal.aborted) throw error;
    const step = `${error.command.file}:${error.command.line}: ${describeCommand(error.command)}`;
    result.status = error.isAboutApp ? 'failed' : 'error';
    const message = files.mask(error.message);
    result.failure = { step, message, ...evidence, artifacts: files.folder };
    await files.write('failure.txt', [step, message, `Session ${phone.id}`, '', ...result.steps, ''].join('\n'));
  }
}

async function runOne(flowFile: FlowFile, files: Artifacts, options: SuiteOptions): Promise<FlowResult> {
  const result: FlowResult = { name: flowFile.name, file: flowFile.file, status: 'passed', seconds: 0, steps: [] };
  try {
    await files.forgetFailure();
    await options.leases.withPhone(async ({ session }) => {
      const [phone, beganAtMs] = [new Phone(options.fabric, session), performance.now()];
      Object.assign(result, { session_id: session.id, device_id: session.device_id });
      try {
        await runOn(phone, flowFile, result, files, options);
      } finally {
        result.seconds = Math.round(performance.now() - beganAtMs) / 1000;
        // A session that cannot be ended now ends with its time limit, and the flow's result stands.
        await phone.end().catch(() => {});
      }
    });
  } catch (error) {
    result.status = 'error';
    result.failure = { message: options.signal.aborted ? 'The run was interrupted.' : messageOf(error) };
  }
  options.onResult(result);
  return result;
}

/** Runs each flow in a clean session of its own. The results are in the flows' order. */
export function runSuite(flows: FlowFile[], options: SuiteOptions): Promise<FlowResult[]> {
  const taken = new Set<string>();
  const mask = variableMask(options.variables);
  return pLimit(options.parallel).map(flows, (flow) => {
    const stem = fileNameFor(stemOf(flow.file));
    let folder = stem;
    for (let count = 2; taken.has(folder.toLowerCase()); count++) folder = `${stem}-${count}`;
    taken.add(folder.toLowerCase());
    return runOne(flow, new Artifacts(join(options.artifacts, folder), mask), options);
  });
}

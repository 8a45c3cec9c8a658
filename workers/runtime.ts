import { IllegalStateError, makeTelemetryFilterString, Runtime, Worker } from '@temporalio/worker';
import { type Logger, stdSerializers } from 'pino';
import { packagePath } from '../store/package-path.js';
import { guardReplay } from './replay-guard.js';

export const WORKFLOW_BUNDLE = { codePath: packagePath('dist/workflow-bundle.js') };

/** The SDK's worker, changed where it has no option for what we need. */
export class FabricWorker extends Worker {
  /**
   * The SDK stops workflow code that has run for 5 s, which is what a pause of the process looks like, and stopping it
   * can crash Node by corrupting its async hook stack. To time that code, Node also starts a thread for each entry into
   * it, six times a call. Our workflows never loop without waiting, so they run with no timeout.
   */
  protected static override createWorkflowCreator(
    ...[bundle, options, logger]: Parameters<typeof Worker.createWorkflowCreator>
  ) {
    // The SDK hands this value to `vm.runInContext` as its `timeout`, which is optional there.
    const isolateExecutionTimeoutMs = undefined as unknown as number;
    return Worker.createWorkflowCreator(bundle, { ...options, isolateExecutionTimeoutMs }, logger);
  }

  protected override async createWorkflow(
    ...args: Parameters<Worker['createWorkflow']>
  ): ReturnType<Worker['createWorkflow']> {
    const created = await super.createWorkflow(...args);
    // Only a worker that replays saved histories has no client.
    return this.client ? { ...created, workflow: guardReplay(created.workflow, created.info, this.client) } : created;
  }
}

/** Sends the SDK's logs to ours, and leaves signals to the command that started it. A process has one runtime. */
export function installRuntime(log: Logger): void {
  // The SDK logs errors under `error`, where JSON would turn them into `{}`.
  const sdk = log.child({ from: 'temporal' }, { serializers: { error: stdSerializers.err } });
  // Task tokens are long and say nothing to a reader.
  const to =
    (level: 'debug' | 'warn' | 'error') =>
    (message: string, { taskToken: _, ...meta }: Record<string, unknown> = {}) =>
      sdk[level](meta, message);
  // The SDK's core warns of each retry in an outage. Its warning of a failed task is the only sign of nondeterminism.
  const warn = (message: string, meta?: Record<string, unknown>) =>
    to(meta?.sdkComponent === 'core' && !message.includes('Failing workflow task') ? 'debug' : 'warn')(message, meta);
  const levels = { trace: () => {}, debug: () => {}, info: to('debug'), warn, error: to('error') };
  try {
    Runtime.install({
      shutdownSignals: [],
      logger: {
        ...levels,
        log: (level, message, meta) => levels[level.toLowerCase() as keyof typeof levels](message, meta),
      },
      telemetryOptions: {
        logging: { filter: makeTelemetryFilterString({ core: 'WARN', other: 'ERROR' }), forward: {} },
      },
    });
  } catch (error) {
    if (!(error instanceof IllegalStateError)) throw error;
  }
}

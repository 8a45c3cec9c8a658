import { maskLog } from '../../core/app-log.js';
import { FabricError } from '../../core/errors.js';
import type { StepOutcome } from '../../core/step.js';
import type { StepContext } from '../actions/action.js';
import type { Fence } from '../devices/phone.js';

/** A crash dialog of one of the lease's apps is in front. Dismissing it takes an admitted step. */
export class CrashInFront extends Error {
  constructor(readonly app: string) {
    super(`${app} has crashed`);
  }
}

export function crashed({ notes }: StepContext, app: string, log: string | null): StepOutcome {
  const message = `${app} crashed or stopped responding. Its log is in details.log. Launch it again to go on.`;
  return {
    failure: new FabricError('app_crashed', message, {
      package: app,
      log: log ? maskLog(notes.hidden, app, log) : '',
    }).toFailure(),
  };
}

export async function reportCrash(context: StepContext, app: string, fence: Fence): Promise<StepOutcome> {
  return crashed(context, app, await context.phone.takeCrash(app, fence));
}

import { appDenial, hasPermission, lacking } from '../../core/checks.js';
import { appInFront, type Confined, confine, mayBeInFront } from '../../core/confine.js';
import { FabricError } from '../../core/errors.js';
import type { Foreground } from '../../core/screen/model.js';
import type { Fence } from '../devices/phone.js';
import type { StepContext } from './proposal.js';

/** Reading the phone on behalf of a lease. */

/** A crash dialog of one of the lease's apps is in front. Dismissing it takes an admitted step. */
export class CrashInFront extends Error {
  constructor(readonly app: string) {
    super(`${app} has crashed`);
  }
}

export function checkForeground({ lease, draft }: StepContext, foreground: Foreground): void {
  if (!mayBeInFront(lease.caveats, foreground)) throw appDenial(lease.caveats, appInFront(foreground));
  if (foreground.role === 'permission_dialog') {
    if (!hasPermission(lease, 'phone.grant')) throw lacking('phone.grant');
    draft.needs.push('phone.grant');
  }
  if (foreground.role === 'crash_dialog' && foreground.about) throw new CrashInFront(foreground.about);
}

export interface Sight extends Confined {
  foreground: Foreground;
}

/** A fresh screen with only what the lease may see, or a denial. */
export async function see(context: StepContext, options?: { settled?: boolean }): Promise<Sight> {
  const screen = await context.phone.read(options);
  checkForeground(context, screen.foreground);
  return { foreground: screen.foreground, ...confine(screen, context.lease.caveats) };
}

export function crashed(app: string, log: string | null): FabricError {
  const message = `${app} crashed or stopped responding. Its log is in details.log. Launch it again to go on.`;
  return new FabricError('app_crashed', message, { package: app, log: log ?? '' });
}

export async function reportCrash({ phone }: StepContext, app: string, fence: Fence) {
  return { failure: crashed(app, await phone.takeCrash(app, fence)) };
}

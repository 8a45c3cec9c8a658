import { appDenial } from '../../core/caveats.js';
import { appInFront, type Confined, confine, mayBeInFront } from '../../core/confine.js';
import type { Foreground } from '../../core/screen/model.js';
import type { StepContext } from '../actions/action.js';
import { CrashInFront } from './crashes.js';

export interface ConfinedScreen extends Confined {
  foreground: Foreground;
}

/** Every read for an agent comes through here. It gives a fresh screen with only what the lease may see, or a denial. */
export async function readScreen(context: StepContext, options?: { settled?: boolean }): Promise<ConfinedScreen> {
  const screen = await context.phone.read(options);
  checkForeground(context, screen.foreground);
  return { foreground: screen.foreground, ...confine(screen, context.session.caveats) };
}

export function checkForeground({ session: { caveats }, declare }: StepContext, foreground: Foreground): void {
  if (!mayBeInFront(caveats, foreground)) throw appDenial(caveats, appInFront(foreground));
  if (foreground.role === 'permission_dialog') declare({ needs: ['phone.grant'] });
  if (foreground.role === 'crash_dialog' && foreground.about) throw new CrashInFront(foreground.about);
}

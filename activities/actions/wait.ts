import { type ActionOf, DEFAULT_WAIT_MS, type Target } from '../../core/actions.js';
import { FabricError } from '../../core/errors.js';
import { describeTarget, isPresent } from '../../core/screen/targets.js';
import { pause, watchScreen } from '../confinement/watch-screen.js';
import type { ActionModule } from './action.js';

export const wait: ActionModule<ActionOf<'wait'>, { target?: Target; gone: boolean; timeoutMs: number }> = {
  async prepare({ draft, auditedTarget }, { text, target: given, gone = false, timeout = DEFAULT_WAIT_MS }) {
    const target = text === undefined ? given : { text };
    if (target === undefined) draft.detail = `pause of ${timeout} ms`;
    else draft.target = auditedTarget(target);
    if (gone) draft.detail = 'gone';
    return { effect: { target, gone, timeoutMs: timeout } };
  },

  async execute(context, { target, gone, timeoutMs }, fences) {
    if (target === undefined) return pause(context, timeoutMs);
    const outcome = await watchScreen(
      context,
      timeoutMs,
      fences,
      ({ layout }) => isPresent(layout, target, context.refs) !== gone,
    );
    if (outcome) return outcome;
    const what = `${describeTarget(target)} ${gone ? 'was still there' : 'did not appear'}`;
    throw new FabricError('WaitTimeout', `${what} after ${timeoutMs} ms. Look at the screen.`);
  },
};

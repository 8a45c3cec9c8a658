import type { ActionOf } from '../../core/actions.js';
import { FabricError } from '../../core/errors.js';
import { findTarget } from '../confinement/find-target.js';
import { performInput } from '../confinement/perform-input.js';
import type { ActionModule } from './action.js';

export const type: ActionModule<ActionOf<'type'>> = {
  async prepare(context, { text, target, replace = false, submit = false }) {
    const { store, session, draft, phone } = context;
    context.rememberTyped(text);
    // The hash is salted with the session, so that no one can test guesses from a session of their own.
    const hash = store.keyring.sign('typed', [session.id, text]).toString('hex').slice(0, 32);
    draft.detail = `length ${[...text].length}, hmac ${hash}`;
    const { screen, found } = await findTarget(context, target, 'type');
    if (!(await phone.canType(text))) {
      throw new FabricError(
        'unsupported_text',
        'This phone cannot type some of those characters, so nothing was typed. Use printable ASCII, and the keys tab and enter.',
      );
    }
    const { at, focused } = found;
    return { effect: { input: { type: 'type', at, focused, text, replace, submit }, before: screen.foreground } };
  },
  execute: performInput,
};

import type { ActionOf } from '../../core/actions.js';
import { FabricError } from '../../core/errors.js';
import { hide, isFilled, isHidden, isPasswordField } from '../../core/hidden-fields.js';
import type { Foreground, Point, UiNode } from '../../core/screen/model.js';
import { noteTypedField } from '../../core/typed-text.js';
import { findTarget } from '../confinement/find-target.js';
import { hiddenFieldRefusal } from '../confinement/guard-hidden-fields.js';
import { performInput } from '../confinement/perform-input.js';
import { secretFor, typeSecret } from '../confinement/type-secret.js';
import type { ActionModule } from './action.js';

/** A secret is named here, and read only when it is sent, so that a one-time code is fresh. */
type Typing = {
  text: string;
  secret?: string;
  at: Point;
  focused: boolean;
  replace: boolean;
  submit: boolean;
  before: Foreground;
};

export const type: ActionModule<ActionOf<'type'>, Typing> = {
  async prepare(context, { text = '', secret, target, replace = false, submit = false }) {
    const { store, session, draft, phone, notes, byOwner } = context;
    if (secret) {
      draft.detail = `secret ${secret}`;
      context.declare({ secret });
    } else if (!byOwner) {
      context.rememberTyped(text);
      // The hash is salted with the session, so that no one can test guesses from a session of their own.
      const hash = store.keyring.sign('typed', [session.id, text]).toString('hex').slice(0, 32);
      draft.detail = `length ${[...text].length}, hmac ${hash}`;
    }
    const { screen, found } = await findTarget(context, target, 'type');
    const field = found.node as UiNode;

    const value = secret ? await secretFor(context, secret, found) : undefined;
    const hidden = isHidden(notes.hidden, field);
    if (hidden && isFilled(field) && text !== '' && !replace && !byOwner) throw hiddenFieldRefusal();
    if (!(await phone.canType(value ?? text))) {
      throw new FabricError(
        'unsupported_text',
        'This phone cannot type some of those characters, so nothing was typed. Use printable ASCII, and the keys tab and enter.',
      );
    }
    if (byOwner) notes.hidden = hide(notes.hidden, field, { untilEmpty: !field.password });
    // Text that the agent has typed over could be brought back with "undo", so its field stays hidden for good.
    else if (secret || (hidden && isFilled(field))) notes.hidden = hide(notes.hidden, field, { value });
    if (secret && !notes.hidden.hasSecret) notes.hidden = { ...notes.hidden, hasSecret: true };

    // A newline or a tab may submit the form, or move on to one of its buttons.
    if (!submit && !/\p{Cc}/u.test(text)) notes.risk = 'safe';
    const kept = replace || !isFilled(field) ? '' : (field.text ?? '');
    const shown = secret || isPasswordField(field) ? null : kept + text;
    // Typing nothing must not wipe the owner's record of what a hidden field holds.
    const changesField = secret !== undefined || text !== '' || replace;
    if (!byOwner && changesField)
      notes.typedIfRun = (typed) =>
        noteTypedField(typed, { app: field.package, field: found.label, text: shown, secret });
    const { at, focused } = found;
    return { effect: { text, secret, at, focused, replace: replace || !!secret, submit, before: screen.foreground } };
  },

  execute(context, { secret, before, ...typing }, fences) {
    const effect = { input: { type: 'type', ...typing }, before } as const;
    return secret ? typeSecret(context, secret, effect, fences) : performInput(context, effect, fences);
  },
};

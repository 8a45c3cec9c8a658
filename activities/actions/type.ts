import { type TOTP, URI } from 'otpauth';
import type { ActionOf } from '../../core/actions.js';
import { Denial, FabricError } from '../../core/errors.js';
import { hide, isFilled, isHidden, isPasswordField } from '../../core/hidden-fields.js';
import type { Foreground, Point, UiNode } from '../../core/screen/model.js';
import { noteTypedField } from '../../core/typed-text.js';
import { installedByAgent, readSecret } from '../../store/secrets.js';
import { findTarget } from '../confinement/find-target.js';
import { hiddenFieldRefusal } from '../confinement/guard-hidden-fields.js';
import { performInput } from '../confinement/perform-input.js';
import type { ActionModule, StepContext } from './action.js';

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

    const value = secret ? await allowedSecret(context, secret, field) : undefined;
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

    // A newline or a tab may submit the form, or move on to one of its buttons.
    if (!submit && !/\p{Cc}/u.test(text)) notes.risk = 'safe';
    const kept = replace || !isFilled(field) ? '' : (field.text ?? '');
    const shown = secret || isPasswordField(field) || (hidden && text === '') ? null : kept + text;
    if (!byOwner)
      notes.typedIfRun = (typed) =>
        noteTypedField(typed, { app: field.package, field: found.label, text: shown, secret });
    const { at, focused } = found;
    return { effect: { text, secret, at, focused, replace: replace || !!secret, submit, before: screen.foreground } };
  },

  async execute(context, { secret, before, ...typing }, fences) {
    const text = secret ? textOf(await storedSecret(context, secret)) : typing.text;
    return performInput(context, { input: { type: 'type', ...typing, text }, before }, fences);
  },
};

const refusal = (name: string, why: string) => new Denial('secret_not_allowed', name, `The secret ${name} ${why}`);

async function storedSecret({ store, session }: StepContext, name: string) {
  const secret = await readSecret(store, session.owner, name);
  if (!secret) throw refusal(name, 'is not stored. Ask your owner to set it.');
  return secret;
}

const textOf = ({ kind, value }: { kind: string; value: string }) =>
  kind === 'totp' ? (URI.parse(value) as TOTP).generate() : value;

/** Checks the owner's rules for the secret against this field, and returns the text that would be typed. */
async function allowedSecret(context: StepContext, name: string, field: UiNode): Promise<string> {
  const secret = await storedSecret(context, name);
  const apps = [field.package, context.notes.found?.package ?? null];
  if (!apps.every((app) => app && secret.apps.includes(app)))
    throw refusal(name, `may be typed only in ${secret.apps.join(', ')}.`);
  if (secret.field === 'password' && !isPasswordField(field))
    throw refusal(name, 'may be typed only into a password field.');
  if (await installedByAgent(context.store.db, context.session, field.package)) {
    throw refusal(name, 'is never typed into an app that an agent installed.');
  }
  return textOf(secret);
}

import { type TOTP, URI } from 'otpauth';
import { Denial, FabricError } from '../../core/errors.js';
import { isHidden, isPasswordField } from '../../core/hidden-fields.js';
import type { Foreground, UiNode } from '../../core/screen/model.js';
import { type Resolved, resolveTarget } from '../../core/screen/targets.js';
import type { StepOutcome } from '../../core/step.js';
import { appsInstalledByAgents, readSecret } from '../../store/secrets.js';
import type { Fences, StepContext } from '../actions/action.js';
import type { Input } from '../devices/phone.js';
import { afterInput, performInput } from './perform-input.js';
import { confineScreen } from './read-screen.js';

/** Where a stored secret may go, and how it gets there. */

const refusal = (name: string, why: string) => new Denial('secret_not_allowed', name, `The secret ${name} ${why}`);

async function storedSecret({ store, session }: StepContext, name: string) {
  const secret = await readSecret(store, session.owner, name);
  if (!secret) throw refusal(name, 'is not stored. Ask your owner to set it.');
  return { ...secret, text: secret.kind === 'totp' ? (URI.parse(secret.value) as TOTP).generate() : secret.value };
}

/** Checks the owner's rules for the secret against this field, and returns the text that would be typed. */
export async function secretFor(context: StepContext, name: string, found: Resolved): Promise<string> {
  const secret = await storedSecret(context, name);
  const field = found.node as UiNode;
  if (![field.package, found.package].every((app) => app && secret.apps.includes(app)))
    throw refusal(name, `may be typed only in ${secret.apps.join(', ')}.`);
  if (secret.field === 'password' && !isPasswordField(field))
    throw refusal(name, 'may be typed only into a password field.');
  // Any of them could be a keyboard or an accessibility service, which reads what is typed in other apps.
  const installed = await appsInstalledByAgents(context.store.db, context.session);
  if (installed.length > 0)
    throw refusal(name, `is not typed while the phone has an app that an agent installed: ${installed.join(', ')}.`);
  return secret.text;
}

type TypingEffect = { input: Extract<Input, { type: 'type' }>; before: Foreground };

/**
 * A driver types into whichever field has the focus, and a tap does not always move it: the field may be disabled, or
 * lie under a button. So the tap goes first and alone, and the secret follows only if a fit field has taken the focus.
 */
export async function typeSecret(
  context: StepContext,
  name: string,
  { input, before }: TypingEffect,
  fences: Fences,
): Promise<StepOutcome> {
  const send = (typing: Partial<TypingEffect['input']>) =>
    performInput(context, { input: { ...input, ...typing }, before }, fences);
  if (input.focused) return send({ text: (await storedSecret(context, name)).text });

  const tapped = await performInput(context, { input: { type: 'tap', at: input.at }, before }, fences);
  if (!('foreground' in tapped)) return tapped;
  const { layout } = confineScreen(context, await afterInput(context.phone.read({ settled: true })));
  const found = resolveTarget(layout, undefined, { purpose: 'type', refs: null });
  if (!isHidden(context.notes.hidden, found.node as UiNode))
    throw new FabricError('not_editable', 'That field did not take the focus, so nothing was typed. Look again.');
  const text = await secretFor(context, name, found);
  if (fences.admitted.lapsed())
    throw new FabricError('device_error', 'The field was slow to take the focus, so nothing was typed. Try again.');
  return afterInput(send({ text, at: found.at, focused: true }));
}

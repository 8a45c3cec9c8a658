import { FabricError } from '../../../core/errors.js';
import type { UiNode } from '../../../core/screen/model.js';
import type { Input } from '../phone.js';
import { CLEAR_TEXT, commitText } from './helper-keyboard.js';
import { clearField, hasKeysFor, keystrokesFor, moveToEnd } from './keystrokes.js';
import type { ResidentServer } from './resident-server.js';
import type { Script } from './script.js';
import type { AndroidTransport } from './transport.js';

export type Typing = Extract<Input, { type: 'type' }>;

export type KeysPlan =
  | { through: 'keys'; scripts: Script[] }
  /** `keysInstead` can be sent if the helper keyboard does not start. */
  | { through: 'helper'; isIntact: Script; scripts: Script[]; keysInstead?: Script[] };

type TypingPlan = KeysPlan | { through: 'server'; server: ResidentServer };

const PRINTABLE_ASCII = /^[ -~]*$/;
const ASCII_AND_OTHER_RUNS = /[ -~]+|[^ -~]+/g;

const unsupportedText = (why: string) => new FabricError('unsupported_text', `${why} Nothing was typed.`);

/** Keys leave no trace on the phone and a broadcast does, so a password is broadcast only where it has no keys. */
function throughHelper(text: string, isPassword: boolean): Script[] {
  const runs = isPassword ? (text.match(ASCII_AND_OTHER_RUNS) ?? []) : [text];
  return runs.flatMap((run) => (PRINTABLE_ASCII.test(run) ? keystrokesFor(run) : commitText(run)));
}

/** Chooses how the text gets into the focused field, or refuses it before anything is sent. */
export function planTyping(
  { text, replace }: Typing,
  field: UiNode | undefined,
  { server, helpers }: AndroidTransport,
  apiLevel: number,
): TypingPlan {
  // Appending through the server starts from what the field shows, and a password field shows bullets.
  if (server && (replace || !field?.filled)) return { through: 'server', server };

  // Only the helper says for certain that a field is showing its hint, and so has no text to go past.
  const isEmpty = helpers && field && !field.text && !field.filled;
  const prepare = (clear: Script) => (replace ? [clear] : isEmpty ? [] : [moveToEnd(apiLevel)]);
  const keys = hasKeysFor(text, apiLevel)
    ? [...prepare(clearField(apiLevel, field)), ...keystrokesFor(text)]
    : undefined;
  // The phone's own keyboard may correct or convert the keys that pass through it, but not digits or a password.
  const isPassword = Boolean(field?.password);
  if (keys && (!helpers || isPassword || /^\d*$/.test(text))) return { through: 'keys', scripts: keys };
  if (helpers) {
    const scripts = [...prepare(CLEAR_TEXT), ...throughHelper(text, isPassword)];
    return { through: 'helper', isIntact: helpers.keyboardIsIntact, scripts, keysInstead: keys };
  }
  throw unsupportedText(
    server ? 'Only printable ASCII can be added to a password: use replace.' : 'This phone takes printable ASCII only.',
  );
}

import type { ConnectedPhone } from './connected-phone.js';
import { KEYBOARD_HELPER } from './fabric-packages.js';
import { PAUSE } from './screen-reader.js';
import { type Script, sh } from './script.js';

/**
 * agent-device's keyboard helper draws no keys and corrects nothing, and commits any text that the shell broadcasts to it.
 * It takes the place of the phone's keyboard for one input at a time.
 */

const SERVICE = `${KEYBOARD_HELPER}/.TestInputMethodService`;
const START_POLLS = 50;
// The helper cuts a longer text than 32,000 units short.
const BROADCAST_CHUNK = /.{1,4000}/gsu;

/** The status of a script that typed nothing, because the helper did not get hold of the field. */
export const KEYBOARD_DID_NOT_START = 95;

const isHelper = (keyboard: string) => keyboard.startsWith(`${KEYBOARD_HELPER}/`);

const broadcast = (action: string) =>
  sh`am broadcast --receiver-foreground -p ${KEYBOARD_HELPER} -a ${`${KEYBOARD_HELPER}.${action}`}`;

export const CLEAR_TEXT = broadcast('ACTION_CLEAR_TEXT');

/** Android keeps recent broadcasts in memory, extras included, so use this only for what no key can type. */
export function commitText(text: string): Script[] {
  return (text.match(BROADCAST_CHUNK) ?? []).map(
    (chunk) => sh`${broadcast('ACTION_INPUT_TEXT_B64')} --es text ${Buffer.from(chunk).toString('base64')}`,
  );
}

// The helper drops a broadcast without a word until Android has connected it to the field.
const HAS_FIELD = sh`[[ $(dumpsys input_method | grep -E 'service state for |mInputStarted=') = *${`state for ${KEYBOARD_HELPER}.`}*mInputStarted=true* ]]`;

/** Succeeds once the helper is the keyboard of the focused field. */
export const switchToHelper = (isIntact: Script) => sh`
  ${isIntact} && ime enable ${SERVICE} && ime set ${SERVICE} && {
    n=${START_POLLS}
    ${PAUSE}
    until ${HAS_FIELD} || (( --n == 0 )); do sleep 0.05; done
    (( n > 0 ))
  }`;

/** Disabling the helper makes Android choose another keyboard, should the phone's own have gone. */
const switchBack = (own: string) => sh`ime set ${own}; ime disable ${SERVICE}`;

/**
 * Wraps a script that switches to the helper, so that the phone's own keyboard comes back however it ends.
 * The phone does that by itself when the connection drops. If even that fails, `restoreKeyboard` finds the record.
 */
export async function restoringKeyboard({ adb, state }: ConnectedPhone, script: Script, timeoutMs: number) {
  const [[setting], { ownKeyboard }] = await Promise.all([
    adb.ask([sh`settings get secure default_input_method`]),
    state.read(),
  ]);
  const current = setting.text.trim();
  const id = isHelper(current) ? (ownKeyboard?.id ?? '') : current;
  await state.update({ ownKeyboard: { id, typingUntilMs: Date.now() + timeoutMs } });
  // The output is captured because a program that writes to a closed connection is killed.
  const restore = sh`: "$(exec 2>&1; ${switchBack(id)})"`;
  return sh`
    trap ${sh`${restore}; exit`.text} HUP PIPE
    ${script}
    s=$?; ${restore}; trap - HUP PIPE; (exit $s)`;
}

/** Puts the phone's keyboard back if typing left the helper in its place. With `unlessTyping`, not before its time is up. */
export async function restoreKeyboard({ adb, state, keyboard }: ConnectedPhone, { unlessTyping = false } = {}) {
  if (!isHelper(keyboard)) return;
  const { ownKeyboard } = await state.read();
  if (!ownKeyboard || (unlessTyping && Date.now() < ownKeyboard.typingUntilMs)) return;
  await adb.ask([switchBack(ownKeyboard.id)]);
}

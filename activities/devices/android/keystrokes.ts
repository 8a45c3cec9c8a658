import { KEY_CODES } from '../../../core/keys.js';
import { containsPoint } from '../../../core/screen/geometry.js';
import type { Foreground, Point, Screen, UiNode } from '../../../core/screen/model.js';
import { type Script, sh } from './script.js';

// The focus is checked before each chunk.
const CHUNK = /\n|.{1,200}/g;
const SHIFT = 59;
const CTRL = 113;
const LETTER_A = 29;
// From here `input keycombination` holds its modifier down.
const COMBINATIONS_API = 33;
const LONGEST_PASSWORD = 128;

/**
 * A plain Enter submits, so a newline needs Shift. A tab has no key: Tab and Shift+Tab move the focus,
 * and with Ctrl, Alt or Meta, the only other modifiers that `input` holds, it makes no character.
 */
export const hasKeysFor = (text: string, apiLevel: number) =>
  (apiLevel >= COMBINATIONS_API ? /^[ -~\n]*$/ : /^[ -~]*$/).test(text);

/** The innermost field under the point. */
export function fieldAt(screen: Screen, at: Point): UiNode | undefined {
  const nodes = screen.windows.flatMap(({ root }) => root ?? []);
  for (const node of nodes) nodes.push(...node.children);
  return nodes.findLast(({ editable, bounds }) => editable && containsPoint(bounds, at));
}

/** `input text` reads `%s` as a space and has no escape for it, so the two characters go in separate commands. */
export function keystrokesFor(text: string): Script[] {
  const chunks = text.split(/(?<=%)(?=s)/).flatMap((part) => part.match(CHUNK) ?? []);
  return chunks.map((chunk) =>
    chunk === '\n' ? sh`input keycombination ${SHIFT} ${KEY_CODES.enter}` : sh`input text ${chunk}`,
  );
}

/** The dialog of a crash or a hang swallows Home, and a slow emulator often starts with one. */
export function pressHome(inFront?: Foreground): Script {
  const press = sh`input keyevent ${KEY_CODES.home}`;
  if (inFront?.role !== 'crash_dialog') return press;
  return sh`am broadcast --receiver-foreground -a android.intent.action.CLOSE_SYSTEM_DIALOGS; sleep 0.3; ${press}`;
}

/**
 * An open keyboard takes Back for itself, and without one Back navigates. So the phone checks just before it presses,
 * both that the system has asked for the keyboard and that the keyboard is showing its keys.
 */
export const HIDE_KEYBOARD = sh`
  k=$(dumpsys input_method | grep -oE 'm(InputShown|IsInputViewShown)=true')
  if [[ $k = *mInputShown* && $k = *mIsInputViewShown* ]]; then input keyevent ${KEY_CODES.back}; fi`;

export function moveToEnd(apiLevel: number): Script {
  const end = KEY_CODES.move_end;
  return apiLevel >= COMBINATIONS_API ? sh`input keycombination ${CTRL} ${end}` : sh`input keyevent ${end}`;
}

export function clearField(apiLevel: number, field?: UiNode): Script {
  const { backspace, forward_delete } = KEY_CODES;
  if (apiLevel >= COMBINATIONS_API) return sh`input keycombination ${CTRL} ${LETTER_A} && input keyevent ${backspace}`;
  const length = field?.password ? LONGEST_PASSWORD : (field?.text?.length ?? 0);
  return sh`input keyevent ${Array.from({ length: length + 1 }, () => [backspace, forward_delete]).flat()}`;
}

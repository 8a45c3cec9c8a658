import { KEY_CODES } from '../../../core/keys.js';
import { holds } from '../../../core/screen/geometry.js';
import type { Point, Screen, UiNode } from '../../../core/screen/model.js';
import { type Script, sh } from './script.js';

// Tab would move the focus and Enter would submit a one-line field, so neither counts as text.
const KEYBOARD_TEXT = /^[ -~]*$/;
const CHUNK_LENGTH = 200;
const CTRL = 113;
const LETTER_A = 29;
// From here `input keycombination` holds its modifier down.
const COMBINATIONS_API = 33;
const LONGEST_PASSWORD = 128;

export const hasKeysFor = (text: string) => KEYBOARD_TEXT.test(text);

/** The innermost field under the point. */
export function fieldAt(screen: Screen, at: Point): UiNode | undefined {
  const nodes = screen.windows.flatMap(({ root }) => root ?? []);
  for (const node of nodes) nodes.push(...node.children);
  return nodes.findLast(({ editable, bounds }) => editable && holds(bounds, at));
}

/** `input text` reads `%s` as a space and has no escape for it, so the two characters go in separate commands. */
export function keystrokesFor(text: string): Script[] {
  const chunks = text.split(/(?<=%)(?=s)/).flatMap((part) => part.match(new RegExp(`.{1,${CHUNK_LENGTH}}`, 'g')) ?? []);
  return chunks.map((chunk) => sh`input text ${chunk}`);
}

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

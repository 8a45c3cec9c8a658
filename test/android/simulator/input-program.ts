import type { MockState } from '../../../activities/devices/mock/machine.js';
import { keyNamed } from '../../../core/keys.js';
import type { Point } from '../../../core/screen/model.js';
import type { Result } from './shell.js';
import type { PhoneState } from './state.js';

const [CTRL_A, SHIFT_ENTER] = ['113 29', '59 66'];

export function edit(phone: PhoneState, text: string) {
  phone.apply({ type: 'type', at: { x: 0, y: 0 }, focused: true, text, replace: phone.isAllSelected, submit: false });
  phone.isAllSelected = false;
}

function press(phone: PhoneState, code: string) {
  const key = keyNamed(Number(code) || code);
  const covering = phone.extraWindows.findLast((window) => window.takesFocus);
  if (code === 'KEYCODE_WAKEUP') phone.isAwake = true;
  if (!key || covering?.type === 'SYSTEM_ERROR') return;
  if (covering && (key === 'back' || key === 'home'))
    phone.extraWindows = phone.extraWindows.filter((it) => it !== covering);
  if (covering && key !== 'home') return;
  if (key === 'backspace' && phone.isAllSelected) edit(phone, '');
  else phone.apply({ type: 'key', key });
}

function type(phone: PhoneState, text: string): Result {
  if (/[^ -~\n\t]/.test(text)) return { err: `java.lang.NullPointerException while typing ${text}`, status: 255 };
  for (const part of text.replaceAll('%s', ' ').split(/([\n\t])/)) {
    if (part === '\n' || part === '\t') press(phone, part === '\n' ? 'enter' : 'tab');
    else edit(phone, phone.quirks.autocorrects && !phone.usesHelperKeyboard ? part.replaceAll('teh', 'the') : part);
  }
  return {};
}

function combine(phone: PhoneState, keys: string) {
  if (keys === SHIFT_ENTER) edit(phone, '\n');
  phone.isAllSelected = keys === CTRL_A;
}

/** The machine as it was before each phone's last tap. */
const beforeTap = new WeakMap<PhoneState, MockState>();

/** A second tap on one point, with nothing but a pause since the first, makes the two a double tap. */
function tap(phone: PhoneState, at: Point) {
  const [previous, current] = phone.commands.filter(([name]) => name !== 'sleep').slice(-2);
  const before = beforeTap.get(phone);
  const isDouble = before && String(previous) === String(current);
  if (isDouble) phone.machine = before;
  if (isDouble) beforeTap.delete(phone);
  else beforeTap.set(phone, phone.machine);
  phone.touch(at, { type: isDouble ? 'double_tap' : 'tap', at });
}

export function input(phone: PhoneState, [verb, ...args]: string[]): Result {
  const [x = 0, y = 0, toX = 0, toY = 0, durationMs = 300] = args.map(Number);
  const at = { x, y };
  if (verb === 'text') return type(phone, args[0] ?? '');
  if (verb === 'tap') tap(phone, at);
  else if (verb === 'swipe') phone.touch(at, { type: 'swipe', from: at, to: { x: toX, y: toY }, durationMs });
  else if (verb === 'keyevent') for (const code of args) press(phone, code);
  else if (verb === 'keycombination' && phone.apiLevel >= 33) combine(phone, args.join(' '));
  else throw new Error(`Unknown command: ${verb}`);
  return {};
}

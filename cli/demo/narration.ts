import assert from 'node:assert/strict';
import { type Action, ApiError, type ErrorCode, type Phone } from '../../client/index.js';
import { harmless } from '../remote/output.js';

export const narrate = (text: string) => console.log(`\n${text}`);
export const show = (...lines: string[]) =>
  console.log(lines.map((line) => `    ${harmless(line)}`.trimEnd()).join('\n'));

export function showScreen(tree: unknown): string {
  assert.equal(typeof tree, 'string', 'The screen was not returned.');
  const screen = String(tree);
  show(...screen.split('\n').map((line) => `│ ${line}`));
  return screen;
}

/** Takes the actions, and shows and returns the screen after the last. */
export async function act(phone: Phone, ...actions: Action[]): Promise<string> {
  show(...actions.map((action) => `→ ${JSON.stringify(action)}`));
  return showScreen((await phone.batch(actions, { observe: 'text' })).observation?.tree);
}

export async function refused(phone: Phone, action: Action, code: ErrorCode): Promise<ApiError> {
  show(`→ ${JSON.stringify(action)}`);
  const error = await phone.act({ ...action, wait_for_owner: 0 }).catch((thrown: unknown) => thrown);
  assert(error instanceof ApiError, `Expected ${code}, but the ${action.type} was not refused.`);
  show(`✗ ${error.status} ${error.code}: ${error.message}`);
  assert.equal(error.code, code);
  return error;
}

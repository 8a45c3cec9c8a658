import { edit } from './input-program.js';
import type { Context } from './programs.js';
import type { Result } from './shell.js';
import { KEYBOARD_HELPER, OWN_KEYBOARD, type PhoneState, SNAPSHOT_HELPER } from './state.js';
import { TIMES } from './times.js';
import { snapshotXml } from './xml.js';

/** agent-device 0.21.36's two helpers, after their READMEs and the code in their APKs. */

const CHUNK_BYTES = 2048;
const HELPER_SERVICE = `${KEYBOARD_HELPER}/.TestInputMethodService`;
const PROTOCOL = {
  agentDeviceProtocol: 'android-snapshot-helper-v1',
  helperApiVersion: 2,
  outputFormat: 'uiautomator-xml',
};

/** `am instrument` prints a bundle's keys in sorted order. */
const bundle = (kind: 'STATUS' | 'RESULT', values: object) =>
  Object.entries({ ...PROTOCOL, ...values })
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, value]) => `INSTRUMENTATION_${kind}: ${key}=${value}`);

const failure = (errorType: string, message: string): Result => ({
  out: [...bundle('RESULT', { ok: false, errorType, message }), 'INSTRUMENTATION_CODE: 1'].join('\n'),
});

export function snapshot({ phone, resident }: Context, args: string[]): Result {
  if (!phone.packages.has(SNAPSHOT_HELPER)) return { err: `INSTRUMENTATION_FAILED: ${args.at(-1)}`, status: 1 };
  if (args.includes('sessionPort')) throw new Error('The helper stayed resident, and any app can drive the phone');
  phone.reads++;
  const fault = phone.quirks.snapshots?.shift();
  if (fault === 'crash') return { out: 'INSTRUMENTATION_RESULT: shortMsg=Process crashed.\nINSTRUMENTATION_CODE: 0' };
  if (resident.status === 'running') {
    return failure('java.lang.IllegalStateException', 'UiAutomationService already registered!');
  }
  const xml = Buffer.from(phone.renamed(snapshotXml(phone, fault === 'bars only')));
  const chunkCount = Math.ceil(xml.length / CHUNK_BYTES);
  const statuses = Array.from({ length: chunkCount }, (_, chunkIndex) => {
    const payloadBase64 = xml.toString('base64', chunkIndex * CHUNK_BYTES, (chunkIndex + 1) * CHUNK_BYTES);
    return [...bundle('STATUS', { chunkIndex, chunkCount, payloadBase64 }), 'INSTRUMENTATION_STATUS_CODE: 1'];
  });
  if (fault === 'lost chunk') statuses.splice(1, 1);
  const result = { ok: true, rootPresent: true, captureMode: 'interactive-windows', truncated: false };
  return { out: [...statuses.flat(), ...bundle('RESULT', result), 'INSTRUMENTATION_CODE: 0'].join('\n') };
}

/** The helper has the field only a moment after it was chosen. */
export const helperHasField = (phone: PhoneState) =>
  phone.usesHelperKeyboard && !phone.quirks.keyboardNeverStarts && phone.clockMs >= phone.keyboardStartsAtMs;

/** The sender is told nothing: a broadcast that the keyboard drops completes like any other. */
export function keyboardBroadcast(phone: PhoneState, args: string[]): Result {
  const value = (flag: string) => args[args.indexOf(flag) + 1] ?? '';
  const text = args.includes('text') ? Buffer.from(value('text'), 'base64').toString().slice(0, 32_000) : '';
  phone.broadcastHistory.push(text);
  if (helperHasField(phone)) {
    if (value('-a') === `${KEYBOARD_HELPER}.ACTION_CLEAR_TEXT`) phone.isAllSelected = true;
    else if (value('-a') !== `${KEYBOARD_HELPER}.ACTION_INPUT_TEXT_B64`) return {};
    edit(phone, text);
  }
  return { out: `Broadcasting: Intent { act=${value('-a')} (has extras) }\nBroadcast completed: result=0` };
}

export function ime(phone: PhoneState, [verb, id = '']: string[]): Result {
  const installed = [OWN_KEYBOARD, ...(phone.packages.has(KEYBOARD_HELPER) ? [HELPER_SERVICE] : [])];
  const select = (keyboard: string) => {
    phone.settings.set('secure/default_input_method', keyboard);
    phone.keyboardStartsAtMs = phone.clockMs + TIMES.keyboardStart;
  };
  if (verb === 'list') return { out: installed.join('\n') };
  if (!installed.includes(id) || (verb === 'set' && !phone.enabledKeyboards.has(id))) {
    return { err: `Unknown input method ${id} cannot be selected for user #0`, status: 255 };
  }
  if (verb === 'set') select(id);
  else if (verb === 'enable') phone.enabledKeyboards.add(id);
  else if (verb !== 'disable') throw new Error(`Unknown command: ${verb}`);
  else if (phone.enabledKeyboards.delete(id) && phone.usesHelperKeyboard) select(OWN_KEYBOARD);
  return { out: `Input method ${id}: done for user #0` };
}

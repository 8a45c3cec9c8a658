import type { ConnectedPhone } from './connected-phone.js';
import { sh } from './script.js';

type Clipboard = 'empty' | 'full' | 'unknown';

/** No command reaches the clipboard, so IClipboard is called by number. Its methods and their arguments grew over time. */
function callsFor({ apiLevel, user }: ConnectedPhone) {
  const rest = apiLevel >= 34 ? sh`s16 '' i32 ${user} i32 0` : apiLevel >= 29 ? sh`i32 ${user}` : sh``;
  const call = (method: number) => sh`service call clipboard ${method} s16 com.android.shell ${rest}`;
  return { clearPrimaryClip: call(apiLevel >= 31 ? 3 : 2), hasPrimaryClip: call(apiLevel >= 31 ? 6 : 5) };
}

/** A locked phone always says `empty`. */
export async function inspectClipboard(phone: ConnectedPhone): Promise<Clipboard> {
  const [answer] = await phone.adb.ask([callsFor(phone).hasPrimaryClip]);
  // No exception, and then a boolean.
  const has = answer.text.match(/Parcel\(\s*00000000 0000000([01])\s+'/)?.[1];
  return has === undefined ? 'unknown' : has === '0' ? 'empty' : 'full';
}

/** Clears the clipboard, and says what it is like afterwards. */
export async function clearClipboard(phone: ConnectedPhone): Promise<Clipboard> {
  await phone.adb.ask([callsFor(phone).clearPrimaryClip]);
  return inspectClipboard(phone);
}

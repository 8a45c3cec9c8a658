import type { Link } from './link.js';
import { sh } from './script.js';

/** Clears the clipboard, and says what it is like afterwards. A locked phone always says `empty`. */
export async function clearClipboard(link: Link, apiLevel: number): Promise<'empty' | 'full' | 'unknown'> {
  // No command reaches it, so IClipboard is called by number. Its methods and their arguments grew over time.
  const [clearPrimaryClip, hasPrimaryClip] = apiLevel >= 31 ? [3, 6] : [2, 5];
  const rest = apiLevel >= 34 ? sh`s16 '' i32 0 i32 0` : apiLevel >= 29 ? sh`i32 0` : sh``;
  const call = (method: number) => sh`service call clipboard ${method} s16 com.android.shell ${rest}`;
  const [, answer] = await link.ask([call(clearPrimaryClip), call(hasPrimaryClip)]);
  // No exception, and then a boolean.
  const has = answer.text.match(/Parcel\(\s*00000000 0000000([01])\s+'/)?.[1];
  return has === undefined ? 'unknown' : has === '0' ? 'empty' : 'full';
}

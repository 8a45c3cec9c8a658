import { DISPLAY } from '../../../activities/devices/mock/views.js';
import { ORIENTATIONS } from '../../../core/orientation.js';
import type { Context } from './programs.js';
import type { Result } from './shell.js';
import type { PhoneState } from './state.js';

/** Android's settings, networks and content stores. */

/** The phone lies upright, so that is how it shows while it follows its sensor. */
function turnDisplay(phone: PhoneState): void {
  const isLocked = phone.settings.get('system/accelerometer_rotation') === '0';
  const turns = isLocked ? Number(phone.settings.get('system/user_rotation') ?? 0) : 0;
  phone.apply({ type: 'rotate', orientation: ORIENTATIONS[turns] ?? 'portrait' });
}

export function settings(phone: PhoneState, [verb, namespace, name = '', value = '']: string[]): Result {
  const key = `${namespace}/${name}`;
  if (verb === 'get') return { out: phone.settings.get(key) ?? 'null' };
  if (verb === 'delete') {
    const rows = Number(phone.settings.delete(key));
    if (key.endsWith('_rotation')) turnDisplay(phone);
    return { out: `Deleted ${rows} rows` };
  }
  if (verb === 'put') phone.settings.set(key, value);
  else if (verb !== 'list') throw new Error(`Invalid command: ${verb}`);
  if (/^system\/(user|accelerometer)_rotation$/.test(key)) turnDisplay(phone);
  const listed = verb === 'list' ? [...phone.settings].filter(([it]) => it.startsWith(key)) : [];
  return { out: listed.map(([it, held]) => `${it.slice(key.length)}=${held}`).join('\n') };
}

export function wifi(phone: PhoneState, [verb, id]: string[]): Result {
  if (phone.apiLevel < 30) return { err: `Unknown command: ${verb}`, status: 255 };
  if (verb === 'forget-network')
    return { out: phone.networks.delete(Number(id)) ? 'Forget successful' : 'Forget failed' };
  const rows = [...phone.networks].flatMap(([number, name]) =>
    ['wpa2-psk', 'wpa3-sae^'].map((security) => `${String(number).padEnd(12)} ${name.padEnd(32)} ${security}`),
  );
  const heading = 'Network Id      SSID                         Security type';
  return { out: rows.length > 0 ? [heading, ...rows].join('\n') : 'No networks' };
}

/** It exits 0 whatever happens, and the message store ignores a writer that lacks the app-op. */
export function content({ phone, uid }: Context, [verb, ...args]: string[]): Result {
  const authority = new URL(args[args.indexOf('--uri') + 1] ?? '').host;
  const rows = phone.storeRows.get(authority) ?? 0;
  if (phone.quirks.closedStores?.includes(authority) && uid !== 0) {
    const denial = `java.lang.SecurityException: Permission Denial: opening provider ${authority} from (null)`;
    return { err: `Error while accessing provider:${authority}\n${denial}` };
  }
  if (verb === 'delete') {
    if (uid === 0 || phone.shellMayWriteSms) phone.storeRows.delete(authority);
    return {};
  }
  return {
    out: Array.from({ length: rows }, (_, row) => `Row: ${row} _id=${row + 1}`).join('\n') || 'No result found.',
  };
}

export function wm(phone: PhoneState, [verb]: string[]): Result {
  // The size is that of the display as it stands when it is not turned.
  const { width, height } = phone.machine.orientation && !phone.quirks.size ? DISPLAY : phone.size;
  if (verb === 'size') return { out: `Physical size: ${width}x${height}` };
  if (verb === 'density') return { out: 'Physical density: 420' };
  if (phone.lock === 'swipe') phone.lock = 'none';
  return {};
}

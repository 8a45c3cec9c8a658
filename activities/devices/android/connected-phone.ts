import type { Activity } from '../phone.js';
import type { AdbConnection } from './adb-connection.js';
import type { DriverState } from './driver-state.js';
import { sh } from './script.js';

/** A phone that has started, and has said what it is. */
export interface ConnectedPhone {
  adb: AdbConnection;
  state: DriverState;
  apiLevel: number;
  androidId: string;
  /** The Android user in front. */
  user: number;
  home: Activity;
  /** The keyboard in use, as `package/class`. */
  keyboard: string;
}

/**
 * Without this, `pm` goes through every user. It then fails on a Secure Folder or a work profile, which the shell may
 * not enter, or changes the apps of a profile that was never lent.
 */
export const forUser = ({ user }: Pick<ConnectedPhone, 'user'>) => sh`--user ${user}`;

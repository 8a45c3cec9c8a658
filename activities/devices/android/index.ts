import type { Logger } from 'pino';
import { AdbServer } from './adb-server.js';
import { type AndroidOptions, AndroidPhone } from './android-phone.js';

/** Makes drivers for the phones behind one adb server. Nothing is started or contacted until a phone is used. */
export function createAndroidPhones(host: {
  adbServerPort: number;
  log: Logger;
}): (enrolment: AndroidOptions) => AndroidPhone {
  const adb = new AdbServer(host.adbServerPort);
  return (enrolment) => new AndroidPhone(adb, enrolment, host.log);
}

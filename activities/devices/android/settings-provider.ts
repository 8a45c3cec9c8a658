import { type Script, sh } from './script.js';

/** Android's settings, each named `namespace/name`. */

/** What `settings` prints for one that has no value. */
export const UNSET = 'null';

const words = (key: string) => [key.slice(0, key.indexOf('/')), key.slice(key.indexOf('/') + 1)];

export const getSetting = (key: string): Script => sh`settings get ${words(key)}`;

export const putSetting = (key: string, value: string): Script =>
  value === UNSET ? sh`settings delete ${words(key)}` : sh`settings put ${words(key)} ${value}`;

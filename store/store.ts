import type { Database } from './database.js';
import type { Keyring } from './keyring.js';

/** What the store's operations need. */
export interface Store {
  db: Database;
  keyring: Keyring;
}

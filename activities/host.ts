import type { Logger } from 'pino';
import type { Store } from '../store/store.js';
import type { Phones } from './devices/phones.js';

/** What one worker process gives its activities. */
export interface Host {
  store: Store;
  phones: Phones;
  /** This worker's id. */
  worker: number;
  shutdownSignal: AbortSignal;
  log: Logger;
}

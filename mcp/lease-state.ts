import pLimit from 'p-limit';
import type { Start } from '../core/api/requests.js';
import { FabricError, type Failure } from '../core/errors.js';

export type PhoneChoice = Pick<Start, 'state' | 'device'>;

export interface QueuedCall {
  key: string;
  /** A digest of the client's id for it. */
  id: string;
  /** Its process renews this time. Past it, that process is taken to have died. */
  until: number;
  /** Set on a running call that should stop. A waiting one is simply taken out of the queue. */
  dropped?: true;
  /** It gives the phone back, so it does not count on the calls ahead of it. */
  interrupts?: boolean;
}

/** All that is remembered of one MCP client between its requests. */
export interface LeaseState {
  choice: PhoneChoice;
  /** The running call and those waiting, oldest first. */
  calls: QueuedCall[];
  /** From `warnAt` on, answers say how long the session has left. */
  session?: { id: string; state: PhoneChoice['state']; warnAt: number };
  /** The idempotency key of a start whose answer has not been stored. With it, the next call finds that phone. */
  startKey?: string;
  /** Why the phone that the model last saw is gone, until it has another. */
  lost?: Failure;
  /** The kill, halt or token's death that answers every later call. */
  stopped?: Failure;
  /** The latest session that was opened in place of a lost one. */
  replacement?: { sessionId: string; cause: Failure };
}

export interface Versioned {
  state: LeaseState;
  version: number;
}

export interface StateStore {
  /** Undefined if the client has been forgotten. */
  read(): Promise<Versioned | undefined>;
  /** Stores the state as the next version, unless another writer came first. A write that is not `durable` may be lost in a crash. */
  write(next: Versioned, durable: boolean): Promise<boolean>;
}

// Up to nine calls write one state, so only a client that floods it with more can lose this often.
const MAX_ATTEMPTS = 30;

export const unknownClient = () =>
  new FabricError('not_found', 'No such MCP session is open with these credentials. Initialize a new one.');

/** A copy of a client's state, which other processes may be changing too. Without a store it is the only copy. */
export class SharedState {
  private readonly oneAtATime = pLimit(1);

  constructor(
    private copy: Versioned,
    private readonly store?: StateStore,
  ) {}

  get current(): LeaseState {
    return this.copy.state;
  }

  refresh(): Promise<void> {
    return this.oneAtATime(() => this.read());
  }

  /** `change` returns the fields to replace. It runs again if the state it saw was out of date. */
  update(change: (state: LeaseState) => Partial<LeaseState>): Promise<void> {
    return this.oneAtATime(async () => {
      for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        const { state, version } = this.copy;
        const changed = change(state);
        const next = { ...state, ...changed };
        const durable = Object.keys(changed).some((field) => field !== 'calls');
        if (!this.store || (await this.store.write({ state: next, version }, durable))) {
          this.copy = { state: next, version: version + 1 };
          return;
        }
        await this.read();
      }
      throw new FabricError('device_busy', 'Too many calls came at once. Send one at a time, or use phone_batch.');
    });
  }

  private async read(): Promise<void> {
    const stored = this.store ? await this.store.read() : this.copy;
    if (!stored) throw unknownClient();
    this.copy = stored;
  }
}

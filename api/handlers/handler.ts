import type { Call, InputOf, OutputOf, RouteName } from '../../core/api/routes.js';
import type { Settings } from '../../core/settings.js';
import type { Store } from '../../store/store.js';
import type { Caller } from '../callers.js';
import type { CommandClient } from '../command-client.js';
import type { SessionWorkflows } from '../temporal.js';

export interface Services {
  settings: Settings;
  store: Store;
  commands: CommandClient;
  workflows: SessionWorkflows;
}

/** A call that has been authenticated and validated. */
export interface Request<Input = unknown> extends Services, Pick<Call, 'idempotencyKey' | 'apk' | 'signal'> {
  requestId: string;
  caller: Caller;
  /** Where a brake makes its change, once `store` has shown that the caller may. */
  brakeStore: Store;
  /** Queues work behind the caller's other calls. Only for steps and uploads: any other handler runs in its turn already. */
  inTurn<Result>(work: () => Promise<Result>): Promise<Result>;
  /** Counts bytes of an upload toward the caller's share of the time, and waits if that is used up. */
  received(bytes: number): Promise<void>;
  id: string;
  input: Input;
}

export type Handlers<Names extends RouteName> = {
  [Name in Names]: (request: Request<InputOf<Name>>) => Promise<OutputOf<Name>>;
};

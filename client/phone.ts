import type { Action } from '../core/actions.js';
import type { StartedSession } from '../core/api/resources.js';
import type { ArgumentsOf, CallOptions, ItemOf, RequestOf, RouteMethods } from './methods.js';

/** What a phone needs of the client that leased it. */
interface SessionCalls extends Pick<InstanceType<typeof RouteMethods>, 'act' | 'batch' | 'observe' | 'apps' | 'end'> {
  each(route: 'trace', ...args: ArgumentsOf<'trace'>): AsyncGenerator<ItemOf<'trace'>>;
}

/** A leased phone. */
export class Phone {
  readonly id: string;
  readonly #fabric: SessionCalls;

  /** `session` is the answer to the start: the caveats, the budget and the first screen. */
  constructor(
    fabric: SessionCalls,
    readonly session: StartedSession,
  ) {
    this.#fabric = fabric;
    this.id = session.id;
  }

  act(action: RequestOf<'act'>, options?: CallOptions) {
    return this.#fabric.act(this.id, action, options);
  }

  batch(
    steps: Action[],
    { observe, wait_for_owner, ...options }: Omit<RequestOf<'batch'>, 'steps'> & CallOptions = {},
  ) {
    return this.#fabric.batch(this.id, { steps, observe, wait_for_owner }, options);
  }

  observe(input?: RequestOf<'observe'>, options?: CallOptions) {
    return this.#fabric.observe(this.id, input, options);
  }

  apps(options?: CallOptions) {
    return this.#fabric.apps(this.id, {}, options);
  }

  /** The audit trail, oldest first. */
  trace(options?: CallOptions) {
    return this.#fabric.each('trace', this.id, {}, options);
  }

  end({ reason, ...options }: RequestOf<'end'> & CallOptions = {}) {
    return this.#fabric.end(this.id, { reason }, options);
  }
}

import type { LifecycleEvent, StartedSession } from '../core/api/resources.js';
import { type OutputOf, ROUTES, type Transport } from '../core/api/routes.js';
import { type EventOptions, followEvents } from './events.js';
import { httpTransport, type LinkCall } from './http.js';
import { type ArgumentsOf, type CallOptions, callOf, type ItemOf, type PagedRoute, RouteMethods } from './methods.js';
import { Phone } from './phone.js';
import { DEFAULT_RETRIES, send } from './retry.js';

export type PhoneFabricOptions = ({ url: string } | { transport: Transport }) & {
  /** Who is calling. */
  jwt: string;
  /** The capability token (`att_…`). Agents need one; owners and admins do not. */
  token?: string;
  /** How often a call that is safe to repeat is sent again. Default: 5. */
  retries?: number;
};

function sender(options: PhoneFabricOptions) {
  const link = 'transport' in options ? options.transport : httpTransport(options.url);
  const credentials = { jwt: options.jwt?.trim(), token: options.token?.trim() || undefined };
  return (call: LinkCall) => {
    const idempotencyKey = ROUTES[call.route].idempotent ? (call.idempotencyKey ?? crypto.randomUUID()) : undefined;
    return send(link, { ...call, ...credentials, idempotencyKey }, options.retries ?? DEFAULT_RETRIES);
  };
}

async function* chunksOf(...sources: (AsyncIterable<Uint8Array> | Uint8Array)[]): AsyncGenerator<Uint8Array, void> {
  for (const source of sources) yield* source instanceof Uint8Array ? [source] : source;
}

/** The API. Each route is a method of the same name: `fabric.mint({…})`, `fabric.kill(id, {revoke: true})`. */
export class PhoneFabric extends RouteMethods {
  readonly #send: ReturnType<typeof sender>;
  readonly #options: PhoneFabricOptions;

  constructor(options: PhoneFabricOptions) {
    const sendCall = sender(options);
    super(sendCall);
    this.#send = sendCall;
    this.#options = options;
  }

  /** A client of the same fabric with other credentials, such as those in the answer to a mint. */
  as({ jwt, token }: { jwt?: string; token?: string }): PhoneFabric {
    return new PhoneFabric({ ...this.#options, jwt: jwt ?? this.#options.jwt, token });
  }

  /** Leases a phone. */
  async start(...args: ArgumentsOf<'start'>): Promise<Phone> {
    return new Phone(this, (await this.#send(callOf('start', args))) as StartedSession);
  }

  /** Sends an APK, for the `install` action. */
  async upload(apk: AsyncIterable<Uint8Array> | Uint8Array, options?: CallOptions): Promise<OutputOf<'upload'>> {
    const chunks = chunksOf(apk);
    // Read before connecting, so that a file that cannot be opened throws its own error and not a link's.
    const first = await chunks.next();
    const call = { ...callOf('upload', [{}, options]), apk: chunksOf(first.value ?? new Uint8Array(), chunks) };
    return this.#send(call).finally(() => void chunks.return()) as Promise<OutputOf<'upload'>>;
  }

  /** Every item of a list, fetched a page at a time: `fabric.each('listSessions', {status: 'active'})`. */
  async *each<Name extends PagedRoute>(route: Name, ...args: ArgumentsOf<Name>): AsyncGenerator<ItemOf<Name>> {
    const call = callOf(route, args);
    for (;;) {
      const page = (await this.#send(call)) as { next_cursor: string | null };
      yield* Object.values<unknown>(page).find(Array.isArray) ?? [];
      if (page.next_cursor === null) return;
      call.input = { ...(call.input as object), cursor: page.next_cursor };
    }
  }

  /** The owner's lifecycle events, without gaps across dropped connections. */
  events(options: EventOptions = {}): AsyncGenerator<LifecycleEvent> {
    const open = (lastEventId?: string) => this.#send({ route: 'events', lastEventId, signal: options.signal });
    return followEvents(open as (lastEventId?: string) => Promise<ReadableStream<Uint8Array>>, options);
  }
}

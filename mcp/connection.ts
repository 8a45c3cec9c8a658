import { createHash } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { decodeJwt } from 'jose';
import type { Logger } from 'pino';
import { PhoneFabric } from '../client/index.js';
import type { Transport } from '../core/api/routes.js';
import { messageOf } from '../core/errors.js';
import { Lease, type PhoneChoice } from './lease.js';

const KEEP_ALIVE_MS = 15_000;

export interface Patience {
  /** How long a client whose stream dropped has to come back. The official client tries after a second. */
  reconnectMs: number;
  /** How long a client that holds no stream may be silent. */
  idleMs: number;
}

export interface Credentials {
  jwt: string;
  token: string;
}

export interface Surroundings {
  transport: Transport;
  /** Ends a phone session without any credential. */
  endSession(sessionId: string): Promise<void>;
  log: Logger;
}

const expiryMsOf = ({ jwt }: Credentials) => (decodeJwt(jwt).exp ?? 0) * 1000;
const digest = (secret: string) => createHash('sha256').update(secret).digest('hex');

/** One MCP session over HTTP. It outlives its phone, so a client that returns is told what happened meanwhile. */
export class Connection {
  readonly lease: Lease;
  private readonly responses = new Set<ServerResponse>();
  private readonly streams = new Set<ServerResponse>();
  private streamDropped = false;
  private timer?: NodeJS.Timeout;
  private jwtExpiryMs: number;

  /** The caller has verified the credentials, here and in `renew`. */
  constructor(
    readonly principal: string,
    private credentials: Credentials,
    choice: PhoneChoice,
    private readonly context: Surroundings & { patience: Patience },
  ) {
    this.jwtExpiryMs = expiryMsOf(credentials);
    const transport: Transport = (call) => context.transport({ ...call, ...this.credentials });
    this.lease = new Lease(new PhoneFabric({ transport, ...credentials }), choice);
  }

  /** Nothing is open, and the phone has been given back. */
  get isAbandoned(): boolean {
    return this.responses.size === 0 && this.timer === undefined;
  }

  get hasExpired(): boolean {
    return Date.now() >= this.jwtExpiryMs;
  }

  has(name: keyof Credentials, given: Credentials): boolean {
    return digest(given[name]) === digest(this.credentials[name]);
  }

  renew(credentials: Credentials): void {
    this.credentials = credentials;
    this.jwtExpiryMs = expiryMsOf(credentials);
  }

  /** Treats the client as gone, unless it is soon back with a newer JWT. */
  turnAway(): void {
    if (this.streamDropped || this.isAbandoned) return;
    this.streamDropped = true;
    for (const stream of this.streams) stream.destroy();
    this.awaitReturn();
  }

  /** The client counts as present while any response to it is open. */
  attend(response: ServerResponse): void {
    clearTimeout(this.timer);
    this.streamDropped = false;
    this.responses.add(response);
    const closed = () => {
      this.responses.delete(response);
      if (this.streams.delete(response)) this.streamDropped = true;
      this.awaitReturn();
    };
    if (response.closed) closed();
    else response.on('close', closed);
  }

  /** The server has no messages of its own to send. The stream only shows that the client is there. */
  holdStream(response: ServerResponse): void {
    this.endStreams();
    this.streams.add(response);
    response.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-store' }).flushHeaders();
    const keepAlive = setInterval(
      () => (this.hasExpired ? response.destroy() : response.write(':\n\n')),
      KEEP_ALIVE_MS,
    ).unref();
    response.on('close', () => clearInterval(keepAlive));
  }

  close(): Promise<void> {
    this.endStreams();
    return this.release();
  }

  /** Closes once each call in progress has its answer. */
  async drain(): Promise<void> {
    this.endStreams();
    await Promise.all([...this.responses].map((response) => new Promise((closed) => response.on('close', closed))));
    await this.close();
  }

  private awaitReturn(): void {
    if (this.responses.size > 0) return;
    const { reconnectMs, idleMs } = this.context.patience;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.release(), this.streamDropped ? reconnectMs : idleMs).unref();
  }

  private endStreams(): void {
    for (const stream of this.streams) stream.destroy();
    this.streams.clear();
  }

  private async release(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    // The agent's own call also tells the lease of an earlier kill. It is refused once the JWT has expired or the
    // agent is suspended, and the lease then learns how its session ended from its next call.
    if (
      await this.lease.release().then(
        () => true,
        () => false,
      )
    )
      return;
    const { sessionId } = this.lease;
    if (!sessionId) return;
    await this.context.endSession(sessionId).catch((error) => {
      this.context.log.warn({ cause: messageOf(error) }, "An MCP client's session could not be ended; its TTL will");
    });
  }
}

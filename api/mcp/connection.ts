import { createHash } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import type { Logger } from 'pino';
import { PhoneFabric } from '../../client/index.js';
import type { Transport } from '../../core/api/routes.js';
import { messageOf } from '../../core/errors.js';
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

const digest = (secret: string) => createHash('sha256').update(secret).digest('hex');

/** One MCP session over HTTP. It outlives its phone, so a client that returns is told what happened meanwhile. */
export class Connection {
  readonly lease: Lease;
  private readonly responses = new Set<ServerResponse>();
  private readonly streams = new Set<ServerResponse>();
  private streamDropped = false;
  private timer?: NodeJS.Timeout;

  constructor(
    readonly principal: string,
    private credentials: Credentials,
    choice: PhoneChoice,
    private readonly context: { transport: Transport; log: Logger; patience: Patience },
  ) {
    const transport: Transport = (call) => context.transport({ ...call, ...this.credentials });
    this.lease = new Lease(new PhoneFabric({ transport, ...credentials }), choice);
  }

  /** Nothing is open, and the phone has been given back. */
  get isAbandoned(): boolean {
    return this.responses.size === 0 && this.timer === undefined;
  }

  has(name: keyof Credentials, given: Credentials): boolean {
    return digest(given[name]) === digest(this.credentials[name]);
  }

  renew(credentials: Credentials): void {
    this.credentials = credentials;
  }

  /** The client counts as present while any response to it is open. */
  attend(response: ServerResponse): void {
    clearTimeout(this.timer);
    this.streamDropped = false;
    this.responses.add(response);
    const closed = () => {
      this.responses.delete(response);
      if (this.streams.delete(response)) this.streamDropped = true;
      if (this.responses.size > 0) return;
      const { reconnectMs, idleMs } = this.context.patience;
      this.timer = setTimeout(() => this.release(), this.streamDropped ? reconnectMs : idleMs).unref();
    };
    if (response.closed) closed();
    else response.on('close', closed);
  }

  /** The server has no messages of its own to send. The stream only shows that the client is there. */
  holdStream(response: ServerResponse): void {
    this.endStreams();
    this.streams.add(response);
    response.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-store' }).flushHeaders();
    const keepAlive = setInterval(() => response.write(':\n\n'), KEEP_ALIVE_MS).unref();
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

  private endStreams(): void {
    for (const stream of this.streams) stream.destroy();
    this.streams.clear();
  }

  private async release(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    await this.lease.release().catch((error) => {
      this.context.log.warn({ cause: messageOf(error) }, "An MCP client's session could not be ended; its TTL will");
    });
  }
}

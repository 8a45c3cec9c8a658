import pRetry from 'p-retry';
import pg from 'pg';
import { acceptsWrites, connectionConfig } from './database.js';

const RECONNECT_MS = 250;
const PING_MS = 5000;

export interface ListenerOptions {
  channel: string;
  /** Called with null after each connection, because notices sent in between are lost. */
  onNotice(payload: string | null): void;
  /** Runs on each new connection, to take a lock that should last as long as it does. */
  onConnect?(client: pg.Client): Promise<unknown>;
}

/** A connection of its own that listens on one channel, and comes back when it breaks. */
export class Listener {
  private readonly stopping = new AbortController();
  private running: Promise<void> = Promise.resolve();

  /** Resolves once the first connection is listening. */
  static async start(url: string, options: ListenerOptions): Promise<Listener> {
    const listener = new Listener(url, options);
    listener.running = listener.keepListening(await listener.connect());
    return listener;
  }

  private constructor(
    private readonly url: string,
    private readonly options: ListenerOptions,
  ) {}

  async close(): Promise<void> {
    this.stopping.abort();
    await this.running;
  }

  private async connect(): Promise<pg.Client> {
    const client = new pg.Client(connectionConfig(this.url));
    client.on('error', () => void client.end());
    client.on('notification', ({ payload }) => this.options.onNotice(payload ?? ''));
    try {
      await client.connect();
      await this.options.onConnect?.(client);
      await client.query(`LISTEN ${this.options.channel}`);
      return client;
    } catch (error) {
      void client.end();
      throw error;
    }
  }

  private async keepListening(first: pg.Client): Promise<void> {
    const { signal } = this.stopping;
    let client = first;
    while (!signal.aborted) {
      await this.hold(client);
      // The client is kept inside the attempt, so that one which connects just as the listener stops is still closed.
      const reconnect = async () => {
        client = await this.connect();
        this.options.onNotice(null);
      };
      await pRetry(reconnect, { retries: Infinity, minTimeout: RECONNECT_MS, factor: 1, signal }).catch(() => {});
    }
    await client.end();
  }

  /**
   * Returns when the connection has ended. The ping ends one whose link died silently, and one to a server that has
   * turned read-only, because after a failover the notices and locks are on another server.
   */
  private async hold(client: pg.Client): Promise<void> {
    const end = () => void client.end();
    const ping = setInterval(() => acceptsWrites(client).then((writable) => writable || end(), end), PING_MS);
    this.stopping.signal.addEventListener('abort', end);
    await new Promise((resolve) => client.once('end', resolve));
    this.stopping.signal.removeEventListener('abort', end);
    clearInterval(ping);
  }
}

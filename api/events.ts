import { EventEmitter, once } from 'node:events';
import type { Response } from 'express';
import { FabricError, invalidRequest, messageOf } from '../core/errors.js';
import { type Database, DatabaseUnavailable } from '../store/database.js';
import { eventsAfter, latestEventId } from '../store/events.js';
import { Listener } from '../store/listener.js';

const EVENTS_A_READ = 500;
const KEEP_ALIVE_MS = 15_000;
const MAX_STREAMS_AN_OWNER = 100;

/** Server-sent lifecycle events. Notices only wake a stream; what it sends is read from the table, so none is missed. */
export class EventStreams {
  private readonly wakers = new EventEmitter().setMaxListeners(0);
  private readonly open = new Set<Response>();
  private listener: Promise<Listener> | undefined;

  constructor(private readonly db: Database) {}

  /** PostgreSQL wakes every listener for every notice, so this one waits until someone wants events. */
  private listen(): Promise<Listener> {
    const onNotice = (owner: string | null) => {
      for (const name of owner === null ? this.wakers.eventNames() : [`owner ${owner}`]) this.wakers.emit(name);
    };
    this.listener ??= Listener.start(this.db.url, { channel: 'event', onNotice }).catch((error) => {
      this.listener = undefined;
      throw new DatabaseUnavailable(messageOf(error));
    });
    return this.listener;
  }

  /** `stillAllowed` rejects once the caller's JWT has expired or the caller is suspended. */
  async serve(
    res: Response,
    owner: string,
    lastEventId: string | undefined,
    stillAllowed: () => Promise<unknown>,
  ): Promise<void> {
    if (lastEventId && !/^\d{1,18}$/.test(lastEventId)) {
      throw invalidRequest('Last-Event-ID', 'must be the id of an earlier event');
    }
    const name = `owner ${owner}`;
    if (this.wakers.listenerCount(name) >= MAX_STREAMS_AN_OWNER) {
      throw new FabricError('rate_limited', `An owner may have ${MAX_STREAMS_AN_OWNER} event streams open. Close one.`);
    }
    await this.listen();
    let after = lastEventId || (await latestEventId(this.db, owner));
    if (res.destroyed) return;
    res.writeHead(200, { 'content-type': 'text/event-stream', 'x-accel-buffering': 'no' });
    // An id with no data gives the reader a place to resume from before any event has come.
    res.write(`id: ${after}\n\n`);

    const closed = new AbortController();
    let [sending, due] = [false, false];
    const send = async () => {
      due = true;
      if (sending) return;
      sending = true;
      while (due) {
        due = false;
        await stillAllowed();
        const events = await eventsAfter(this.db, owner, after, EVENTS_A_READ);
        after = events.at(-1)?.id ?? after;
        due ||= events.length === EVENTS_A_READ;
        const text = events
          .map((event) => `id: ${event.id}\nevent: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
          .join('');
        if (res.writableEnded) return;
        if (!res.write(text || ':\n\n')) await once(res, 'drain', closed);
      }
      sending = false;
    };
    const wake = () => void send().catch(() => res.end());
    const keepAlive = setInterval(wake, KEEP_ALIVE_MS);
    this.wakers.on(name, wake);
    this.open.add(res);
    res.once('close', () => {
      closed.abort();
      clearInterval(keepAlive);
      this.wakers.off(name, wake);
      this.open.delete(res);
    });
    wake();
  }

  async close(): Promise<void> {
    for (const res of this.open) res.end();
    await (await this.listener)?.close();
  }
}

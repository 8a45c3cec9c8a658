import { EventEmitter, once } from 'node:events';
import type { Response } from 'express';
import { invalidRequest, messageOf } from '../core/errors.js';
import { type Database, DatabaseUnavailable } from '../store/database.js';
import { eventsAfter, latestEventId } from '../store/events.js';
import { Listener } from '../store/listener.js';
import { Quota } from './quota.js';

const EVENTS_A_READ = 100;
const KEEP_ALIVE_MS = 15_000;
const MAX_STREAMS_AN_OWNER = 100;
const MAX_STREAMS = 4096;

/** Runs a read in the caller's turn. It rejects once the caller's JWT has expired or the caller is suspended. */
type IfAllowed = <Result>(read: () => Promise<Result>) => Promise<Result>;

/** Server-sent lifecycle events. A notice only wakes a stream, which then reads the table, so no event is missed. */
export class EventStreams {
  private readonly wakers = new EventEmitter().setMaxListeners(0);
  private readonly open = new Set<Response>();
  private readonly streams = new Quota({
    perTenant: MAX_STREAMS_AN_OWNER,
    total: MAX_STREAMS,
    assured: 2,
    refusal: `Too many event streams are open. An owner may have ${MAX_STREAMS_AN_OWNER} at most. Close one.`,
  });
  private listener: Promise<Listener> | undefined;

  constructor(private readonly db: Database) {}

  /** Connects when the first stream opens, because PostgreSQL wakes every listener for every notice. */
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

  async serve(res: Response, owner: string, lastEventId: string | undefined, ifAllowed: IfAllowed): Promise<void> {
    if (lastEventId && !/^\d{1,18}$/.test(lastEventId)) {
      throw invalidRequest('Last-Event-ID', 'must be the id of an earlier event');
    }
    if (res.closed) return;
    const name = `owner ${owner}` as const;
    // Counted before anything is awaited, or streams that are opened together would all pass.
    this.streams.take(name, 1);
    res.once('close', () => this.streams.giveBack(name, 1));
    let after = await ifAllowed(async () => {
      await this.listen();
      return lastEventId || latestEventId(this.db, owner);
    });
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
        const events = await ifAllowed(() => eventsAfter(this.db, owner, after, EVENTS_A_READ));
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

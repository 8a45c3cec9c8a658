import { randomUUID } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { decodeJwt } from 'jose';

const KEEP_ALIVE_MS = 15_000;
const REPORT_EVERY_MS = 60_000;

export interface StreamStore {
  openStream(streamId: string): Promise<void>;
  /** Says that the stream is still open, or that its client has dropped it. */
  reportStream(streamId: string, dropped: boolean): Promise<void>;
}

/** The event streams that are open in this process. The server sends nothing on them: they show that a client is there. */
export class Streams {
  private readonly open = new Set<ServerResponse>();
  private closed = false;

  async hold(response: ServerResponse, store: StreamStore, jwt: string): Promise<void> {
    const id = randomUUID();
    await store.openStream(id);
    // A report that fails leaves the client its longer patience.
    const report = (dropped: boolean) => store.reportStream(id, dropped).catch(() => {});
    if (response.closed) return report(true);
    const headers = { 'content-type': 'text/event-stream', 'x-accel-buffering': 'no' };
    response.writeHead(200, headers).flushHeaders();
    const expiresAtMs = (decodeJwt(jwt).exp ?? 0) * 1000;
    const timers = [
      setInterval(() => (Date.now() >= expiresAtMs ? response.destroy() : response.write(':\n\n')), KEEP_ALIVE_MS),
      setInterval(() => report(false), REPORT_EVERY_MS),
    ];
    response.once('close', () => {
      timers.forEach(clearInterval);
      // When this process is stopping, the client has not gone anywhere.
      if (!this.closed) void report(true);
    });
    this.endOnClose(response);
  }

  endOnClose(response: ServerResponse): void {
    if (this.closed || response.closed) return void response.destroy();
    this.open.add(response);
    response.once('close', () => this.open.delete(response));
  }

  close(): void {
    this.closed = true;
    for (const response of this.open) response.destroy();
  }
}

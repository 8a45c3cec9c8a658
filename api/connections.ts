import type { RequestListener, Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Tenant } from './pacing.js';

/** Bounds what clients can make the process hold by opening connections, or by not reading from them. */

export const CONNECTION_LIMITS = {
  /** Connections that are idle, or whose request is not authenticated. Past this, the oldest is closed. */
  unclaimed: 4096,
  /** Requests that are sent on one connection ahead of their turn. */
  pipelined: 16,
  unreadBytesPerTenant: 32 * 1024 * 1024,
  unreadBytes: 128 * 1024 * 1024,
  /** How long a client may leave an answer, or a stream's backlog, waiting. */
  unreadMs: 30_000,
};
const SWEEP_MS = 250;

interface Answer {
  tenant: Tenant;
  unreadSince?: number;
}

export class Connections {
  /** The connections that no tenant's request is using. These and the answers are both kept oldest first. */
  private readonly unclaimed = new Set<Socket>();
  private readonly answers = new Map<ServerResponse, Answer>();
  private readonly pipelined = new WeakMap<Socket, number>();

  constructor(
    private readonly server: Server,
    private readonly limits = CONNECTION_LIMITS,
  ) {
    server.on('connection', (socket) => {
      socket.once('close', () => this.unclaimed.delete(socket));
      this.unclaim(socket);
    });
    server.once('listening', () => {
      const sweeps = setInterval(() => this.cutOffSlowReaders(), SWEEP_MS).unref();
      server.once('close', () => clearInterval(sweeps));
    });
  }

  serve(app: RequestListener): void {
    this.server.on('request', (req, res) => {
      const { socket } = req;
      const begin = () => {
        this.answers.set(res, { tenant: 'anonymous' });
        this.unclaim(socket);
        res.once('close', () => {
          this.answers.delete(res);
          // With pipelining, the next answer may have the connection by now.
          if (!this.pipelined.get(socket)) this.unclaim(socket);
          if (!this.server.listening) this.server.closeIdleConnections();
        });
        app(req, res);
      };
      if (res.socket) return begin();
      // Node would run every pipelined request at once, and keep all the answers until their turn.
      const ahead = (by: number) => this.pipelined.set(socket, (this.pipelined.get(socket) ?? 0) + by).get(socket) ?? 0;
      if (ahead(1) > this.limits.pipelined) socket.destroy();
      res.once('socket', () =>
        setImmediate(() => {
          ahead(-1);
          if (!socket.destroyed) begin();
        }),
      );
    });
  }

  /** From now on, the connection and its answer count against this tenant. */
  claim(res: ServerResponse, tenant: Tenant): void {
    const answer = this.answers.get(res);
    if (!answer) return;
    answer.tenant = tenant;
    this.unclaimed.delete(res.req.socket);
  }

  /** Closes the server once each call in progress has its answer, or after `graceMs`. */
  async drain(graceMs: number): Promise<void> {
    for (const res of this.answers.keys()) res.shouldKeepAlive = false;
    const cutOff = setTimeout(() => this.server.closeAllConnections(), graceMs);
    await new Promise((resolve) => this.server.close(resolve));
    clearTimeout(cutOff);
  }

  /** Refusing new connections instead would let a flood of idle ones lock out a halt. */
  private unclaim(socket: Socket): void {
    this.unclaimed.delete(socket);
    if (!socket.destroyed) this.unclaimed.add(socket);
    const [oldest] = this.unclaimed;
    if (!oldest || this.unclaimed.size <= this.limits.unclaimed) return;
    this.unclaimed.delete(oldest);
    oldest.destroy();
  }

  /** Goes from the newest answer to the oldest, so that those which have waited longest are the ones over a limit. */
  private cutOffSlowReaders(): void {
    const now = performance.now();
    const tenantBytes = new Map<Tenant, number>();
    let allBytes = 0;
    for (const [res, answer] of [...this.answers].reverse()) {
      const bytes = res.writableLength;
      answer.unreadSince = bytes === 0 ? undefined : (answer.unreadSince ?? now);
      if (answer.unreadSince === undefined) continue;
      const held = bytes + (tenantBytes.get(answer.tenant) ?? 0);
      const tooMuch = held > this.limits.unreadBytesPerTenant || allBytes + bytes > this.limits.unreadBytes;
      if (tooMuch || now - answer.unreadSince > this.limits.unreadMs) {
        // A reset also frees what the kernel holds for this client, which an ordinary close would keep trying to send.
        res.req.socket.resetAndDestroy();
      } else {
        tenantBytes.set(answer.tenant, held);
        allBytes += bytes;
      }
    }
  }
}

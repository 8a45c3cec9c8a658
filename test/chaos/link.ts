import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { freePort, LOOPBACK } from '../../cli/stack/ports.js';

/** One process's way to one server: a loopback proxy that can be broken. */
export class Link {
  private state: 'open' | 'frozen' | 'down' = 'open';
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer({ noDelay: true }, (socket) => this.accept(socket));
  port = 0;

  static async to(serverPort: number): Promise<Link> {
    const link = new Link(serverPort);
    link.port = await freePort();
    await once(link.server.listen(link.port, LOOPBACK), 'listening');
    return link;
  }

  private constructor(private readonly serverPort: number) {}

  /** Breaks every connection, and each new one until it is mended. */
  cut(): void {
    this.state = 'down';
    for (const socket of this.sockets) socket.destroy();
  }

  /** Nothing passes and nothing is closed. What was sent meanwhile arrives late, when the link is mended. */
  freeze(): void {
    this.state = 'frozen';
    for (const socket of this.sockets) socket.pause();
  }

  mend(): void {
    this.state = 'open';
    for (const socket of this.sockets) socket.resume();
  }

  close(): void {
    this.cut();
    this.server.close();
  }

  private accept(near: Socket): void {
    if (this.state === 'down') return void near.destroy();
    const far = connect({ port: this.serverPort, host: LOOPBACK, noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      this.sockets.add(from);
      // Not pipe(), which would resume a frozen socket when the other one drains.
      from.on('data', (bytes) => to.write(bytes));
      from.on('error', () => to.destroy());
      from.on('close', () => {
        this.sockets.delete(from);
        to.end();
      });
      if (this.state === 'frozen') from.pause();
    }
  }
}

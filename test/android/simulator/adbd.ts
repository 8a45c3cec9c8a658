import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { Duplex } from 'node:stream';

const HEADER_BYTES = 24;
const VERSION = 0x01000001;
const MAX_PAYLOAD = 1024 * 1024;
const BANNER = 'device::ro.product.name=sim;ro.product.model=sim;ro.product.device=sim;features=shell_v2,cmd';
const [AUTH_TOKEN, AUTH_PUBLIC_KEY] = [1, 3];

/** Gives what will serve the stream, or nothing to refuse it. */
type Services = (service: string) => ((stream: Duplex) => void) | undefined;

/** One adb server's connection: packets in, streams out. */
class Connection {
  private readonly streams = new Map<number, { stream: Duplex; acknowledged?: () => void }>();
  private pending = Buffer.alloc(0);
  private lastId = 0;
  awaitsApproval = false;

  constructor(
    readonly socket: Socket,
    private readonly daemon: Adbd,
  ) {
    socket.setNoDelay(true).on('error', () => {});
    socket.on('data', (data) => this.receive(data));
    socket.on('close', () => {
      for (const { stream } of this.streams.values()) stream.destroy();
    });
  }

  accept() {
    this.awaitsApproval = false;
    this.send('CNXN', VERSION, MAX_PAYLOAD, Buffer.from(BANNER));
  }

  private send(command: string, arg0: number, arg1: number, payload: Buffer = Buffer.alloc(0)) {
    const header = Buffer.alloc(HEADER_BYTES);
    header.write(command, 'latin1');
    for (const [index, value] of [arg0, arg1, payload.length, 0, ~header.readUInt32LE(0) >>> 0].entries()) {
      header.writeUInt32LE(value, 4 + 4 * index);
    }
    this.socket.write(Buffer.concat([header, payload]));
  }

  private receive(data: Buffer) {
    this.pending = Buffer.concat([this.pending, data]);
    while (this.pending.length >= HEADER_BYTES && !this.socket.destroyed) {
      const packet = this.pending;
      const end = HEADER_BYTES + packet.readUInt32LE(12);
      if (packet.length < end) return;
      this.pending = packet.subarray(end);
      const payload = packet.subarray(HEADER_BYTES, end);
      this.handle(packet.toString('latin1', 0, 4), packet.readUInt32LE(4), packet.readUInt32LE(8), payload);
    }
  }

  private handle(command: string, theirs: number, ours: number, payload: Buffer) {
    const open = this.streams.get(ours);
    if (['CNXN', 'AUTH'].includes(command) && this.daemon.isAuthorised) this.accept();
    else if (command === 'AUTH' && theirs === AUTH_PUBLIC_KEY) this.awaitsApproval = true;
    else if (command === 'CNXN' || command === 'AUTH') this.send('AUTH', AUTH_TOKEN, 0, randomBytes(20));
    else if (command === 'OPEN') this.open(theirs, payload.toString().replace(/\0$/, ''));
    else if (command === 'OKAY') open?.acknowledged?.();
    else if (command === 'CLSE') open?.stream.destroy();
    else if (command === 'WRTE' && open) {
      this.send('OKAY', ours, theirs);
      open.stream.push(payload);
    }
  }

  private open(theirs: number, service: string) {
    const serve = this.daemon.services(service);
    if (!serve) return this.send('CLSE', 0, theirs);
    const ours = ++this.lastId;
    // adb takes one packet at a time on each stream.
    const write = (data: Buffer, done: () => void) => {
      const rest = data.subarray(MAX_PAYLOAD);
      entry.acknowledged = () => {
        entry.acknowledged = undefined;
        if (rest.length > 0) write(rest, done);
        else done();
      };
      this.send('WRTE', ours, theirs, data.subarray(0, MAX_PAYLOAD));
    };
    const stream = new Duplex({
      read() {},
      writev: (chunks, done) => write(Buffer.concat(chunks.map(({ chunk }) => chunk)), done),
      destroy: (_error, done) => {
        this.streams.delete(ours);
        this.send('CLSE', ours, theirs);
        done(null);
      },
    });
    stream.on('finish', () => stream.destroy()).on('error', () => {});
    const entry: { stream: Duplex; acknowledged?: () => void } = { stream };
    this.streams.set(ours, entry);
    this.send('OKAY', ours, theirs);
    serve(stream);
  }
}

/** The device's side of the adb protocol, on a loopback port. */
export class Adbd {
  isAuthorised = true;
  private port = 0;
  private readonly connections = new Set<Connection>();
  private readonly server = createServer((socket) => {
    const connection = new Connection(socket, this);
    this.connections.add(connection);
    socket.on('close', () => this.connections.delete(connection));
  });

  constructor(readonly services: Services) {}

  /** Gives the serial, which stays the same when it is plugged in again. */
  async plugIn(): Promise<string> {
    await once(this.server.listen(this.port, '127.0.0.1'), 'listening');
    ({ port: this.port } = this.server.address() as AddressInfo);
    return `127.0.0.1:${this.port}`;
  }

  /** Someone accepts the debugging prompt. */
  authorise() {
    this.isAuthorised = true;
    for (const connection of this.connections) if (connection.awaitsApproval) connection.accept();
  }

  dropLink() {
    for (const { socket } of this.connections) socket.destroy();
  }

  async unplug() {
    if (!this.server.listening) return;
    const closed = once(this.server.close(), 'close');
    this.dropLink();
    await closed;
  }
}

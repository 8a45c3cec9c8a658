import { randomUUID } from 'node:crypto';
import { AdbShellProtocolProcessImpl, type AdbSocket } from '@yume-chan/adb';
import type { Script } from './script.js';

// Several times the largest screenshot.
const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;
const TAIL_BYTES = 64;

/** What one script printed, to either stream, and its exit status. */
export class Output {
  constructor(
    readonly bytes: Buffer,
    readonly status: number,
  ) {}

  get text(): string {
    return this.bytes.toString();
  }
}

function split(bytes: Buffer, marker: string, count: number): Output[] {
  let start = 0;
  return Array.from({ length: count }, () => {
    const end = bytes.indexOf(marker, start);
    const lineEnd = bytes.indexOf('\n', end);
    const output = new Output(
      bytes.subarray(start, end),
      Number(bytes.toString('ascii', end + marker.length, lineEnd)),
    );
    start = lineEnd + 1;
    return output;
  });
}

/**
 * A shell on the phone that stays open and runs one request at a time. Scripts travel on its standard input:
 * adbd may write a command line to the phone's log, and typed text must not go there.
 */
export class Shell {
  // A request is its length and its text, and runs only once all of it has come: one that is cut short has no effect.
  static readonly SERVICE =
    'shell,v2,raw:while read -r size && IFS= read -rN "$size" request; do eval "$request" </dev/null 2>&1; done';

  isOpen = true;
  private readonly input;
  private onOutput?: (chunk: Uint8Array) => void;
  private onEnd?: () => void;

  constructor(private readonly socket: AdbSocket) {
    const process = new AdbShellProtocolProcessImpl(socket);
    this.input = process.stdin.getWriter();
    const reading = (async () => {
      for await (const chunk of process.stdout) this.onOutput?.(chunk);
    })();
    const draining = (async () => {
      for await (const _ of process.stderr);
    })();
    const close = () => this.close();
    Promise.race([reading, draining, process.exited, socket.closed]).then(close, close);
  }

  /** One round trip. Each script's end is proved by a marker that no output can forge. */
  run(scripts: readonly Script[]): Promise<Output[]> {
    const marker = randomUUID();
    const last = `${marker}.\n`;
    const body = scripts.map(({ text }) => `{ ${text}\n}; echo "${marker}$?"`).join('\n');
    const request = `${body}\necho ${last}`;
    return new Promise<Output[]>((resolve, reject) => {
      const chunks: Uint8Array[] = [];
      let size = 0;
      let tail = '';
      this.onEnd = () => reject(new Error('the connection closed'));
      this.onOutput = (chunk) => {
        chunks.push(chunk);
        size += chunk.length;
        tail = (tail + Buffer.from(chunk.subarray(-TAIL_BYTES)).toString('latin1')).slice(-TAIL_BYTES);
        if (tail.endsWith(last)) resolve(split(Buffer.concat(chunks), marker, scripts.length));
        else if (size > MAX_OUTPUT_BYTES) reject(new Error('its answer was too long'));
        // The adb server holds back a small write until its last one is acknowledged, and the kernel delays a bare
        // acknowledgement by 40 ms. An empty packet carries one at once.
        else this.input.write(new Uint8Array()).catch(reject);
      };
      this.input.write(Buffer.from(`${Buffer.byteLength(request)}\n${request}`)).catch(reject);
    }).finally(() => {
      this.onOutput = undefined;
      this.onEnd = undefined;
    });
  }

  close(): void {
    this.isOpen = false;
    this.onEnd?.();
    void this.socket.close();
  }
}

import { type ChildProcess, spawn } from 'node:child_process';
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Duplex, PassThrough, type Readable } from 'node:stream';
import which from 'which';

const [STDIN, STDOUT, STDERR, EXIT, CLOSE_STDIN] = [0, 1, 2, 3, 4];

export interface Result {
  out?: string | Buffer;
  err?: string;
  status?: number;
}

export interface Caller {
  stdin: Readable;
  /** Aborts when adb's stream closes, as a hang-up would end the program. */
  hungUp: AbortSignal;
}

export type Run = (command: string[], caller: Caller) => Promise<Result>;

export const findProgram = (name: string) => which.sync(name, { nothrow: true }) ?? undefined;

/**
 * Each stand-in is a function that hands its arguments to this process and prints the answer. mksh runs restricted,
 * with only cat and grep on its PATH and its own `rename` and `kill` hidden, so nothing it runs can change a file.
 * A silent success is one byte, so that two programs which run side by side cannot split each other's answers.
 */
function prelude(programs: string[], uid: number): string {
  return `USER_ID=${uid}
    function stand_in {
      local status out err
      print -rNu3 -- $# "$@"
      read -rN1 -u3 status
      [[ $status = . ]] && return 0
      read -ru3 status out err
      [[ $out = text ]] && print -r -- "$(<$ANSWER.out)"
      [[ $out = bytes ]] && command cat "$ANSWER.out"
      [[ $err = text ]] && print -ru2 -- "$(<$ANSWER.err)"
      return $status
    }
    ${[...programs, 'rename', 'kill'].map((name) => `function ${name} { stand_in ${name} "$@"; }`).join('\n')}
    unalias -a\n`;
}

// Truncating a file makes some file systems flush it, which takes far longer than making a new one.
function replaceFile(path: string, data: string | Buffer) {
  rmSync(path, { force: true });
  writeFileSync(path, data);
}

function frame(id: number, data: Buffer): Buffer {
  const header = Buffer.from([id, 0, 0, 0, 0]);
  header.writeUInt32LE(data.length, 1);
  return Buffer.concat([header, data]);
}

function unframe(stream: Duplex): Readable {
  const stdin = new PassThrough();
  let pending = Buffer.alloc(0);
  stream.on('data', (data) => {
    pending = Buffer.concat([pending, data]);
    while (pending.length >= 5 && pending.length >= 5 + pending.readUInt32LE(1)) {
      const end = 5 + pending.readUInt32LE(1);
      if (pending[0] === STDIN && end > 5) stdin.write(pending.subarray(5, end));
      if (pending[0] === CLOSE_STDIN) stdin.end();
      pending = pending.subarray(end);
    }
  });
  return stdin;
}

/** Sends many small writes as one, which is far cheaper. The driver's answers end in a full stop, so those go at once. */
function gathering(send: (data: Buffer) => void) {
  const held: Buffer[] = [];
  let timer: NodeJS.Timeout | undefined;
  function flush() {
    clearTimeout(timer);
    timer = undefined;
    if (held.length > 0) send(Buffer.concat(held.splice(0)));
  }
  function write(data: Buffer) {
    held.push(data);
    if (data.subarray(-2).toString() === '.\n') flush();
    else timer ??= setTimeout(flush, 50);
  }
  return { write, flush };
}

/** Android's shell, which is mksh in UTF-8 mode, with stand-ins for Android's programs. */
export class Shells {
  private readonly children = new Set<ChildProcess>();
  private count = 0;

  constructor(
    private readonly folder: string,
    private readonly programs: string[],
    private readonly run: Run,
  ) {
    mkdirSync(join(folder, 'bin'));
    for (const name of ['cat', 'grep']) symlinkSync(findProgram(name) as string, join(folder, 'bin', name));
  }

  /** `framed` is adb's shell protocol; without it the stream is raw, and has no exit status. */
  serve(
    stream: Duplex,
    command: string,
    { framed, uid, gathers, onInput }: { framed: boolean; uid: number; gathers: boolean; onInput(text: string): void },
  ) {
    const answer = join(this.folder, `answer-${++this.count}`);
    const child = spawn(findProgram('mksh') as string, ['-rU', '-c', prelude(this.programs, uid) + command], {
      cwd: this.folder,
      env: { PATH: join(this.folder, 'bin'), TMPDIR: this.folder, ANSWER: answer },
      stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
    });
    const hangUp = new AbortController();
    const stdin = framed ? unframe(stream) : stream;
    const send = (id: number) => (data: Buffer) => stream.writable && stream.write(framed ? frame(id, data) : data);
    const stdout = gathers ? gathering(send(STDOUT)) : { write: send(STDOUT), flush() {} };
    child.stdout.on('data', stdout.write);
    child.stderr.on('data', send(STDERR));
    child.stdin.on('error', () => {});
    child.on('close', (status) => {
      stdout.flush();
      if (framed) send(EXIT)(Buffer.from([status ?? 129]));
      stream.end();
    });
    // As adbd does. The shell may trap the signal and tidy up, so its calls are still answered.
    stream.on('close', () => {
      hangUp.abort();
      child.kill('SIGHUP');
      child.stdin.end();
    });
    this.children.add(child.on('close', () => this.children.delete(child)));
    // A program that takes input gets it here, rather than through the shell.
    if (!command.startsWith('cmd package')) stdin.on('data', (data) => onInput(String(data))).pipe(child.stdin);
    this.answerCalls(child.stdio[3] as Duplex, answer, { stdin, hungUp: hangUp.signal });
  }

  /** Ends every shell at once, as a power cut does. */
  kill() {
    for (const child of this.children) {
      child.kill('SIGKILL');
      child.stdio[3]?.destroy();
    }
  }

  private answerCalls(calls: Duplex, answer: string, caller: Caller) {
    let pending = '';
    const respond = async (command: string[]) => {
      const { out, err, status = 0 } = await this.run(command, caller);
      if (calls.destroyed) return;
      if (out) replaceFile(`${answer}.out`, out);
      if (err) replaceFile(`${answer}.err`, err);
      const kinds = `${out ? (typeof out === 'string' ? 'text' : 'bytes') : '-'} ${err ? 'text' : '-'}`;
      calls.write(out || err || status ? `>${status} ${kinds}\n` : '.');
    };
    calls.setEncoding('utf8').on('error', () => {});
    calls.on('data', (data) => {
      let words = (pending + data).split('\0');
      for (let end = Number(words[0]) + 1; words.length > end; end = Number(words[0]) + 1) {
        void respond(words.slice(1, end));
        words = words.slice(end);
      }
      pending = words.join('\0');
    });
  }
}

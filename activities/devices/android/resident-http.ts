import http from 'node:http';
import { Duplex } from 'node:stream';
import { json } from 'node:stream/consumers';
import { type AdbConnection, within } from './adb-connection.js';
import { SERVER_PORT } from './firewall.js';

const REQUEST_TIMEOUT_MS = 15_000;
// The agent calls these on a connection that it keeps.
const TCP_METHODS = { ref() {}, unref() {}, setKeepAlive() {}, setTimeout() {} };

export interface Reply {
  status: number;
  sessionId?: string;
  value: unknown;
}

/** Keeps one connection to the server's port, through adb. No port is opened on this host. */
class AdbAgent extends http.Agent {
  constructor(private readonly adb: AdbConnection) {
    super({ keepAlive: true });
  }

  override createConnection(_options: unknown, done?: (error: Error | null, stream: Duplex) => void): undefined {
    this.adb.open(`tcp:${SERVER_PORT}`).then(
      (socket) => {
        const pair = socket as unknown as Parameters<typeof Duplex.fromWeb>[0];
        const stream = Duplex.fromWeb(pair, { allowHalfOpen: false });
        stream.on('error', () => {}).once('close', () => socket.close());
        void socket.closed.then(() => setImmediate(() => stream.destroy()));
        done?.(null, Object.assign(stream, TCP_METHODS));
      },
      (error) => done?.(error, undefined as never),
    );
  }
}

/** JSON over HTTP to the resident server. */
export class ResidentHttp {
  private readonly agent: AdbAgent;

  constructor(adb: AdbConnection) {
    this.agent = new AdbAgent(adb);
  }

  /** A GET, or with a body a POST. */
  async call(path: string, body?: object): Promise<Reply> {
    const headers = { 'content-type': 'application/json; charset=utf-8' };
    const request = http.request({ agent: this.agent, method: body ? 'POST' : 'GET', path, headers });
    const reply = new Promise<http.IncomingMessage>((resolve, reject) => {
      request
        .on('response', resolve)
        .on('error', reject)
        .end(body && JSON.stringify(body));
    }).then(async (response) => {
      // JSON.parse would quote the screen in its error.
      const answer = await json(response).catch(() => Promise.reject(new Error('its answer was cut short')));
      return { ...(answer as Omit<Reply, 'status'>), status: response.statusCode ?? 500 };
    });
    return within(REQUEST_TIMEOUT_MS, reply).catch((error) => {
      request.destroy();
      throw error;
    });
  }

  close(): void {
    this.agent.destroy();
  }
}

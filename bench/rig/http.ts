import { Agent, request } from 'node:http';
import { API_PREFIX, type OutputOf, ROUTES, type RouteName } from '../../core/api/routes.js';

const ANSWER_TIMEOUT_MS = 60_000;

export interface Credentials {
  jwt: string;
  token?: string;
}

export interface Answer {
  status: number;
  body: unknown;
}

export const headersOf = ({ jwt, token }: Credentials) => ({
  authorization: `Bearer ${jwt}`,
  'content-type': 'application/json',
  ...(token && { 'x-capability-token': token }),
});

export const pathOf = (route: RouteName, id = '') => API_PREFIX + ROUTES[route].path.replace('{id}', id);

/** Plain HTTP: the least that a client can do, since it shares the machine with what it measures. */
export class Http {
  // Shorter than the API's own, so that a call never meets a connection as the API closes it.
  private readonly agent = new Agent({ keepAlive: true, maxFreeSockets: 1024, timeout: ANSWER_TIMEOUT_MS });
  private readonly address: URL;

  constructor(readonly url: string) {
    this.address = new URL(url);
  }

  send(caller: Credentials, route: RouteName, id?: string, input: object = {}): Promise<Answer> {
    const { method } = ROUTES[route];
    const query = method === 'GET' ? `?${new URLSearchParams(input as Record<string, string>)}` : '';
    const { hostname, port } = this.address;
    const options = { hostname, port, method, path: pathOf(route, id) + query, headers: headersOf(caller) };
    return new Promise<{ status: number; text: string }>((resolve, reject) => {
      const sent = request({ ...options, agent: this.agent }, (response) => {
        let text = '';
        response.setEncoding('utf8').on('data', (chunk) => {
          text += chunk;
        });
        response.on('error', reject).on('end', () => resolve({ status: response.statusCode as number, text }));
      });
      sent.on('error', reject).on('timeout', () => sent.destroy(new Error(`No answer to ${route}`)));
      sent.end(method === 'GET' ? undefined : JSON.stringify(input));
    }).then(({ status, text }) => ({ status, body: JSON.parse(text) }));
  }

  /** Throws unless the call succeeds. */
  async call<Name extends RouteName>(caller: Credentials, route: Name, id?: string, input?: object) {
    const { status, body } = await this.send(caller, route, id, input);
    if (status !== ROUTES[route].status) throw new Error(`${route} answered ${status}: ${JSON.stringify(body)}`);
    return body as OutputOf<Name>;
  }

  close(): void {
    this.agent.destroy();
  }
}

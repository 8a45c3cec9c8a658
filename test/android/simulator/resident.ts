import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import type { Duplex } from 'node:stream';
import { json } from 'node:stream/consumers';
import { nodesOf } from '../../support/phone-user.js';
import type { PhoneState } from './state.js';
import { sourceXml } from './xml.js';

type Answer = [status: number, value: unknown];

const FOCUSED = /^\(\/\/\*\[@focused="true" and @package="(.*)"\]\)\[last\(\)\](\[@showing-hint="true"\])?$/;

const failure = (status: number, error: string, message: string): Answer => [
  status,
  { error, message, stacktrace: message },
];

/** The routes of Appium's server that the driver uses, with their habits. */
export class Resident {
  /** `orphaned` is a server whose `am instrument` has died: it answers, with errors or, if `blind`, an empty tree. */
  status: 'stopped' | 'running' | 'orphaned' | 'blind' = 'stopped';
  starts = 0;
  refusesText = false;
  private session?: { id: string; settings: Record<string, unknown>; elements: Map<string, string | undefined> };
  private onStop?: () => void;
  private readonly streams = new Set<Duplex>();
  private readonly http = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const body = request.method === 'POST' ? await json(request) : undefined;
    const path = request.url as string;
    const [status, value] = this.answer(path, body);
    this.onRequest(path);
    response.writeHead(status).end(JSON.stringify({ sessionId: this.session?.id ?? null, value }));
  });

  constructor(
    private readonly phone: PhoneState,
    private readonly onRequest: (path: string) => void,
  ) {}

  serve(stream: Duplex) {
    this.streams.add(stream.on('close', () => this.streams.delete(stream)));
    this.http.emit('connection', stream);
  }

  /** Returns when the server stops, as `am instrument -w` does. */
  instrument(hungUp: AbortSignal): Promise<void> {
    this.stop();
    this.status = 'running';
    const start = ++this.starts;
    hungUp.addEventListener('abort', () => {
      if (this.starts === start && this.status === 'running') this.status = 'orphaned';
    });
    return new Promise((resolve) => {
      this.onStop = resolve;
    });
  }

  stop() {
    this.status = 'stopped';
    this.session = undefined;
    for (const stream of this.streams) stream.destroy();
    this.onStop?.();
  }

  /** As any other client could. */
  newSession() {
    this.session = { id: randomUUID(), settings: {}, elements: new Map() };
  }

  private answer(path: string, body: any): Answer {
    if (path === '/status') return [200, { ready: true }];
    if (path === '/sessions') return [200, this.session ? [{ id: this.session.id }] : []];
    if (path === '/session') {
      if (!body.capabilities) return failure(400, 'invalid argument', 'capabilities are mandatory');
      this.newSession();
      return [200, body];
    }
    const [, id, route = ''] = path.match(/^\/session\/([^/]+)(.*)/) ?? [];
    const { session } = this;
    if (!session || session.id !== id) return failure(404, 'invalid session id', 'The session is not known');
    if (route === '/appium/settings') return [200, Object.assign(session.settings, body.settings) && null];
    if (this.status === 'orphaned') return failure(500, 'unknown error', 'UiAutomation not connected');
    if (this.status === 'blind') return [200, '<hierarchy width="1080" height="2400"></hierarchy>'];
    if (route === '/source') return [200, this.phone.renamed(sourceXml(this.phone, session.settings))];

    const focused = nodesOf(this.phone.screen).findLast((node) => node.focused);
    const contents = focused?.filled ? '••••••' : (focused?.text ?? '');
    const hint = focused?.hint ?? '';
    if (route === '/element') {
      const [, app, wantsHint] = body.selector.match(FOCUSED) ?? [];
      if (!focused || this.phone.renamed(focused.package) !== app || (wantsHint && (contents || !hint)))
        return failure(404, 'no such element', 'Not found');
      const element = randomUUID();
      session.elements.set(element, focused.resourceId);
      return [200, { ELEMENT: element }];
    }
    const element = route.match(/^\/element\/(.+)\/(value|text)$/)?.[1];
    if (!element) return failure(404, 'unknown command', route);
    if (!focused || session.elements.get(element) !== focused.resourceId) {
      return failure(404, 'stale element reference', 'Gone');
    }
    if (route.endsWith('/text')) return [200, contents || hint];
    // To append it clears the field, and if a hint then shows, takes what was there for that hint.
    return this.setText(body, hint ? '' : contents);
  }

  private setText({ text, replace }: { text: string; replace: boolean }, shown: string): Answer {
    if (this.phone.properties.get('log.tag.appium') !== 'S')
      this.phone.write('appium', `Sending text to element: ${text}`);
    if (this.refusesText) return failure(400, 'invalid element state', `Cannot set the element to '${text}'`);
    const whole = replace ? text : shown + text;
    const submit = text.endsWith('\\n');
    this.phone.apply({ type: 'type', at: { x: 0, y: 0 }, focused: true, text: whole, replace: true, submit });
    return [200, null];
  }
}

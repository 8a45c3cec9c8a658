import { messageOf } from '../../../core/errors.js';
import type { Fence } from '../phone.js';
import { type AdbConnection, connectionLost, deviceError, offline, requireLive } from './adb-connection.js';
import { SERVER_PACKAGE, TEST_PACKAGE } from './fabric-packages.js';
import { type Reply, ResidentHttp } from './resident-http.js';
import { PAUSE, type Reading, type TreeSource } from './screen-reader.js';
import { sh } from './script.js';
import { WINDOW_DUMP } from './window-dump.js';

export const STOP_SERVER = sh`am force-stop ${SERVER_PACKAGE}`;

const START_TIMEOUT_MS = 30_000;
const SETTLE_READS = 8;
const BLIND_READS_BEFORE_RESTART = 2;
const RUNNER = `${TEST_PACKAGE}/androidx.test.runner.AndroidJUnitRunner`;
const SETTINGS = {
  enableMultiWindows: true,
  // It would put every app's toasts and notifications into the source.
  enableNotificationListener: false,
  waitForIdleTimeout: 0,
  waitForSelectorTimeout: 0,
  snapshotMaxDepth: 200,
  shutdownOnPowerDisconnect: false,
};
// The server logs typed text, in debug lines and in its errors, unless its tag is silenced.
const PREPARE = sh`setprop log.tag.appium S; dumpsys deviceidle whitelist ${`+${SERVER_PACKAGE}`}`;

/** Only the code: the server's message may hold typed text. */
const errorCodeOf = ({ value, status }: Reply) => (value as { error?: string } | null)?.error ?? `status ${status}`;

/** Appium's server on the phone. Any worker may find it running, share its session, or start it again. */
export class ResidentServer implements TreeSource {
  /** Set once a start has found the installed files gone or changed. */
  wasReplaced = false;
  private readonly http: ResidentHttp;
  private sessionId?: string;
  private blindReads = 0;
  private starting?: Promise<void>;
  /** Set while the server lives on this process's connection. */
  private instrumentation?: object;

  /** `beforeStart` throws if the server must not be started. */
  constructor(
    private readonly adb: AdbConnection,
    private readonly beforeStart: () => Promise<void>,
  ) {
    this.http = new ResidentHttp(adb);
  }

  async isRunning(): Promise<boolean> {
    return (await this.http.call('/status').catch(() => undefined))?.status === 200;
  }

  start(): Promise<void> {
    this.starting ??= this.instrument().finally(() => {
      this.starting = undefined;
    });
    return this.starting;
  }

  /** A server outlives the worker that started it, but loses its hold on the screen: it then fails, or sees nothing. */
  async readTree(settled: boolean): Promise<Reading> {
    if (this.blindReads >= BLIND_READS_BEFORE_RESTART) await this.start();
    const reading = await this.readUntilStill(settled);
    this.blindReads = 'xml' in reading && reading.xml.includes(' package=') ? 0 : this.blindReads + 1;
    return reading;
  }

  /** The focused field of this app, and of no other. */
  async focusedField(app: string): Promise<{ element: string; text: string }> {
    const ask = (path: string, body?: object) =>
      this.inSession(path, body).catch((error) => {
        throw deviceError(`The automation server did not answer (${messageOf(error)}). Nothing was typed: try again.`);
      });
    const find = async (selector: string) =>
      ((await ask('/element', { strategy: 'xpath', selector })).value as { ELEMENT?: string } | null)?.ELEMENT;
    // A WebView is focused along with the field inside it.
    const focused = `(//*[@focused="true" and @package="${app}"])[last()]`;
    // An empty field gives its hint as its text.
    const empty = await find(`${focused}[@showing-hint="true"]`);
    if (empty) return { element: empty, text: '' };
    const element = await find(focused);
    const shown = element ? await ask(`/element/${element}/text`) : undefined;
    if (element && shown?.status === 200) return { element, text: String(shown.value ?? '') };
    throw deviceError('No field has the focus, so nothing was typed. Look, and name the field.');
  }

  /** Always the whole text: asked to append, the server drops what was there if the field has a hint. */
  async setText(element: string, text: string, fence: Fence): Promise<void> {
    requireLive(fence);
    const typed = await this.http
      .call(`/session/${this.sessionId}/element/${element}/value`, { text, replace: true })
      .catch((error) => Promise.reject(connectionLost(error)));
    if (typed.status !== 200) throw deviceError(`The field did not take the text (${errorCodeOf(typed)}). Look again.`);
  }

  /** A server whose instrumentation has gone can read nothing, so it is not left listening. */
  async close(): Promise<void> {
    this.http.close();
    if (this.instrumentation) await this.adb.ask([STOP_SERVER], 2000).catch(() => {});
  }

  private async readUntilStill(settled: boolean): Promise<Reading> {
    let xml = await this.source();
    for (let read = 1; ; read++) {
      const [, { text: windows }] = await this.adb.ask([settled ? PAUSE : sh`:`, WINDOW_DUMP]);
      if (typeof xml !== 'string') return { ...xml, windows };
      if (!settled || read === SETTLE_READS) return { xml, windows };
      const previous = xml;
      xml = await this.source();
      if (xml === previous) return { xml, windows };
    }
  }

  private async source(): Promise<string | { fault: string }> {
    const ask = () => this.inSession('/source').catch(() => undefined);
    let reply = await ask();
    if (!reply) {
      await this.start();
      reply = await ask();
    }
    if (!reply) throw offline('its automation server does not answer');
    return reply.status === 200
      ? String(reply.value)
      : { fault: `the automation server failed (${errorCodeOf(reply)})` };
  }

  /** For calls that change nothing, since they are sent again if another worker has replaced the session. */
  private async inSession(path: string, body?: object): Promise<Reply> {
    if (this.sessionId) {
      const reply = await this.http.call(`/session/${this.sessionId}${path}`, body);
      if (errorCodeOf(reply) !== 'invalid session id') return reply;
    }
    await this.join();
    return this.http.call(`/session/${this.sessionId}${path}`, body);
  }

  private async join(): Promise<void> {
    const [open] = (await this.http.call('/sessions')).value as { id: string }[];
    const capabilities = { firstMatch: [{}], alwaysMatch: {} };
    const id = open?.id ?? (await this.http.call('/session', { capabilities })).sessionId;
    const applied = await this.http.call(`/session/${id}/appium/settings`, { settings: SETTINGS });
    if (applied.status !== 200) throw new Error(errorCodeOf(applied));
    this.sessionId = id;
  }

  private async instrument(): Promise<void> {
    await this.beforeStart();
    await this.adb.ask([STOP_SERVER, PREPARE]);
    this.http.close();
    this.sessionId = undefined;
    this.blindReads = 0;
    const running = await this.adb.spawn(
      sh`am instrument -w --no-hidden-api-checks -e disableAnalytics true ${RUNNER}`,
    );
    this.instrumentation = running;
    let hasFailed = false;
    void running.output
      .catch(() => '')
      .then((printed) => {
        // If it was only stopped, another worker is starting its own, and that one will do.
        hasFailed = printed.includes('INSTRUMENTATION_FAILED');
        if (this.instrumentation === running) this.instrumentation = undefined;
      });
    const giveUpAt = performance.now() + START_TIMEOUT_MS;
    while (!(await this.isRunning())) {
      if (hasFailed || performance.now() > giveUpAt) {
        running.stop();
        throw deviceError("The phone's automation server did not start. Try again shortly.");
      }
      // Ends the wait if the phone has gone.
      await this.adb.ask([PAUSE]);
    }
  }
}

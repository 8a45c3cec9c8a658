import type { Logger } from 'pino';
import { messageOf } from '../../../core/errors.js';
import type { Foreground, Screen } from '../../../core/screen/model.js';
import type { Activity, ActivityQuery, AndroidEnrolment, Fence, Health, Input, InstalledApp, Phone } from '../phone.js';
import type { AdbServer } from './adb-server.js';
import { Cleaning } from './cleaning.js';
import { clearClipboard } from './clipboard.js';
import { CRASH_LOG, lastCrashIn } from './crash-log.js';
import { DumpSource } from './dump-source.js';
import { keepClosed } from './firewall.js';
import { Hands } from './hands.js';
import { fieldAt, hasKeysFor, pressHome } from './keystrokes.js';
import { deviceError, Link, offline, requireLive } from './link.js';
import { Notes } from './notes.js';
import {
  activitiesIn,
  agentPackage,
  HOME_QUERY,
  LAUNCHABLE_QUERY,
  launchablePackagesIn,
  resolveActivity,
} from './packages.js';
import { sh } from './script.js';
import { suspendAllBut, undoSuspension } from './suspension.js';
import { chooseTransport, type Transport, type TransportChoice } from './transport.js';
import { Viewer } from './viewer.js';

const OLDEST_API = 28;
const PROBE_TIMEOUT_MS = 8000;
const ANOTHER_PHONE = 'This is not the phone that was enrolled, or it has been reset. Remove it and add it again.';
const FACTS = [
  sh`getprop sys.boot_completed`,
  sh`getprop ro.build.version.sdk`,
  HOME_QUERY,
  sh`settings get secure android_id`,
] as const;

export type AndroidOptions = Omit<AndroidEnrolment, 'transport'> & { transport: TransportChoice };

interface Connection extends Transport {
  apiLevel: number;
}

/** One phone behind adb. Only connections live here; whatever a session needs is on the phone or in its notes. */
export class AndroidPhone implements Phone {
  readonly enforcesFence = false;
  private readonly link: Link;
  private readonly viewer: Viewer;
  private readonly notes: Notes;
  private home: Activity = { package: '', name: '' };
  private connection?: Promise<Connection>;

  constructor(
    private readonly adb: AdbServer,
    private readonly options: AndroidOptions,
    private readonly log: Logger,
  ) {
    this.link = new Link(adb.client, options.serial);
    this.viewer = new Viewer(this.link, () => this.home);
    this.notes = new Notes(options.notes);
  }

  async probe(): Promise<Health> {
    try {
      const obstacle = await this.adb.attach(this.options.serial);
      if (obstacle) {
        await this.disconnect();
        return { online: false, reason: obstacle };
      }
      if (this.connection) await this.recheck(await this.connection);
      this.connection ??= this.connect((apkPath) => this.adb.install(this.options.serial, apkPath));
      const { name, reason } = await this.connection;
      return { online: true, transport: name, transportReason: reason };
    } catch (error) {
      if (messageOf(error) === ANOTHER_PHONE) {
        await this.disconnect();
        // Every use of it is refused. Only a phone that is online can be released, and so quarantined or removed.
        return { online: true, transportReason: ANOTHER_PHONE };
      }
      // The connections stay: a phone that is too busy to answer a probe may be in the middle of a step.
      return { online: false, reason: messageOf(error) };
    }
  }

  async beginLease(allowedApps: readonly string[] | 'any', fence: Fence): Promise<Foreground> {
    requireLive(fence);
    await this.recognise();
    await this.foreground();
    await undoSuspension(this.link, this.notes);
    const [clock] = await this.link.ask([sh`echo $EPOCHREALTIME`]);
    await this.notes.update({ leasedAt: Number(clock.text), crashReportedAt: {} });
    const foreground = await this.goHome();
    if (allowedApps === 'any') return foreground;
    // Any field's own menu can paste what another app copied.
    if ((await clearClipboard(this.link, (await this.connected()).apiLevel)) === 'full') {
      throw deviceError("The phone's clipboard could not be cleared.");
    }
    if (this.options.wipe) await suspendAllBut(this.link, this.notes, [...allowedApps, this.home.package]);
    return foreground;
  }

  async endLease({ wipe }: { wipe: boolean }, fence: Fence): Promise<void> {
    if (wipe && !this.options.wipe) throw deviceError('This phone was not enrolled for wiping.');
    requireLive(fence);
    const apiLevel = await this.recognise();
    await undoSuspension(this.link, this.notes);
    if (!wipe) return;
    // A locked phone says that its clipboard is empty, and a lock that a lease set must not pass on.
    await this.foreground();
    await new Cleaning(this.link, this.notes, { apiLevel, launcher: this.home.package }, fence).run();
    await this.goHome();
  }

  async read({ settled = false } = {}): Promise<Screen> {
    const { server } = await this.connected();
    return this.viewer.read(server ?? new DumpSource(this.link), settled).catch((error) => {
      // Another worker may have started the resident server, which gets dumps killed. Choosing again settles that.
      if (!server) this.connection = undefined;
      throw error;
    });
  }

  async foreground(): Promise<Foreground> {
    await this.connected();
    return this.viewer.foreground();
  }

  screenshot(): Promise<Buffer> {
    return this.viewer.screenshot();
  }

  async apps(): Promise<InstalledApp[]> {
    const [launchable] = await this.link.ask([LAUNCHABLE_QUERY]);
    return launchablePackagesIn(launchable.text).map((name) => ({ package: name }));
  }

  resolve(query: ActivityQuery): Promise<Activity | null> {
    return resolveActivity(this.link, query);
  }

  async canType(text: string): Promise<boolean> {
    const { server, apiLevel } = await this.connected();
    return server !== undefined || hasKeysFor(text, apiLevel);
  }

  async perform(input: Input, fence: Fence): Promise<Foreground> {
    const hands = new Hands(this.link, this.viewer, await this.connected(), fence);
    if (input.type !== 'type') return hands.perform(input);
    return hands.perform(input, fieldAt(this.viewer.last?.screen ?? (await this.read()), input.at));
  }

  async takeCrash(app: string, fence: Fence): Promise<string | null> {
    const [[log], { leasedAt = 0, crashReportedAt }] = await Promise.all([
      this.link.ask([CRASH_LOG]),
      this.notes.read(),
    ]);
    const reportedAt = Object.hasOwn(crashReportedAt, app) ? crashReportedAt[app] : undefined;
    const crash = lastCrashIn(log.text, app, reportedAt ?? leasedAt);
    const { role, about } = await this.foreground();
    const hasDialog = role === 'crash_dialog' && about === app;
    // Stopping the app closes its dialog, whatever buttons that has and in whatever language.
    if (hasDialog) await this.perform({ type: 'stop', package: agentPackage(app) }, fence);
    if (crash) await this.notes.update({ crashReportedAt: { ...crashReportedAt, [app]: crash.atSeconds } });
    return crash?.text ?? (hasDialog ? `${app} crashed or stopped responding, and left no log.` : null);
  }

  close(): Promise<void> {
    return this.disconnect();
  }

  /** Safe to repeat, so a lost link here is only `device_offline`. */
  private async goHome(): Promise<Foreground> {
    await this.link.ask([sh`cmd statusbar collapse; ${pressHome(this.viewer.last?.foreground)}; sleep 0.3`]);
    return this.viewer.foreground();
  }

  /** A step may arrive before this worker's first probe. Only a probe installs, since that spawns adb. */
  private connected(): Promise<Connection> {
    this.connection ??= this.connect(() => Promise.reject(offline('its automation server is not installed yet')));
    return this.connection;
  }

  private async connect(install: (apkPath: string) => Promise<void>): Promise<Connection> {
    try {
      const { apiLevel } = await this.readFacts();
      const transport = await chooseTransport(this.link, this.options.transport, install);
      this.log.info(
        { serial: this.options.serial, transport: transport.name, reason: transport.reason },
        'phone connected',
      );
      return { ...transport, apiLevel };
    } catch (error) {
      this.connection = undefined;
      throw error;
    }
  }

  private async recheck({ isFirewalled }: Connection): Promise<void> {
    await this.readFacts();
    if (isFirewalled && !(await keepClosed(this.link))) await this.disconnect();
  }

  /** Ties the enrolment to this phone, if it is not tied yet, and gives its API level. */
  private async recognise(): Promise<number> {
    const { apiLevel, androidId } = await this.readFacts();
    await this.notes.update({ androidId });
    return apiLevel;
  }

  private async readFacts(): Promise<{ apiLevel: number; androidId: string }> {
    const [booted, sdk, home, id] = await this.link.ask(FACTS, PROBE_TIMEOUT_MS);
    const [launcher] = activitiesIn(home.text);
    if (booted.text.trim() !== '1' || !launcher || launcher.name.endsWith('.FallbackHome')) {
      throw offline('it is still starting, or has not been unlocked since it started');
    }
    const apiLevel = Number(sdk.text);
    if (!(apiLevel >= OLDEST_API)) throw offline('the fabric needs Android 9 or later');
    const androidId = id.text.match(/^\w+$/m)?.[0];
    if (id.status !== 0 || !androidId) throw offline('it did not say which phone it is');
    // `emulator-5554` is whichever emulator started first, and an address can pass to someone's own phone.
    if (androidId !== ((await this.notes.read()).androidId ?? androidId)) {
      throw deviceError(ANOTHER_PHONE);
    }
    this.home = launcher;
    return { apiLevel, androidId };
  }

  private async disconnect(): Promise<void> {
    const connection = this.connection;
    this.connection = undefined;
    await (await connection?.catch(() => undefined))?.server?.close();
    this.link.close();
  }
}

import type { Logger } from 'pino';
import type { LogLine } from '../../../core/app-log.js';
import type { Foreground, Screen } from '../../../core/screen/model.js';
import type {
  Activity,
  ActivityQuery,
  AndroidEnrolment,
  Fence,
  Health,
  Input,
  InstalledApp,
  PerformOptions,
  PhoneDriver,
} from '../phone.js';
import { deviceError, requireLive } from './adb-connection.js';
import type { AdbServer } from './adb-server.js';
import { readAppLog } from './app-log.js';
import { Cleaning } from './cleaning.js';
import { clearClipboard } from './clipboard.js';
import type { ConnectedPhone } from './connected-phone.js';
import { Connector } from './connector.js';
import { CRASH_LOG, lastCrashIn } from './crash-log.js';
import { type DeviceReport, reportOn } from './device-report.js';
import { DriverState } from './driver-state.js';
import { DumpSource } from './dump-source.js';
import { FABRIC_PACKAGES } from './fabric-packages.js';
import { restoreKeyboard } from './helper-keyboard.js';
import { InputSender } from './input-sender.js';
import { fieldAt, hasKeysFor, pressHome } from './keystrokes.js';
import { applyLeaseSettings, undoLeaseSettings } from './lease-settings.js';
import { agentPackage, launchablePackagesIn, queryActivities, resolveActivity } from './packages.js';
import { undoRotation } from './rotation.js';
import { ScreenReader } from './screen-reader.js';
import { sh } from './script.js';
import { suspendAllBut, undoSuspension } from './suspension.js';
import { canChangeSystem, rememberSystem } from './system-state.js';
import type { TransportChoice } from './transport.js';

export type AndroidOptions = Omit<AndroidEnrolment, 'transport'> & { transport: TransportChoice };

/** No log that the driver gives reaches back before this moment. */
async function startLogsAfresh({ adb, state }: ConnectedPhone): Promise<void> {
  const [clock] = await adb.ask([sh`echo $EPOCHREALTIME`]);
  await state.update({ leasedAt: Number(clock.text), crashReportedAt: {} });
}

/** Any field's own menu can paste what another app copied. */
async function emptyClipboard(phone: ConnectedPhone): Promise<void> {
  if ((await clearClipboard(phone)) === 'full') throw deviceError("The phone's clipboard could not be cleared.");
}

/** One phone behind adb. Only connections live here; whatever a session needs is on the phone or in its stored state. */
export class AndroidPhone implements PhoneDriver {
  readonly enforcesFence = false;
  private readonly connector: Connector;
  private readonly reader: ScreenReader;

  constructor(
    server: AdbServer,
    private readonly options: AndroidOptions,
    log: Logger,
  ) {
    // A phone that is on its way out gets nothing installed.
    const enrolment = { serial: options.serial, transport: options.unenrolled ? 'existing' : options.transport };
    this.connector = new Connector(server, enrolment, new DriverState(options.state), log);
    this.reader = new ScreenReader(this.connector.adb, () => this.connector.latest?.home ?? { package: '', name: '' });
  }

  async probe(): Promise<Health> {
    const health = await this.connector.probe();
    const { fallbackReason } = this.reader;
    if (!health.online || health.transport !== 'helper' || !fallbackReason) return health;
    return { online: true, transport: 'shell', transportReason: `on the last read, ${fallbackReason}` };
  }

  async beginLease(allowedApps: readonly string[] | 'any', fence: Fence): Promise<Foreground> {
    const phone = await this.takeOver(fence);
    await this.foreground();
    await startLogsAfresh(phone);
    if (this.options.wipe && canChangeSystem(allowedApps)) await rememberSystem(phone);
    if (this.options.transport !== 'existing') await applyLeaseSettings(phone);
    const foreground = await this.goHome(phone);
    if (allowedApps === 'any') return foreground;
    await emptyClipboard(phone);
    if (this.options.wipe) await suspendAllBut(phone, allowedApps);
    return foreground;
  }

  async endLease({ wipe }: { wipe: boolean }, fence: Fence): Promise<void> {
    if (wipe && !this.options.wipe) throw deviceError('This phone was not enrolled for wiping.');
    const phone = await this.takeOver(fence);
    if (this.options.unenrolled) await phone.adb.ask(FABRIC_PACKAGES.map((name) => sh`pm uninstall ${name}`));
    if (!wipe) return;
    // A locked phone says that its clipboard is empty, and a lock that a lease set must not pass on.
    await this.foreground();
    await new Cleaning(phone, fence).run();
    await this.goHome(phone);
  }

  async read({ settled = false } = {}): Promise<Screen> {
    const { phone, transport } = await this.connector.connected();
    if (transport.server) return this.reader.read(transport.server, settled);
    const dump = new DumpSource(phone.adb);
    const helper = transport.helpers?.snapshot;
    return (helper ? this.reader.read(helper, settled, dump) : this.reader.read(dump, settled)).catch((error) => {
      // Another worker may have started the resident server, which keeps other readers out. Choosing again settles that.
      this.connector.forgetTransport();
      throw error;
    });
  }

  async foreground(): Promise<Foreground> {
    await this.connector.connected();
    return this.reader.foreground();
  }

  screenshot(): Promise<Buffer> {
    return this.reader.screenshot();
  }

  async apps(): Promise<InstalledApp[]> {
    const { phone } = await this.connector.connected();
    const [launchable] = await phone.adb.ask([queryActivities(phone)]);
    return launchablePackagesIn(launchable.text).map((name) => ({ package: name }));
  }

  async resolve(query: ActivityQuery): Promise<Activity | null> {
    return resolveActivity((await this.connector.connected()).phone, query);
  }

  async canType(text: string): Promise<boolean> {
    const { phone, transport } = await this.connector.connected();
    return transport.name !== 'shell' || hasKeysFor(text, phone.apiLevel);
  }

  async perform(input: Input, fence: Fence, { readFollows = false }: PerformOptions = {}): Promise<Foreground> {
    const { phone, transport } = await this.connector.connected();
    const sender = new InputSender(phone, transport, this.reader, { fence, readFollows });
    if (input.type !== 'type') return sender.perform(input);
    return sender.perform(input, fieldAt(this.reader.last?.screen ?? (await this.read()), input.at));
  }

  async takeCrash(app: string, fence: Fence): Promise<string | null> {
    const { adb, state } = (await this.connector.connected()).phone;
    const [[log], { leasedAt = 0, crashReportedAt }] = await Promise.all([adb.ask([CRASH_LOG]), state.read()]);
    const reportedAt = Object.hasOwn(crashReportedAt, app) ? crashReportedAt[app] : undefined;
    const crash = lastCrashIn(log.text, app, reportedAt ?? leasedAt);
    const { role, about } = await this.foreground();
    const hasDialog = role === 'crash_dialog' && about === app;
    // Stopping the app closes its dialog, whatever buttons that has and in whatever language.
    if (hasDialog) await this.perform({ type: 'stop', package: agentPackage(app) }, fence);
    if (crash) await state.update({ crashReportedAt: { ...crashReportedAt, [app]: crash.atSeconds } });
    return crash?.text ?? (hasDialog ? `${app} crashed or stopped responding, and left no log.` : null);
  }

  async logs(app: string): Promise<LogLine[]> {
    return readAppLog((await this.connector.connected()).phone, app);
  }

  async clearTraces(fence: Fence): Promise<void> {
    requireLive(fence);
    const { phone } = await this.connector.connected();
    // A locked phone says that its clipboard is empty.
    await this.foreground();
    await emptyClipboard(phone);
    await startLogsAfresh(phone);
  }

  close(): Promise<void> {
    return this.connector.disconnect();
  }

  /** For `doctor`, which asks the phone more than a session does. */
  recognise(): Promise<ConnectedPhone> {
    return this.connector.recognise();
  }

  async report(): Promise<DeviceReport> {
    const { phone, transport } = await this.connector.connected();
    return reportOn(phone, transport);
  }

  /** Ties the enrolment to this phone, and undoes what the driver changed for the last lease, on whichever worker. */
  private async takeOver(fence: Fence): Promise<ConnectedPhone> {
    requireLive(fence);
    this.reader.forgetReading();
    const phone = await this.recognise();
    await phone.state.update({ androidId: phone.androidId });
    await restoreKeyboard(phone);
    await undoLeaseSettings(phone);
    await undoRotation(phone);
    await undoSuspension(phone);
    return phone;
  }

  /** Safe to repeat, so a lost connection here is only `device_offline`. */
  private async goHome({ adb }: ConnectedPhone): Promise<Foreground> {
    const before = this.reader.last?.foreground;
    const press = sh`cmd statusbar collapse; ${pressHome(before)}`;
    // On the launcher, Home only closes its drawer or its recent apps, so there is no change of window to wait for.
    await adb.ask([before?.role === 'launcher' ? press : sh`${press}; sleep 0.3`]);
    return this.reader.foreground();
  }
}

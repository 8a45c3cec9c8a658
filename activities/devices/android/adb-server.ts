import { AdbServerClient } from '@yume-chan/adb';
import { AdbServerNodeTcpConnector } from '@yume-chan/adb-server-node-tcp';
import { messageOf } from '../../../core/errors.js';
import { within } from './adb-connection.js';

const LIST_TIMEOUT_MS = 5000;
const CONNECT_TIMEOUT_MS = 10_000;
const NETWORK_SERIAL = /:\d+$/;
const NOT_READY: Record<string, string> = {
  unauthorized: 'unauthorised: accept the USB debugging prompt on the phone',
  authorizing: 'unauthorised: adb is waiting for the phone to accept its key',
  offline: 'offline: adb sees the phone, but it does not answer',
  connecting: 'offline: adb is still connecting to the phone',
  no: 'offline: this user may not open the USB device (check the udev rules)',
};
const STATES = ['device', ...Object.keys(NOT_READY)] as AdbServerClient.ConnectionState[];

async function loadAppiumAdb() {
  const library = await import('appium-adb');
  // Appium's own logger would print every command, outside our structured log.
  (globalThis as unknown as { _global_npmlog: { level: string } })._global_npmlog.level = 'silent';
  return library;
}

/** The adb program: the SDK's if ANDROID_HOME names one, or else the one on PATH. */
export async function findAdb(): Promise<string> {
  const { ADB, getAndroidBinaryPath, getSdkRootFromEnv } = await loadAppiumAdb();
  const inSdk = getSdkRootFromEnv() && (await getAndroidBinaryPath('adb').catch(() => undefined));
  return (
    inSdk ||
    new ADB().getBinaryFromPath('adb').catch(() => {
      throw new Error("adb was not found. Put Android's platform tools on PATH, or set ANDROID_HOME");
    })
  );
}

/** The adb server of this host. What spawns adb goes through appium-adb, and never runs in a step. */
export class AdbServer {
  readonly client: AdbServerClient;
  private starting?: Promise<unknown>;

  constructor(private readonly port: number) {
    this.client = new AdbServerClient(new AdbServerNodeTcpConnector({ host: '127.0.0.1', port }));
  }

  /** Starts the server and connects the phone if need be. Says what stands in the way, or null if nothing does. */
  async attach(serial: string): Promise<string | null> {
    let state = await this.stateOf(serial).catch(() => this.start().then(() => this.stateOf(serial)));
    if (NETWORK_SERIAL.test(serial) && (state === undefined || state === 'offline')) {
      // adb keeps a dropped connection listed, and retries it only every ten seconds.
      if (state) await this.client.wireless.disconnect(serial).catch(() => {});
      const adb = await this.program();
      const answer = await adb.adbExec(['connect', serial], { timeout: CONNECT_TIMEOUT_MS }).catch(() => 'no answer');
      state = await this.stateOf(serial);
      if (!state) return `offline: ${answer}`;
    }
    if (!state) return 'offline: adb does not list this serial';
    return NOT_READY[state] ?? null;
  }

  devices(): Promise<{ serial: string; state: string }[]> {
    return within(LIST_TIMEOUT_MS, this.client.getDevices(STATES));
  }

  async install(serial: string, apkPath: string): Promise<void> {
    const adb = await this.program(serial);
    await adb.install(apkPath, { allowTestPackages: true, noIncremental: true }).catch((error) => {
      throw new Error(messageOf(error).match(/INSTALL_[A-Z_]+/)?.[0] ?? 'adb install failed');
    });
  }

  private async stateOf(serial: string): Promise<string | undefined> {
    return (await this.devices()).find((device) => device.serial === serial)?.state;
  }

  private start(): Promise<unknown> {
    this.starting ??= this.program()
      .then((adb) => adb.adbExec(['start-server']))
      .finally(() => {
        this.starting = undefined;
      });
    return this.starting;
  }

  private async program(udid?: string) {
    const { ADB } = await loadAppiumAdb();
    const executable = { path: await findAdb(), defaultArgs: [] };
    return new ADB({ executable, adbPort: this.port, udid, suppressKillServer: true });
  }
}

import type { Logger } from 'pino';
import { messageOf } from '../../../core/errors.js';
import type { Health } from '../phone.js';
import { AdbConnection, offline } from './adb-connection.js';
import type { AdbServer } from './adb-server.js';
import type { ConnectedPhone } from './connected-phone.js';
import type { DriverState } from './driver-state.js';
import { keepClosed } from './firewall.js';
import { installHelpers } from './helper-apks.js';
import { restoreKeyboard } from './helper-keyboard.js';
import { ANOTHER_PHONE, recognise } from './recognise.js';
import { type AndroidTransport, chooseTransport, type Installer, type TransportChoice } from './transport.js';

export interface Connection {
  phone: ConnectedPhone;
  transport: AndroidTransport;
}

/** Gets one phone connected and its transport set up, and keeps them so. */
export class Connector {
  readonly adb: AdbConnection;
  /** The phone as it was last recognised. */
  latest?: ConnectedPhone;
  private connection?: Promise<Connection>;
  /** A step connected, and went without helpers that only a probe may install. */
  private awaitsInstall = false;
  /** Kept until the phone is plugged in again, since each attempt may put a prompt on its screen. */
  private installRefusal?: string;

  constructor(
    private readonly server: AdbServer,
    private readonly enrolment: { serial: string; transport: TransportChoice },
    private readonly state: DriverState,
    private readonly log: Logger,
  ) {
    this.adb = new AdbConnection(server.client, enrolment.serial);
  }

  async probe(): Promise<Health> {
    try {
      const obstacle = await this.server.attach(this.enrolment.serial);
      if (obstacle) {
        await this.disconnect();
        return { online: false, reason: obstacle };
      }
      if (this.connection) await this.recheck((await this.connection).transport);
      this.connection ??= this.connect({ mayInstall: true });
      const { name, reason } = (await this.connection).transport;
      if (this.latest) await restoreKeyboard(this.latest, { unlessTyping: true });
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

  /** A step may arrive before this worker's first probe. Only a probe installs, since that can take a minute. */
  connected(): Promise<Connection> {
    this.connection ??= this.connect({ mayInstall: false });
    return this.connection;
  }

  async recognise(): Promise<ConnectedPhone> {
    this.latest = await recognise(this.adb, this.state);
    return this.latest;
  }

  /** Makes the next use choose the transport again. */
  forgetTransport(): void {
    this.connection = undefined;
  }

  async disconnect(): Promise<void> {
    const { connection } = this;
    this.connection = undefined;
    this.installRefusal = undefined;
    await (await connection?.catch(() => undefined))?.transport.server?.close();
    this.adb.close();
  }

  private async connect({ mayInstall }: { mayInstall: boolean }): Promise<Connection> {
    const { serial, transport: choice } = this.enrolment;
    try {
      this.awaitsInstall = false;
      const phone = await this.recognise();
      const transport = await chooseTransport(phone, choice, mayInstall ? this.installer(phone) : this.noInstaller());
      this.log.info({ serial, transport: transport.name, reason: transport.reason }, 'phone connected');
      return { phone, transport };
    } catch (error) {
      this.connection = undefined;
      throw error;
    }
  }

  private installer(phone: ConnectedPhone): Installer {
    return {
      server: (apkPath) => this.server.install(this.enrolment.serial, apkPath),
      helpers: async () => {
        const installed = this.installRefusal ?? (await installHelpers(phone));
        if (typeof installed === 'string') this.installRefusal = installed;
        return installed;
      },
    };
  }

  private noInstaller(): Installer {
    return {
      server: () => Promise.reject(offline('its automation server is not installed yet')),
      helpers: async () => {
        this.awaitsInstall = true;
        return 'the helper apps are not installed yet';
      },
    };
  }

  private async recheck({ isFirewalled, helpers, server }: AndroidTransport): Promise<void> {
    await this.recognise();
    if (isFirewalled && !(await keepClosed(this.adb))) await this.disconnect();
    if (server?.wasReplaced) await this.disconnect();
    if (this.awaitsInstall || helpers?.snapshot.wasReplaced) this.forgetTransport();
  }
}

import { SERVER_APK_PATH, TEST_APK_PATH } from 'appium-uiautomator2-server';
import { FabricError, messageOf } from '../../../core/errors.js';
import type { AndroidEnrolment, TransportName } from '../phone.js';
import { type AdbConnection, deviceError } from './adb-connection.js';
import type { ConnectedPhone } from './connected-phone.js';
import { SERVER_PACKAGE, TEST_PACKAGE } from './fabric-packages.js';
import { closePorts, confirmClosed } from './firewall.js';
import { findHelpers, type InstalledHelpers } from './helper-apks.js';
import { ResidentServer, STOP_SERVER } from './resident-server.js';
import { type Script, sh } from './script.js';
import { SnapshotHelper } from './snapshot-helper.js';
import { verifyApk } from './verify-apk.js';

/** `existing` changes nothing on the phone: it uses a resident server that is running, or helpers that are installed. */
export type TransportChoice = AndroidEnrolment['transport'] | 'existing';

/** How a phone's screen is read, and its text typed. */
export interface AndroidTransport {
  name: TransportName;
  reason: string;
  server?: ResidentServer;
  /** The server's ports were closed, and must be kept so. */
  isFirewalled?: boolean;
  helpers?: { snapshot: SnapshotHelper; keyboardIsIntact: Script };
}

export interface Installer {
  server(apkPath: string): Promise<void>;
  /** Returns the reason if they were not installed. */
  helpers(): Promise<InstalledHelpers | string>;
}

const CLOSED = "the server's ports are closed to apps and to the network";

async function isServerIntact(phone: ConnectedPhone): Promise<boolean> {
  return Boolean(
    (await verifyApk(phone, SERVER_PACKAGE, SERVER_APK_PATH)) && (await verifyApk(phone, TEST_PACKAGE, TEST_APK_PATH)),
  );
}

/** Installing over the server stops it, so checking before each start is enough. */
function residentServer(phone: ConnectedPhone, beforeStart: () => Promise<void>): ResidentServer {
  const server: ResidentServer = new ResidentServer(phone.adb, async () => {
    server.wasReplaced = !(await isServerIntact(phone));
    if (server.wasReplaced) throw deviceError('The automation server was removed or replaced. Try again shortly.');
    await beforeStart();
  });
  return server;
}

async function installServer(phone: ConnectedPhone, install: Installer): Promise<void> {
  if (await isServerIntact(phone)) return;
  // Another version may be signed with another key.
  await phone.adb.ask([sh`pm uninstall ${SERVER_PACKAGE}`, sh`pm uninstall ${TEST_PACKAGE}`]);
  await install.server(SERVER_APK_PATH);
  await install.server(TEST_APK_PATH);
}

/** Why the server's ports are open, or null once it runs behind closed ones. */
async function runServer(phone: ConnectedPhone, server: ResidentServer, install: Installer, open: string | null) {
  await installServer(phone, install);
  if (!(await server.isRunning())) await server.start();
  return open ?? (await confirmClosed(phone.adb));
}

function helperTransport(adb: AdbConnection, installed: InstalledHelpers, reason: string): AndroidTransport {
  const snapshot = new SnapshotHelper(adb, installed.snapshotIsIntact);
  return { name: 'helper', reason, helpers: { snapshot, keyboardIsIntact: installed.keyboardIsIntact } };
}

async function withoutServer(
  phone: ConnectedPhone,
  install: Installer | null,
  reason: string,
): Promise<AndroidTransport> {
  // A server left running would bypass the leash, and Android lets only one tool read the screen at a time.
  await phone.adb.ask([STOP_SERVER]);
  if (!install) return { name: 'shell', reason };
  const installed = (await findHelpers(phone)) ?? (await install.helpers());
  if (typeof installed === 'string') return { name: 'shell', reason: `${reason}, and ${installed}` };
  return helperTransport(phone.adb, installed, `${reason}; two helper apps are installed, until it is unenrolled`);
}

/** The resident server behind closed ports, or the reason why it cannot be had. */
async function safeServer(phone: ConnectedPhone, install: Installer): Promise<AndroidTransport | string> {
  const open = await closePorts(phone.adb);
  if (open) return open;
  const server = residentServer(phone, async () => {
    // A restart of the phone empties its firewall.
    const reopened = await closePorts(phone.adb);
    if (reopened) throw deviceError(`The automation server was not started, since ${reopened}. Try again shortly.`);
  });
  try {
    const unconfirmed = await runServer(phone, server, install, null);
    if (!unconfirmed) {
      return { name: 'uiautomator2', reason: `the phone has root, and ${CLOSED}`, server, isFirewalled: true };
    }
    await server.close();
    return `the resident server's ports could not be closed: ${unconfirmed}`;
  } catch (error) {
    await server.close();
    if (error instanceof FabricError && error.code === 'device_offline') throw error;
    return `the resident server would not run: ${messageOf(error)}`;
  }
}

async function existing(phone: ConnectedPhone): Promise<AndroidTransport> {
  const server = new ResidentServer(phone.adb, () => Promise.reject(deviceError('The resident server stopped.')));
  if (await server.isRunning()) return { name: 'uiautomator2', reason: 'its resident server is running', server };
  const installed = await findHelpers(phone);
  if (installed) return helperTransport(phone.adb, installed, 'the helper apps are installed');
  return { name: 'shell', reason: 'neither a resident server nor the helper apps are there' };
}

/** Sets the phone up for the transport that it should use. */
export async function chooseTransport(
  phone: ConnectedPhone,
  choice: TransportChoice,
  install: Installer,
): Promise<AndroidTransport> {
  switch (choice) {
    case 'auto': {
      const resident = await safeServer(phone, install);
      return typeof resident === 'string' ? withoutServer(phone, install, resident) : resident;
    }
    case 'existing':
      return existing(phone);
    case 'shell':
      return withoutServer(phone, null, 'chosen at enrolment');
    case 'helper':
      return withoutServer(phone, install, 'the helpers were chosen at enrolment');
    case 'uiautomator2': {
      const server = residentServer(phone, async () => void (await closePorts(phone.adb)));
      const open = await runServer(phone, server, install, await closePorts(phone.adb));
      const ports = open ? `the server's ports are OPEN to apps and to the network, since ${open}` : CLOSED;
      return { name: 'uiautomator2', reason: `chosen at enrolment; ${ports}`, server, isFirewalled: !open };
    }
  }
}

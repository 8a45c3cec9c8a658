import { SERVER_APK_PATH, TEST_APK_PATH, version } from 'appium-uiautomator2-server';
import { FabricError, messageOf } from '../../../core/errors.js';
import type { AndroidEnrolment } from '../phone.js';
import { closePorts, confirmClosed } from './firewall.js';
import { deviceError, type Link } from './link.js';
import { ResidentServer, SERVER_PACKAGE, STOP_SERVER, TEST_PACKAGE } from './resident-server.js';
import { sh } from './script.js';

/** `existing` changes nothing on the phone: it uses the resident server only if that is running already. */
export type TransportChoice = AndroidEnrolment['transport'] | 'existing';

export interface Transport {
  name: 'shell' | 'uiautomator2';
  reason: string;
  server?: ResidentServer;
  /** The server's ports were closed, and must be kept so. */
  isFirewalled?: boolean;
}

type Install = (apkPath: string) => Promise<void>;

const CLOSED = "the server's ports are closed to apps and to the network";

async function installServer(link: Link, install: Install): Promise<void> {
  const [server, test] = await link.ask([
    sh`dumpsys package ${SERVER_PACKAGE} | grep -F versionName=`,
    sh`pm path ${TEST_PACKAGE}`,
  ]);
  if (server.text.trim() === `versionName=${version}` && test.status === 0) return;
  // Another version may be signed with another key.
  await link.ask([sh`pm uninstall ${SERVER_PACKAGE}`, sh`pm uninstall ${TEST_PACKAGE}`]);
  await install(SERVER_APK_PATH);
  await install(TEST_APK_PATH);
}

/** Why the server's ports are open, or null once it runs behind closed ones. */
async function runServer(link: Link, server: ResidentServer, install: Install, open: string | null) {
  await installServer(link, install);
  if (!(await server.isRunning())) await server.start();
  return open ?? (await confirmClosed(link));
}

async function shellBecause(link: Link, reason: string): Promise<Transport> {
  // A server left running would bypass the leash, and would get `uiautomator dump` killed.
  await link.ask([STOP_SERVER]);
  return { name: 'shell', reason };
}

async function chooseBySafety(link: Link, install: Install): Promise<Transport> {
  const unsafe = (cause: string) => `the resident server's ports could not be closed: ${cause}`;
  const open = await closePorts(link);
  if (open) return shellBecause(link, unsafe(open));
  const server = new ResidentServer(link, async () => {
    // A restart of the phone empties its firewall.
    const reopened = await closePorts(link);
    if (reopened) throw deviceError(`The automation server was not started, since ${reopened}. Try again shortly.`);
  });
  try {
    const unconfirmed = await runServer(link, server, install, null);
    if (!unconfirmed)
      return { name: 'uiautomator2', reason: `the phone has root, and ${CLOSED}`, server, isFirewalled: true };
    await server.close();
    return await shellBecause(link, unsafe(unconfirmed));
  } catch (error) {
    await server.close();
    if (error instanceof FabricError && error.code === 'device_offline') throw error;
    return shellBecause(link, `the resident server would not run: ${messageOf(error)}`);
  }
}

/** Sets the phone up for the transport that it should use. */
export async function chooseTransport(link: Link, choice: TransportChoice, install: Install): Promise<Transport> {
  if (choice === 'auto') return chooseBySafety(link, install);
  if (choice === 'shell') return shellBecause(link, 'chosen at enrolment');
  if (choice === 'existing') {
    const server = new ResidentServer(link, () => Promise.reject(deviceError('The resident server stopped.')));
    if (await server.isRunning()) return { name: 'uiautomator2', reason: 'its resident server is running', server };
    return { name: 'shell', reason: 'no resident server is running' };
  }
  const server = new ResidentServer(link, async () => void (await closePorts(link)));
  const open = await runServer(link, server, install, await closePorts(link));
  const ports = open ? `the server's ports are OPEN to apps and to the network, since ${open}` : CLOSED;
  return { name: 'uiautomator2', reason: `chosen at enrolment; ${ports}`, server, isFirewalled: !open };
}

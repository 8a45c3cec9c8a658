import type { AdbConnection } from './adb-connection.js';
import { FIND_ROOT } from './root.js';
import { allOf, type Script, sh } from './script.js';

export const SERVER_PORT = 6790;
// The server always streams the screen on a second port.
const PORTS = [SERVER_PORT, 7810];
// adbd runs as root (0) or shell (2000). Apps start at 10000.
const SYSTEM_UIDS = '0-2000';
// The last uid for apps, which none is likely to have, in the group that may open sockets.
const AS_APP = '19999,19999,3003';

const TABLES = ['iptables', 'ip6tables'];

const fromNetwork = (port: number) => sh`INPUT ! -i lo -p tcp --dport ${port}`;
const fromApps = (port: number) => sh`OUTPUT -o lo -p tcp --dport ${port} -m owner ! --uid-owner ${SYSTEM_UIDS}`;
const firewall = (table: string, verb: '-C' | '-I', rule: Script) =>
  sh`$root ${table} -w ${verb} ${rule} -j REJECT --reject-with tcp-reset`;

function ensure(table: string, rule: Script): Script {
  const check = firewall(table, '-C', rule);
  return sh`${check} || { ${firewall(table, '-I', rule)} && ${check}; }`;
}

const RULES = allOf(
  TABLES.flatMap((table) => PORTS.flatMap((port) => [ensure(table, fromNetwork(port)), ensure(table, fromApps(port))])),
);

/** Closes the resident server's ports to the network and to apps. Says why it could not, or null if it has. */
export async function closePorts(adb: AdbConnection): Promise<string | null> {
  const [root, rules] = await adb.ask([FIND_ROOT, sh`[[ $root != false ]] && ${RULES}`]);
  if (root.status !== 0) return 'the phone has no root';
  return rules.status === 0 ? null : "the phone's firewall refused the rules";
}

/** Android empties its firewall when its network service restarts, so one rule of each table stands for the rest. */
export async function keepClosed(adb: AdbConnection): Promise<boolean> {
  const [sample] = await adb.ask([
    allOf([FIND_ROOT, ...TABLES.map((it) => firewall(it, '-C', fromApps(SERVER_PORT)))]),
  ]);
  return sample.status === 0 || (await closePorts(adb)) === null;
}

/** With the server listening, tries its ports as an app would. */
export async function confirmClosed(adb: AdbConnection): Promise<string | null> {
  // Not every version links `nc` to toybox.
  const attempts = await adb.ask(PORTS.map((port) => sh`su ${AS_APP} timeout 2 toybox nc -w 1 127.0.0.1 ${port}`));
  const refused = attempts.every(({ status, text }) => status !== 0 && text.includes('Connection refused'));
  return refused ? null : 'a trial connection as an app was not refused';
}

import sharp from 'sharp';
import { drawScreen } from '../../../activities/devices/mock/draw.js';
import { dumpsys, MAIN_DISPLAY_ID } from './dumpsys.js';
import { ime } from './helpers.js';
import { input } from './input-program.js';
import { am, monkey, pm } from './package-programs.js';
import type { Resident } from './resident.js';
import type { Caller, Result } from './shell.js';
import { MOCK_SETTINGS, type PhoneState, plainly } from './state.js';
import { content, settings, wifi, wm } from './system-programs.js';
import { dumpXml } from './xml.js';

export interface Context {
  phone: PhoneState;
  resident: Resident;
  caller: Caller;
  folder: string;
  uid: number;
}

type Program = (context: Context, args: string[]) => Result | undefined | Promise<Result | undefined>;

const SEVERAL_DISPLAYS =
  '[Warning] Multiple displays were found, but no display id was specified! Defaulting to the first\n';

const uiautomator: Program = ({ phone, resident }, [, path = '']) => {
  phone.reads++;
  const fault = phone.quirks.dumps?.shift();
  // Only one client may hold UiAutomation.
  if (fault === 'killed' || resident.status === 'running') return { err: 'Killed', status: 137 };
  if (fault === 'idle') return { err: 'ERROR: could not get idle state.' };
  const xml = dumpXml(phone);
  if (fault === 'null root' || !xml || !phone.isAwake)
    return { err: 'ERROR: null root node returned by UiTestAutomationBridge.' };
  const noise = 'java.io.FileNotFoundException: theme_compatibility.xml\n\tat java.io.FileInputStream.<init>\n';
  if (path === '/dev/tty') return { out: `${xml}UI hierchary dumped to: ${path}` };
  phone.files.set(path, fault === 'noise' ? `${noise}${xml}UI hierchary dumped to: ${path}` : xml);
  return { out: `UI hierchary dumped to: ${path}`, err: fault && noise };
};

const screencap: Program = async ({ phone }, args) => {
  const { width, height } = phone.quirks.physicalSize ?? phone.size;
  if (!phone.quirks.secondDisplay || args.at(-1) === MAIN_DISPLAY_ID) {
    return { out: await sharp(drawScreen(phone.screen)).resize(width, height, { fit: 'fill' }).png().toBuffer() };
  }
  const other = sharp({ create: { width: 720, height: 480, channels: 3, background: '#ff00ff' } });
  return { out: Buffer.concat([Buffer.from(SEVERAL_DISPLAYS), await other.png().toBuffer()]) };
};

const iptables =
  (family: string): Program =>
  ({ phone, uid }, [, verb, ...rule]) => {
    if (uid !== 0) return { err: 'Permission denied (you must be root)', status: 3 };
    if (phone.quirks.noOwnerMatch && rule.includes('owner'))
      return { err: 'No chain/target/match by that name.', status: 1 };
    const text = [family, ...rule].join(' ');
    if (verb === '-I') phone.firewall.add(text);
    return { status: phone.firewall.has(text) ? 0 : 1 };
  };

/** Opens no socket: it says what the phone's firewall would do to this user's connection. */
const nc: Program = ({ phone, resident, uid }, args) => {
  const blocks = (rule: string) => {
    const [, port, low, high] =
      rule.match(/^4 OUTPUT -o lo .*--dport (\d+) .*! --uid-owner (\d+)-(\d+) -j REJECT/) ?? [];
    return port === args.at(-1) && (uid < Number(low) || uid > Number(high));
  };
  const isRefused = resident.status === 'stopped' || (!phone.quirks.leakyFirewall && [...phone.firewall].some(blocks));
  return isRefused ? { err: 'nc: connect: Connection refused', status: 1 } : {};
};

const service: Program = ({ phone }, [, , method = '', ...parcel]) => {
  const [clear, has] = phone.apiLevel >= 31 ? ['3', '6'] : ['2', '5'];
  const types = parcel.filter((_, index) => index % 2 === 0).join(' ');
  const expected = phone.apiLevel >= 34 ? 's16 s16 i32 i32' : phone.apiLevel >= 29 ? 's16 i32' : 's16';
  if (types !== expected || ![clear, has].includes(method))
    return { out: "Result: Parcel(fffffffe 00000000   '........')" };
  if (method === has) return { out: `Result: Parcel(00000000 0000000${phone.clipboard ? 1 : 0}   '........')` };
  phone.clipboard = '';
  return { out: "Result: Parcel(00000000    '....')" };
};

const logcat: Program = ({ phone }, args) => {
  if (args.includes('-c')) phone.log = [];
  const tags = args.slice(args.indexOf('-s') + 1).map((filter) => filter.split(':')[0]);
  const lines = phone.log
    .filter(({ tag }) => !args.includes('-s') || tags.includes(tag))
    .map(({ atMs, pid, tag, line, uid = 1000, level = 'E' }) => {
      const writer = args.includes('uid') ? `${String(uid).padStart(5)} ` : '';
      return `         ${(atMs / 1000).toFixed(3)} ${writer} ${pid}  ${pid} ${level} ${tag.padEnd(8)}: ${line}`;
    });
  return { out: ['--------- beginning of crash', ...lines].join('\n') };
};

const under = (phone: PhoneState, roots: string[]) =>
  [...phone.files.keys()].filter((path) => roots.some((root) => root.startsWith('/') && path.startsWith(root)));

/** On Android 9 a `*` in `-path` does not match a slash, so the stand-in has no `-path` to be relied on. */
const find: Program = ({ phone }, args) => {
  if (args.includes('-path')) throw new Error('-path');
  const found = under(phone, args);
  if (!args.includes('-delete')) return { out: found.join('\n') };
  for (const path of found) if (!path.includes('/Android/data/')) phone.files.delete(path);
};

/** Files are entries in the phone's state, so `rm` and `find -delete` reach nothing of this machine. */
export const PROGRAMS: Record<string, Program> = {
  am,
  pm,
  find,
  logcat,
  toybox: (context, [name, ...args]) => (name === 'nc' ? nc(context, args) : { status: 127 }),
  screencap,
  service,
  uiautomator,
  iptables: iptables('4'),
  ip6tables: iptables('6'),
  monkey: ({ phone }, args) => monkey(phone, args),
  cmd: (context, [name, ...args]) =>
    name === 'package' ? pm(context, args) : name === 'wifi' ? wifi(context.phone, args) : undefined,
  content,
  appops: ({ phone }, args) => {
    phone.shellMayWriteSms = args.at(-1) === 'allow';
  },
  svc: ({ phone }, [name, state]) => void phone.settings.set(`global/${name}_on`, state === 'enable' ? '1' : '0'),
  dumpsys: ({ phone }, args) => dumpsys(phone, args),
  input: ({ phone }, args) => input(phone, args),
  id: ({ uid }) => ({ out: String(uid) }),
  ime: ({ phone }, args) => ime(phone, args),
  sm: () => ({ out: 'public:253,80 mounted 1A2B-3C4D' }),
  getprop: ({ phone }, [name = '']) => ({ out: phone.properties.get(name) }),
  setprop: ({ phone }, [name = '', value = '']) => void phone.properties.set(name, value),
  settings: ({ phone }, args) => settings(phone, args),
  su: (context, [user = '0', ...command]) =>
    context.phone.root === 'none'
      ? { err: 'su: inaccessible or not found', status: 127 }
      : runProgram({ ...context, uid: Number.parseInt(user, 10) }, command),
  wm: ({ phone }, args) => wm(phone, args),
  sha256sum: ({ phone }, [path]) => {
    const file = [...phone.packages.values()].find((it) => it.path === path);
    return file ? { out: `${file.sha256}  ${path}` } : { err: `sha256sum: ${path}: No such file`, status: 1 };
  },
  cat: ({ phone }, [path = '']) =>
    phone.files.has(path)
      ? { out: phone.files.get(path) }
      : { err: `cat: ${path}: No such file or directory`, status: 1 },
  stop: ({ phone, resident }) => {
    phone.isStopped = true;
    phone.firewall.clear();
    resident.stop();
  },
  // A test says when the start has finished, by setting sys.boot_completed.
  start: ({ phone }) => {
    phone.isStopped = false;
  },
  rm: ({ phone, uid }, args) => {
    if (uid === 0 && phone.isStopped && args.includes('/data/system_de/0/accounts_de.db')) phone.accounts = [];
    for (const path of under(phone, args)) phone.files.delete(path);
  },
  timeout: (context, [, ...command]) =>
    context.phone.quirks.clearing === 'hangs' && command[1] === 'clear'
      ? { status: 124 }
      : runProgram(context, command),
  touch: ({ phone }, [path = '']) => void phone.files.set(path, ''),
  mkdir: () => undefined,
  // The simulated apps react at once, so there is nothing to wait for.
  sleep: () => undefined,
};

export async function runProgram(context: Context, command: string[]): Promise<Result> {
  const { phone } = context;
  const [name = '', ...args] = command;
  const program = PROGRAMS[name];
  if (!program) return { err: `${name}: inaccessible or not found`, status: 127 };
  const { ignored, failing, outputs } = phone.quirks;
  const recorded = outputs?.[command.join(' ')];
  if (recorded) return { out: recorded.text.replace(/\n$/, ''), status: recorded.status };
  const isAmong = (prefixes: string[] = []) => prefixes.some((prefix) => plainly(command).startsWith(prefix));
  if (isAmong(ignored)) return {};
  try {
    if (isAmong(failing)) throw new Error(args.join(' '));
    const ownNames = args.map((word) => word.replaceAll(phone.settingsPackage, MOCK_SETTINGS));
    const result = (await program(context, ownNames)) ?? {};
    return typeof result.out === 'string' ? { ...result, out: phone.renamed(result.out) } : result;
  } catch (error) {
    return { err: `Exception occurred while executing '${name}':\n${error}`, status: 255 };
  }
}

import type { ConnectedPhone } from './connected-phone.js';
import { DumpSource } from './dump-source.js';
import { inventoryQueries } from './inventory.js';
import { HOME } from './packages.js';
import { type Script, sh } from './script.js';
import type { AndroidTransport } from './transport.js';

/** What a phone printed, for a bug report. It names the phone's apps, and holds no screen text, account or user's name. */
export interface DeviceReport {
  format: 1;
  apiLevel: number;
  transport: string;
  /** By command line. */
  outputs: Record<string, { status: number; text: string }>;
  /** The tree of the screen, or why there is none. */
  tree: { xml: string } | { fault: string };
}

const HIDDEN = 'hidden';
const TITLE = /Window\{\S+ u\d+ (.*?)(?: type=\d+ )?\}:\n {4}/s;
const NAME_IN_CODE =
  /^(?:(?:Application (?:Error|Not Responding): |Splash Screen )[\w.]+|[\w.]+\/[\w.$]+|PopupWindow:\w+)$/;
const SYSTEM_WINDOW = /^(STATUS_BAR|NAVIGATION_BAR(_PANEL)?|NOTIFICATION_SHADE|2040|INPUT_METHOD|WALLPAPER)$/;
// Every other attribute of a node may hold text, and keeps only whether it was empty.
const PLAIN_VALUE = /^(?:true|false|\[-?\d+,-?\d+\]\[-?\d+,-?\d+\])?$/;
const TEXT_ATTRIBUTE = /text|desc|hint$|error|title|tooltip|extras/;
const STRUCTURE =
  /^(?:class|package|version|encoding|standalone|rotation|width|height|index|drawing-order|window-(index|type|layer))$/;

/** An app may title a window with what it shows, and the window manager repeats a title in many places. */
function hideTitles(windowList: string): (text: string) => string {
  const titles = windowList
    .split(/^ {2}Window #/m)
    .filter((block) => !SYSTEM_WINDOW.test(block.match(/^ {4}mAttrs=.* ty=(\w+)/m)?.[1] ?? ''))
    .flatMap((block) => block.match(TITLE)?.[1] || [])
    .filter((title) => !NAME_IN_CODE.test(title))
    .map((title) => title.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'))
    .sort((a, b) => b.length - a.length);
  const anyTitle = new RegExp(`(?<![\\w.])(?:${titles.join('|')})(?!\\w)`, 'g');
  return (text) => (titles.length > 0 ? text.replace(anyTitle, HIDDEN) : text);
}

export function hideText(xml: string): string {
  const hierarchy = xml.slice(xml.indexOf('<hierarchy'), xml.lastIndexOf('>') + 1);
  // Android puts a value in single quotes when it holds a double one.
  return hierarchy.replace(/([\w:-]+)=(["'])(.*?)\2/gs, (whole, name: string, _quote, value: string) => {
    if (name === 'resource-id') return /^([\w.]+:id\/\w+)?$/.test(value) ? whole : `${name}="${HIDDEN}"`;
    const mayBeText = TEXT_ATTRIBUTE.test(name) && !name.startsWith('showing');
    const isSafe = STRUCTURE.test(name) || value === '' || (!mayBeText && PLAIN_VALUE.test(value));
    return isSafe ? whole : `${name}="${HIDDEN}"`;
  });
}

const hideUsers = (text: string) => text.replace(/(UserInfo\{\d+:).*(:\w+\})/g, `$1${HIDDEN}$2`);
const linesLike = (wanted: RegExp) => (text: string) =>
  text
    .split('\n')
    .filter((line) => wanted.test(line))
    .join('\n');

const accountLines = linesLike(/^User UserInfo|^ *Accounts: \d+$|^ *Account \{name=.*, type=\S+\}$|^ *ServiceInfo: /);
const hideAccounts = (text: string) =>
  hideUsers(accountLines(text)).replace(/(Account \{name=).*(, type=)/g, `$1${HIDDEN}$2`);

export async function reportOn(phone: ConnectedPhone, transport: AndroidTransport): Promise<DeviceReport> {
  const reading = await (transport.server ?? transport.helpers?.snapshot ?? new DumpSource(phone.adb)).readTree(true);
  const outputs: DeviceReport['outputs'] = {};
  const run = async (script: Script) => {
    const [{ status, text }] = await phone.adb.ask([script]);
    return { command: script.text, status, text };
  };
  const keep = ({ command, status, text }: Awaited<ReturnType<typeof run>>, hide = (it: string) => it) => {
    outputs[command.replaceAll("'", '')] = { status, text: hide(text) };
  };

  const windows = await run(sh`dumpsys window windows`);
  const withoutTitles = hideTitles(windows.text);
  keep(windows, withoutTitles);
  for (const part of ['displays', 'policy']) keep(await run(sh`dumpsys window ${part}`), withoutTitles);
  keep(await run(sh`dumpsys account`), hideAccounts);
  keep(await run(sh`pm list users`), hideUsers);
  keep(
    await run(sh`dumpsys activity recents`),
    linesLike(/RECENT TASKS|\* Recent #|^ *(mActivityComponent|realActivity)=| activityType=/),
  );
  const plain = [
    sh`getprop ro.build.fingerprint`,
    sh`cmd package resolve-activity --brief --user ${phone.user} ${HOME}`,
    sh`sm list-volumes public`,
    ...inventoryQueries(phone),
  ];
  for (const script of plain) keep(await run(script));

  const tree = 'xml' in reading ? { xml: hideText(reading.xml) } : { fault: reading.fault };
  return { format: 1, apiLevel: phone.apiLevel, transport: transport.name, outputs, tree };
}

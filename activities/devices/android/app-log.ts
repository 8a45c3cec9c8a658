import { type LogLine, MAX_LOG_LINES } from '../../../core/app-log.js';
import { deviceError } from './adb-connection.js';
import { type ConnectedPhone, forUser } from './connected-phone.js';
import { agentPackage } from './packages.js';
import { sh } from './script.js';

// Lower ids belong to Android itself. Each user of the phone has a range of its own.
const FIRST_APP_ID = 10_000;
const IDS_A_USER = 100_000;
// The time, the writer's uid, its process and thread, the level, the tag and the message.
const LOG_LINE = /^ *(\d+\.\d+) +(\d+) +\d+ +\d+ ([A-Z]) (.*?) *: (.*)$/s;

/** The kernel tells the log who wrote each line, so an app's uid finds all its processes, dead ones too, and no others. */
async function uidOf(phone: ConnectedPhone, app: string): Promise<string> {
  const [listed] = await phone.adb.ask([sh`pm list packages -U ${forUser(phone)}`]);
  const uids = new Map([...listed.text.matchAll(/^package:(\S+) uid:(\d+)/gm)].map(([, name, uid]) => [name, uid]));
  const uid = uids.get(agentPackage(app));
  if (!uid) throw deviceError(`${app} is not installed, so it has no log.`);
  const isShared = Number(uid) % IDS_A_USER < FIRST_APP_ID || [...uids.values()].filter((it) => it === uid).length > 1;
  if (isShared) throw deviceError(`${app} shares its log with other apps, so its own lines cannot be told apart.`);
  return uid;
}

export async function readAppLog(phone: ConnectedPhone, app: string): Promise<LogLine[]> {
  const [uid, { leasedAt = Infinity }] = await Promise.all([uidOf(phone, app), phone.state.read()]);
  // `logcat --uid` needs Android 12. The filter here only saves sending the rest, and the check below is the one that counts.
  const [log] = await phone.adb.ask([
    sh`logcat -d -b main -b system -b crash -v threadtime -v epoch -v uid | grep -aE ${`^ *[0-9.]+ +${uid} `}`,
  ]);
  return log.text
    .split('\n')
    .slice(-2 * MAX_LOG_LINES)
    .flatMap((line) => {
      const [, at, writer, level = '', tag = '', message = ''] = LOG_LINE.exec(line) ?? [];
      return writer === uid && Number(at) > leasedAt ? [{ atMs: Number(at) * 1000, level, tag, message }] : [];
    });
}

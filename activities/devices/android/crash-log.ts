import { sh } from './script.js';

const MAX_LOG_LENGTH = 8000;
const LOG_LINE = /^\s*(\d+\.\d+)\s+(\d+)\s+\d+ [A-Z] (\w+)\s*: ?(.*)$/gm;
const FIRST_LINE = /^(FATAL EXCEPTION|\*\*\* \*\*\*)/;

export const CRASH_LOG = sh`logcat -d -b crash -b events -v threadtime -v epoch -s AndroidRuntime:E DEBUG:F am_anr:I`;

interface Report {
  tag: string;
  atSeconds: number;
  lines: string[];
}

/** Processes write at the same time, so lines are gathered by the process that wrote them. */
function reportsIn(log: string): Report[] {
  const reports: Report[] = [];
  const open = new Map<string, Report>();
  for (const [, at, pid, tag = '', line = ''] of log.matchAll(LOG_LINE)) {
    const writer = `${pid} ${tag}`;
    if (tag === 'am_anr' || FIRST_LINE.test(line)) {
      const report = { tag, atSeconds: Number(at), lines: [] };
      reports.push(report);
      open.set(writer, report);
    }
    open.get(writer)?.lines.push(line);
  }
  return reports;
}

/** From the place where Android writes it: an exception's message may name any app. */
function appOf({ tag, lines }: Report): string | undefined {
  if (tag === 'am_anr') return lines[0]?.match(/^\[\d+,\d+,([\w.]+)/)?.[1];
  if (tag === 'AndroidRuntime') return lines[1]?.match(/^Process: ([\w.]+)/)?.[1];
  return lines.find((line) => line.startsWith('pid: '))?.match(/>>> ([\w.]+)/)?.[1];
}

/** This app's last crash or hang after the given time, and nothing that any other app logged. */
export function lastCrashIn(
  log: string,
  app: string,
  afterSeconds: number,
): { atSeconds: number; text: string } | null {
  const report = reportsIn(log).findLast((it) => it.atSeconds > afterSeconds && appOf(it) === app);
  if (!report) return null;
  const text = report.lines.join('\n');
  const shown = report.tag === 'am_anr' ? `ANR in ${app}: ${text.slice(0, -1).split(',').slice(4).join(',')}` : text;
  return { atSeconds: report.atSeconds, text: shown.slice(0, MAX_LOG_LENGTH) };
}

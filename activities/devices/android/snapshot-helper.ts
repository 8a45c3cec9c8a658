import { DUMP_LIMITS } from '../../../core/screen/parse.js';
import type { AdbConnection } from './adb-connection.js';
import { SNAPSHOT_HELPER } from './fabric-packages.js';
import type { Reading, TreeSource } from './screen-reader.js';
import { type Script, sh } from './script.js';
import type { Output } from './shell.js';
import { WINDOW_DUMP } from './window-dump.js';

const TIMEOUT_MS = 30_000;
const REPLACED = 96;
// With `sessionPort` the helper would stay resident, on a port that takes commands from any app. It is never given.
const ARGUMENTS = Object.entries({
  // The helper waits for this much quiet, and reads the screen anyway once the longer time is up.
  waitForIdleQuietMs: 100,
  waitForIdleTimeoutMs: 500,
  // Just past the parser's limits, so that a tree which is too large is refused rather than cut.
  maxDepth: DUMP_LIMITS.depth + 1,
  maxNodes: DUMP_LIMITS.nodes + 1,
}).flatMap(([name, value]) => ['-e', name, value]);

/** The helper writes `checked` only on a node that can be checked, and has its own name for `showing-hint`. */
const asPlainDump = (xml: string) =>
  xml
    .replace(/ checked="(?:true|false)"/g, ' checkable="true"$&')
    .replace(/ hint-showing=(?="(?:true|false)")/g, ' showing-hint=');

/** The XML in what `am instrument` printed, or why there is none. The helper's own message may quote the screen. */
export function treeInSnapshot(printed: string): { xml: string } | { fault: string } {
  const result = (name: string) => printed.match(new RegExp(`^INSTRUMENTATION_RESULT: ${name}=([\\w.$]+)`, 'm'))?.[1];
  if (result('ok') !== 'true') return { fault: `the helper failed (${result('errorType') ?? 'it did not finish'})` };
  // Android prints the keys of one status in any order, and ends the status with its code.
  const statuses = printed.split(/^INSTRUMENTATION_STATUS_CODE: .*$/m).slice(0, -1);
  const chunks = statuses.flatMap((status, index) => {
    const value = (name: string) => status.match(new RegExp(`^INSTRUMENTATION_STATUS: ${name}=(\\S*)`, 'm'))?.[1];
    const isInPlace = value('chunkIndex') === `${index}` && value('chunkCount') === `${statuses.length}`;
    return isInPlace ? Buffer.from(value('payloadBase64') ?? '', 'base64') : [];
  });
  if (chunks.length === 0 || chunks.length < statuses.length) return { fault: "part of the helper's answer was lost" };
  return { xml: asPlainDump(Buffer.concat(chunks).toString()) };
}

/** The `helper` transport's reader: one run of agent-device's snapshot helper for each read. It opens no port. */
export class SnapshotHelper implements TreeSource {
  /** Prints every window's tree. It can follow an input in one request, and then starts up while the app reacts. */
  readonly capture: Script;
  /** Set once a run has found the installed file gone or changed. */
  wasReplaced = false;

  constructor(
    private readonly adb: AdbConnection,
    isIntact: Script,
  ) {
    const runner = `${SNAPSHOT_HELPER}/.SnapshotInstrumentation`;
    this.capture = sh`if ${isIntact}; then am instrument -w ${ARGUMENTS} ${runner}; else (exit ${REPLACED}); fi`;
  }

  async readTree(): Promise<Reading> {
    return this.readingOf(...(await this.adb.ask([this.capture, WINDOW_DUMP], TIMEOUT_MS)));
  }

  readingOf(captured: Output, { text: windows }: Output): Reading {
    if (captured.status !== REPLACED) return { ...treeInSnapshot(captured.text), windows };
    this.wasReplaced = true;
    return { fault: 'the helper app was removed or replaced', windows };
  }
}

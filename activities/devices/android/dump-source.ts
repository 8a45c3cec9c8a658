import type { AdbConnection } from './adb-connection.js';
import type { Reading, TreeSource } from './screen-reader.js';
import { sh } from './script.js';
import { WINDOW_DUMP } from './window-dump.js';

const DUMP_TIMEOUT_MS = 30_000;

export const DUMP_FOLDER = '/data/local/tmp/phone-fabric';

// A failed dump exits 0 and leaves any older file in place, so the file is removed before and after.
const DUMP = sh`f=${DUMP_FOLDER}/$$.xml; mkdir -p ${DUMP_FOLDER}; rm -f "$f"; uiautomator dump "$f"`;
const COLLECT = sh`cat "$f"; rm -f "$f"`;

function faultIn(printed: string, status: number): string {
  if (printed.includes('could not get idle state')) return 'it never stopped changing (could not get idle state)';
  if (printed.includes('null root node')) return 'no window had a tree (null root node)';
  if (status > 128) return 'uiautomator was killed, as it is when another automation tool holds the phone';
  return `uiautomator wrote no dump (status ${status})`;
}

/** The `shell` transport's reader. `uiautomator dump` waits for a quiet screen by itself. */
export class DumpSource implements TreeSource {
  constructor(private readonly adb: AdbConnection) {}

  async readTree(): Promise<Reading> {
    const [dump, file, { text: windows }] = await this.adb.ask([DUMP, COLLECT, WINDOW_DUMP], DUMP_TIMEOUT_MS);
    const xml = file.text;
    return xml.includes('</hierarchy>') ? { xml, windows } : { fault: faultIn(dump.text, dump.status), windows };
  }
}

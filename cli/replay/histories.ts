import { type History, historyFromJSON } from '@temporalio/common/proto-utils';
import { messageOf } from '../../core/errors.js';
import { decodeDump as decodeText } from '../../core/screen/decode.js';
import { readUserFile } from '../read-file.js';

const MAX_FILE_BYTES = 400 * 1024 * 1024;
const EXPECTED =
  "Give what `phone-fabric sessions history`, `temporal workflow show -o json` or Temporal's UI exports.";

export type HistoryEvent = NonNullable<History['events']>[number];

const base64 = (text: string) => Buffer.from(text).toString('base64');

/** The UI's "human readable" download holds payloads as plain JSON. This puts them back in base64. */
function encodePayloads(_key: string, value: unknown): unknown {
  const { metadata, data } = (value ?? {}) as { metadata?: Record<string, string>; data?: unknown };
  if (metadata?.encoding !== 'json/plain' && metadata?.encoding !== 'binary/null') return value;
  return {
    metadata: Object.fromEntries(Object.entries(metadata).map(([name, text]) => [name, base64(text)])),
    data: metadata.encoding === 'json/plain' ? base64(JSON.stringify(data ?? null)) : undefined,
  };
}

function eventsOf(run: unknown): HistoryEvent[] {
  const events = Array.isArray(run) ? run : (run as { events?: unknown } | null)?.events;
  if (!Array.isArray(events) || events.length === 0) throw new Error(`It holds no workflow history. ${EXPECTED}`);
  let parsed: HistoryEvent[];
  try {
    parsed = historyFromJSON({ events }).events ?? [];
  } catch (error) {
    throw new Error(`Its events are not in Temporal's format (${messageOf(error).slice(0, 200)}). ${EXPECTED}`);
  }
  const gap = parsed.findIndex((event, index) => Number(event.eventId) !== index + 1);
  if (gap >= 0) throw new Error(`Event ${gap + 1} is missing or out of order.`);
  if (!parsed[0]?.workflowExecutionStartedEventAttributes) throw new Error('Event 1 is not the start of a workflow.');
  return parsed;
}

/** The events of each run in an exported file. */
export function readRuns(file: string): Promise<HistoryEvent[][]> {
  return readUserFile(file, MAX_FILE_BYTES, (bytes) => {
    let json: { runs?: unknown } | null;
    try {
      json = JSON.parse(decodeText(bytes), encodePayloads);
    } catch {
      throw new Error(`It is not JSON, or is cut short. ${EXPECTED}`);
    }
    return (Array.isArray(json?.runs) && json.runs.length > 0 ? json.runs : [json]).map(eventsOf);
  });
}

import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { stringify } from 'csv-stringify';
import type { PhoneFabric, Session } from '../../client/index.js';
import { auditRow, authorityRecord } from '../../core/api/resources.js';
import { connect } from './connect.js';
import { harmless, jsonText } from './output.js';
import { type SessionFilters, sessionsSeenBy, stepsOf } from './sessions.js';
import { MAX_PAGE_SIZE } from './table.js';

const SESSIONS_READ_AT_ONCE = 8;
const STEP_COLUMNS = ['session_id', 'owner', 'agent', 'token_id', 'device_id', ...Object.keys(auditRow.shape)];

interface ExportOptions extends SessionFilters {
  format: 'jsonl' | 'csv';
  session?: string;
  authority?: boolean;
}

/** Resolves with the first page in hand, so that several sessions can be fetched ahead. */
async function rowsOf(fabric: PhoneFabric, { id: session_id, owner, agent, token_id, device_id }: Session) {
  const steps = stepsOf(fabric, session_id);
  const first = await steps.next();
  return (async function* () {
    for (let step = first; !step.done; step = await steps.next())
      yield { session_id, owner, agent, token_id, device_id, ...step.value };
  })();
}

async function steps(fabric: PhoneFabric, options: ExportOptions): Promise<Readable> {
  const sessions =
    options.session === undefined ? sessionsSeenBy(fabric, options) : [await fabric.getSession(options.session)];
  return Readable.from(sessions).flatMap((session) => rowsOf(fabric, session), { concurrency: SESSIONS_READ_AT_ONCE });
}

async function* jsonLines(rows: AsyncIterable<unknown>) {
  for await (const row of rows) yield `${jsonText(row)}\n`;
}

/** Where lists are separated by semicolons, a spreadsheet starts a new cell at each, even within our quotes. */
const guardSemicolons = (text: string) => text.replace(/;(?=["\s]*[-=+@＝＋－＠])/g, ";'");

function csv(columns: string[]) {
  const cast = {
    string: (value: string) => guardSemicolons(harmless(value)),
    object: (value: object) => guardSemicolons(jsonText(value)),
  };
  return stringify({ header: true, columns, cast, escape_formulas: true, quoted_string: true });
}

export async function exportAudit(options: ExportOptions) {
  const fabric = await connect();
  const [rows, columns] = options.authority
    ? [fabric.each('authority', { limit: MAX_PAGE_SIZE }), Object.keys(authorityRecord.shape)]
    : [await steps(fabric, options), STEP_COLUMNS];
  if (options.format === 'csv') await pipeline(rows, csv(columns), process.stdout);
  else await pipeline(jsonLines(rows), process.stdout);
}

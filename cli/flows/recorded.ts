import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import type { AuditRow, PhoneFabric } from '../../client/index.js';
import { exportFlow, type KeptStep } from '../../core/flows/export.js';
import { connect } from '../remote/connect.js';
import { counted, type OutputOptions, print, remark } from '../remote/output.js';
import { reportPage } from './report-page.js';

const READS_AT_ONCE = 3;

async function stepsOf(fabric: PhoneFabric, id: string): Promise<KeptStep[]> {
  const rows: AuditRow[] = [];
  for await (const row of fabric.each('trace', id, { limit: 1000 })) rows.push(row);
  return pLimit(READS_AT_ONCE).map(rows, async (row) => ({ row, kept: await fabric.stepScreen(id, { seq: row.seq }) }));
}

/** These files hold what was on the phone's screen, so only their user may read them. */
async function save(file: string, text: string): Promise<void> {
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, text, { mode: 0o600 });
}

export async function exportSession(id: string, options: OutputOptions & { flow: string }): Promise<void> {
  const fabric = await connect();
  if (!(await fabric.getSession(id)).caveats.phone_record) {
    throw new Error('This session was not recorded. Mint its token with --record text.');
  }
  const { yaml, commands, variables, warnings } = exportFlow(await stepsOf(fabric, id));
  await save(options.flow, yaml);
  for (const warning of warnings) remark(warning);
  const needs = variables.map((name) => ` -e ${name}=…`).join('');
  print(options, { file: options.flow, commands, variables, warnings }, () => [
    `Wrote ${counted(commands, 'command')}. Run them with: phone-fabric test ${options.flow}${needs}`,
  ]);
}

export async function report(id: string, options: OutputOptions & { out: string }): Promise<void> {
  const fabric = await connect();
  const file = join(options.out, 'index.html');
  await save(file, reportPage(await fabric.getSession(id), await stepsOf(fabric, id)));
  print(options, { file }, () => [`Wrote ${file}`]);
}

import type { AuthorityRecord, Verification } from '../../client/index.js';
import { connect, variable } from './connect.js';
import { counted, type OutputOptions, print } from './output.js';
import { type ListOptions, printList, table } from './table.js';

const VERIFY_QUERY_TIMEOUT_MS = 600_000;

async function verifyInDatabase(): Promise<Verification> {
  const [{ readSettings }, { Database }, { Keyring }, { verifyAudit }] = await Promise.all([
    import('../../core/settings.js'),
    import('../../store/database.js'),
    import('../../store/keyring.js'),
    import('../../store/verify.js'),
  ]);
  const settings = readSettings(process.env);
  const db = new Database(settings.DATABASE_URL, { queryTimeoutMs: VERIFY_QUERY_TIMEOUT_MS });
  return verifyAudit(db, new Keyring(settings)).finally(() => db.close());
}

export async function verify(options: OutputOptions) {
  const direct = variable('DATABASE_URL') && variable('PHONE_FABRIC_SECRET');
  const result = direct ? await verifyInDatabase() : await (await connect()).verifyAudit();
  const checked = `${counted(result.rows, 'row')} and ${counted(result.sessions, 'session')} checked`;
  print(options, result, () => [
    ...result.problems,
    `The audit trail is ${result.ok ? 'intact' : 'DAMAGED'}: ${checked}.`,
  ]);
  if (!result.ok) process.exitCode = 1;
}

export async function authority(options: ListOptions) {
  const fabric = await connect();
  await printList(
    options,
    'records',
    (page) => fabric.each('authority', page),
    (records) =>
      table<AuthorityRecord>(records, {
        AT: (it) => it.at,
        ACTOR: (it) => it.actor,
        ACTION: (it) => it.action,
        TARGET: (it) => it.target,
        DETAIL: (it) => (Object.keys(it.detail).length > 0 ? JSON.stringify(it.detail) : null),
      }),
  );
}

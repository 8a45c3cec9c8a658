import { readdir, readFile } from 'node:fs/promises';
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { Database } from '../../store/database.js';
import { revokeLockedToken } from '../../store/end-tokens.js';
import { packagePath } from '../../store/package-path.js';
import { emptyDatabase } from '../support/servers.js';

it('counts the tokens that a revoke kills in a tree stored before they were counted', async () => {
  const url = await emptyDatabase();
  const [client, db] = [new pg.Client(url), new Database(url)];
  await client.connect();
  onTestFinished(async () => void (await Promise.all([client.end(), db.close()])));
  const migrate = async (name: string) =>
    client.query(await readFile(packagePath(`store/migrations/${name}.sql`), 'utf8'));
  async function store(above: string[], fate: string | null = null) {
    const path = [...above, crypto.randomUUID()];
    await client.query(
      `WITH token AS (
         INSERT INTO tokens (id, secret_hash, root_id, path, holders, issuer, subject, permissions, caveats, budget, created_at, expires_at)
         VALUES ($1, uuid_send($1), $2, $3, '{}', 'owner', 'bot', '{}', '{}', 1, now(), now())
       ) INSERT INTO balances (token_id, budget_remaining, fate) VALUES ($1, 1, $4)`,
      [path.at(-1), path[0], path, fate],
    );
    return path;
  }

  await migrate('001.do.control-plane');
  const root = await store([]);
  const branch = await store(root);
  await store(branch, 'exhausted');
  await store(await store(branch, 'revoked'), 'revoked');
  await store(root);
  for (const file of (await readdir(packagePath('store/migrations'))).sort().slice(1))
    await migrate(file.replace('.sql', ''));

  const revoke = async (path: string[]) =>
    (await db.transaction((tx) => revokeLockedToken(tx, { id: path.at(-1) as string, root_id: path[0] })))
      .tokens_revoked;
  expect([await revoke(branch), await revoke(root)]).toEqual([2, 2]);
});

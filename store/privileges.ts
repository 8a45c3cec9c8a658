import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type pg from 'pg';

/**
 * Some hosts, such as Supabase, grant every new table in `public` to roles that are open to the internet. Whoever can
 * write these tables can grant themselves a phone, so each run of `migrate` takes away every privilege but the owner's.
 */

const CREATED_NAME =
  /\b(?:CREATE (?:OR REPLACE |UNLOGGED |MATERIALIZED )?(?:TABLE|VIEW|SEQUENCE|FUNCTION|PROCEDURE)(?: IF NOT EXISTS)?|RENAME TO)\s+(\w+)/g;

/** The schema may hold another application's tables too, so ours are known by the names that the migrations gave them. */
function namesCreatedIn(folder: string): string[] {
  const migrations = readdirSync(folder).map((file) => readFileSync(join(folder, file), 'utf8'));
  return [...migrations.join('\n').matchAll(CREATED_NAME)].map((match) => match[1] as string);
}

const REVOCATIONS = `
  WITH tables AS (
    SELECT oid FROM pg_class WHERE relnamespace = current_schema()::regnamespace AND relname = ANY ($1)
  ), objects AS (
    SELECT 'TABLE ' || oid::regclass AS name, relowner AS owner, relacl AS acl FROM pg_class
    WHERE oid IN (SELECT oid FROM tables)
      -- The sequences behind identity columns.
      OR relkind = 'S' AND oid IN (SELECT objid FROM pg_depend WHERE refobjid IN (SELECT oid FROM tables))
    UNION ALL
    SELECT 'ROUTINE ' || oid::regprocedure, proowner, coalesce(proacl, acldefault('f', proowner)) FROM pg_proc
    WHERE pronamespace = current_schema()::regnamespace AND proname = ANY ($1)
  )
  SELECT DISTINCT format('REVOKE ALL ON %s FROM %s CASCADE', name,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END) AS statement
  FROM objects, aclexplode(acl) WHERE grantee <> owner`;

export async function revokeOtherRoles(client: pg.Client, migrationsFolder: string, versionTable: string) {
  const names = [versionTable, ...namesCreatedIn(migrationsFolder)];
  for (const { statement } of (await client.query(REVOCATIONS, [names])).rows) await client.query(statement);
}

import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { inject } from 'vitest';
import { migrate } from '../../store/migrate.js';
import { SEARCH_ATTRIBUTES } from '../../workflows/messages.js';

const KEYWORD = 2;

export const temporalAddress = () => inject('temporalAddress');

export const uniqueName = (prefix: string) => `${prefix}_${randomBytes(6).toString('hex')}`;

/** The URL of a new database with no schema. */
export async function emptyDatabase(): Promise<string> {
  const url = new URL(inject('databaseUrl'));
  const name = uniqueName('test');
  const client = new pg.Client(url.href);
  await client.connect();
  await client.query(`CREATE DATABASE ${name}`).finally(() => client.end());
  url.pathname = name;
  return url.href;
}

/** The URL of a new, migrated database. */
export async function freshDatabase(): Promise<string> {
  const url = await emptyDatabase();
  await migrate(url);
  return url;
}

/** The name of a new namespace at `temporalAddress()`, with the search attributes. */
export async function freshNamespace(): Promise<string> {
  const { Connection } = await import('@temporalio/client');
  const { msToTs } = await import('@temporalio/common/time');
  const namespace = uniqueName('test');
  const connection = await Connection.connect({ address: temporalAddress() });
  try {
    await connection.workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod: msToTs('1d') });
    const searchAttributes = Object.fromEntries(Object.values(SEARCH_ATTRIBUTES).map(({ name }) => [name, KEYWORD]));
    await connection.operatorService.addSearchAttributes({ namespace, searchAttributes });
  } finally {
    await connection.close();
  }
  return namespace;
}

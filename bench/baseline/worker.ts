import { fileURLToPath } from 'node:url';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import pg from 'pg';
import { type BaselineActivities, TASK_QUEUE } from './messages.js';

/** The process that serves both baselines. It has as many connections and slots as the fabric's own worker. */

const SLOTS = 500;

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 16, idleTimeoutMillis: 0 });
await pool.query(`
  CREATE TABLE accounts (id uuid PRIMARY KEY, spent bigint NOT NULL) WITH (fillfactor = 70);
  CREATE TABLE steps (
    account uuid, seq integer, settles boolean, at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (account, seq, settles)
  )`);

// Each commit is one prepared statement, and so one round trip.
const commit = (name: string, text: string) => async (account: string, seq: number) => {
  await pool.query({ name, text, values: [account, seq] });
};
const admit = commit(
  'admit',
  `WITH debit AS (INSERT INTO accounts VALUES ($1, 1) ON CONFLICT (id) DO UPDATE SET spent = accounts.spent + 1)
   INSERT INTO steps VALUES ($1, $2, false) ON CONFLICT DO NOTHING`,
);
const settle = commit('settle', 'INSERT INTO steps VALUES ($1, $2, true) ON CONFLICT DO NOTHING');

const activities: BaselineActivities = {
  admit,
  async act() {},
  settle,
  async admitAndSettle(account, seq) {
    await admit(account, seq);
    await settle(account, seq);
  },
};

Runtime.install({ logger: new DefaultLogger('WARN') });
const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
const worker = await Worker.create({
  connection,
  taskQueue: TASK_QUEUE,
  workflowsPath: fileURLToPath(new URL('workflows.ts', import.meta.url)),
  activities,
  maxConcurrentWorkflowTaskExecutions: SLOTS,
  maxConcurrentLocalActivityExecutions: SLOTS,
  maxConcurrentActivityTaskExecutions: SLOTS,
});
console.log('worker ready');
await worker.run();
await Promise.all([connection.close(), pool.end()]);

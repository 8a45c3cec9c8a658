import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { Client, Connection, WorkflowNotFoundError } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { messageOf } from '../../core/errors.js';
import { temporalConfigSource } from '../../core/settings.js';
import { connect, devVariables, variable } from './connect.js';

const CONNECT_TIMEOUT_MS = 5000;

async function temporalClient(): Promise<Client> {
  // dev's variables are taken all together or not at all, so that its address never gets another server's key.
  const isConfigured = variable('TEMPORAL_ADDRESS') ?? variable('TEMPORAL_CONFIG_FILE');
  const dev = isConfigured ? {} : await devVariables();
  const temporalEnv = (dev.TEMPORAL_ADDRESS ? dev : process.env) as Record<string, string>;
  const { connectionOptions, namespace } = loadClientConnectConfig(temporalConfigSource({ temporalEnv }));
  const connection = await Connection.connect({ ...connectionOptions, connectTimeout: CONNECT_TIMEOUT_MS }).catch(
    (error) => {
      throw new Error(`Temporal cannot be reached (${messageOf(error)}). Check TEMPORAL_ADDRESS.`);
    },
  );
  return new Client({ connection, namespace });
}

/** Listing finds runs that a reset left behind, but lags. Each run names the one that it continued, at once. */
async function runsOf(client: Client, workflowId: string) {
  const runIds = new Set([(await client.workflow.getHandle(workflowId).describe()).runId]);
  for await (const { runId } of client.workflow.list({ query: `WorkflowId = ${JSON.stringify(workflowId)}` }))
    runIds.add(runId);
  const runs = [];
  for (const runId of runIds) {
    const handle = client.workflow.getHandle(workflowId, runId);
    const [{ startTime }, history] = await Promise.all([handle.describe(), handle.fetchHistory()]);
    const previous = history.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
    if (previous) runIds.add(previous);
    runs.push({ startTime, json: historyToJSON(history) });
  }
  return runs.sort((a, b) => a.startTime.getTime() - b.startTime.getTime()).map((run) => run.json);
}

export async function history(id: string, options: { output?: string }) {
  const session = await (await connect()).getSession(id);
  const client = await temporalClient();
  const runs = await runsOf(client, session.workflow_id)
    .catch((error) => {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
      const { namespace } = client.options;
      throw new Error(
        `Temporal's namespace ${namespace} lacks a run of ${session.workflow_id}. Check TEMPORAL_NAMESPACE, and its retention.`,
      );
    })
    .finally(() => client.connection.close());
  const head = `{"session_id": ${JSON.stringify(session.id)}, "workflow_id": ${JSON.stringify(session.workflow_id)}`;
  const parts = [`${head}, "runs": [`, ...runs.map((run, index) => (index > 0 ? `,\n${run}` : run)), ']}\n'];
  await pipeline(parts, options.output ? createWriteStream(options.output) : process.stdout);
}

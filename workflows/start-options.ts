import { workflowIdOf } from '../core/lifecycle.js';
import { hostTaskQueue, SEARCH_ATTRIBUTES, type SessionArgs } from './messages.js';

export interface NewSession {
  id: string;
  host: string;
  expiresAt: Date;
  agent: string;
  owner: string;
  device: string;
}

/** Names are shown as Markdown in Temporal's UI. */
const code = (name: string) => `\`${name.replaceAll('`', "'").slice(0, 40)}\``;

/** How a session's workflow is started: by the API, or by a worker when Temporal has lost the first one. */
export function sessionWorkflowOptions(
  session: NewSession,
  { taskTimeoutSeconds, searchable }: { taskTimeoutSeconds: number; searchable: boolean },
) {
  const names = ['agent', 'owner', 'device'] as const;
  const attributes = names.map((name) => ({ key: SEARCH_ATTRIBUTES[name], value: session[name].slice(0, 255) }));
  return {
    workflowId: workflowIdOf(session.id),
    workflowIdConflictPolicy: 'USE_EXISTING' as const,
    workflowIdReusePolicy: 'REJECT_DUPLICATE' as const,
    taskQueue: hostTaskQueue(session.host),
    // This is how long a session stalls after its worker dies.
    workflowTaskTimeout: taskTimeoutSeconds * 1000,
    typedSearchAttributes: searchable ? attributes : [],
    staticSummary: `${code(session.agent)} on ${code(session.device)} for ${code(session.owner)}`,
    args: [{ sessionId: session.id, expiresAtMs: session.expiresAt.getTime() } satisfies SessionArgs],
  };
}

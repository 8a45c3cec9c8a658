import { setTimeout as sleep } from 'node:timers/promises';
import { workflowIdOf } from '../../core/lifecycle.js';
import type { Cluster } from './cluster.js';
import type { Dice } from './dice.js';
import type { Workload } from './workload.js';

const QUERY_TIMEOUT_MS = 3000;

/** Queries busy workflows, as an operator with Temporal's UI open does. Returns how many queries were answered. */
export async function queryWorkflows({ temporal }: Cluster, { live }: Workload, dice: Dice, over: AbortSignal) {
  let answered = 0;
  for (; !over.aborted; await sleep(dice.between(50, 300))) {
    const id = dice.pick([...live.keys()]);
    if (!id) continue;
    const query = () => temporal.workflow.getHandle(workflowIdOf(id)).query(dice.pick(['state', '__stack_trace']));
    // An outage may be in the way.
    answered += await temporal.withDeadline(Date.now() + QUERY_TIMEOUT_MS, query).then(
      () => 1,
      () => 0,
    );
  }
  return answered;
}

import { type MeteredServer, requireShown } from './meter.js';
import type { Step } from './tasks.js';

function actionFor(step: Exclude<Step, { do: 'read' }>): Record<string, unknown> {
  if (step.do === 'launch') return { type: 'launch', package: step.app };
  if (step.do === 'back') return { type: 'back' };
  const target = { text: step.label };
  if (step.do === 'scroll_to') return { type: 'scroll', direction: 'down', until: target };
  return { type: step.do, target, ...(step.do === 'type' && { text: step.text }) };
}

/**
 * A batch names its targets by label, so it can run on through screens that the model has not seen.
 * A `wary` model does not trust that, and ends a batch at each layout that is new to it.
 */
export async function driveFabric(server: MeteredServer, steps: Step[], { wary }: { wary: boolean }): Promise<void> {
  const seen = new Set<string>();
  let batch: Record<string, unknown>[] = [];
  function send() {
    const [first, ...rest] = batch;
    const answer =
      first && rest.length === 0 ? server.call('phone_act', first) : server.call('phone_batch', { steps: batch });
    batch = [];
    return answer;
  }
  for (const step of steps) {
    if (step.do === 'read') {
      requireShown(await send(), step.expect);
      continue;
    }
    if (wary && 'on' in step && !seen.has(step.on)) {
      seen.add(step.on);
      await send();
    }
    batch.push(actionFor(step));
  }
}

import {
  allHandlersFinished,
  condition,
  continueAsNew,
  patched,
  proxyActivities,
  setCurrentDetails,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { SharedActivities } from '../activities/shared.js';
import { haltSignal, pauseSignal } from './messages.js';

const { halt, pause } = proxyActivities<SharedActivities>({
  startToCloseTimeout: '10 seconds',
  retry: { initialInterval: 200, maximumInterval: 1000 },
});

/** The fabric's brakes, for an operator who has only Temporal's UI. It can stop things, and never start them. */
export async function fabricControl(): Promise<never> {
  let signals = 0;
  const counted = (brake: () => Promise<void>) => () => {
    signals++;
    return brake();
  };
  setHandler(haltSignal, counted(halt), { description: 'Kill every session' });
  setHandler(pauseSignal, counted(pause), { description: 'Refuse new sessions until an admin resumes' });
  setCurrentDetails('The signal `halt` kills every session. `pause` refuses new ones until an admin resumes.');

  // A reset delivers a run's signals again, so a run ends as soon as it has obeyed one. The patch is named by the count,
  // so that a run of 0.1.0, which carried on after its signals, still replays and then ends at its next one.
  const hasObeyed = () => signals > 0 && patched(`new-run-after-signal-${signals}`);
  await condition(() => allHandlersFinished() && (workflowInfo().continueAsNewSuggested || hasObeyed()));
  return continueAsNew<typeof fabricControl>();
}

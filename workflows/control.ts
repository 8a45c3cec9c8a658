import {
  allHandlersFinished,
  condition,
  continueAsNew,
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
  setHandler(haltSignal, () => halt(), { description: 'Kill every session' });
  setHandler(pauseSignal, () => pause(), { description: 'Refuse new sessions until an admin resumes' });
  setCurrentDetails('The signal `halt` kills every session. `pause` refuses new ones until an admin resumes.');
  await condition(() => workflowInfo().continueAsNewSuggested && allHandlersFinished());
  return continueAsNew<typeof fabricControl>();
}

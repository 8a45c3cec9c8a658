import { condition, defineSignal, defineUpdate, proxyLocalActivities, setHandler } from '@temporalio/workflow';

const { advance, expireSession } = proxyLocalActivities({ startToCloseTimeout: '1 minute' });

/** Its history depends on whether `act` or `wake` is handled first, so a replay notices if their order changes. */
export async function orderMatters() {
  let handled = 0;
  setHandler(defineUpdate('act'), () => advance().then(() => ++handled));
  setHandler(defineSignal('wake'), () => expireSession().then(() => void handled++));
  // As in a session, the first task sets a timer. The SDK would merge a task that wrote nothing into the next.
  await condition(() => handled === 2, '1 hour');
}

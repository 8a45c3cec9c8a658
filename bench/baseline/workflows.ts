import { condition, proxyActivities, proxyLocalActivities, setHandler } from '@temporalio/workflow';
import { type BaselineActivities, finishSignal, stepUpdate } from './messages.js';

const options = { startToCloseTimeout: '1 minute' } as const;
const local = proxyLocalActivities<BaselineActivities>(options);
const ordinary = proxyActivities<BaselineActivities>(options);

async function serve(step: (seq: number) => Promise<unknown>): Promise<void> {
  let seq = 0;
  let finished = false;
  setHandler(stepUpdate, () => step(++seq).then(() => seq));
  setHandler(finishSignal, () => {
    finished = true;
  });
  await condition(() => finished);
}

/** An Update with one local activity, which makes two SQL commits. */
export const floor = (account: string) => serve((seq) => local.admitAndSettle(account, seq));

/** An Update with three ordinary activities, which make the same two commits. */
export const textbook = (account: string) =>
  serve(async (seq) => {
    await ordinary.admit(account, seq);
    await ordinary.act();
    await ordinary.settle(account, seq);
  });

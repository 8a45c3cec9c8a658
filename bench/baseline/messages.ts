import { defineSignal, defineUpdate } from '@temporalio/workflow';

export const TASK_QUEUE = 'baseline';

/** Answers with the number of steps so far. */
export const stepUpdate = defineUpdate<number>('step');
export const finishSignal = defineSignal('finish');

type Write = (account: string, seq: number) => Promise<void>;

export interface BaselineActivities {
  admit: Write;
  act(): Promise<void>;
  settle: Write;
  admitAndSettle: Write;
}

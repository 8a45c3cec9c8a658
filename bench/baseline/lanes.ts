import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import type { Client, WorkflowHandle } from '@temporalio/client';
import { type Lane, times } from '../measure.js';
import type { Program } from '../rig/program.js';
import { finishSignal, stepUpdate, TASK_QUEUE } from './messages.js';

type Shape = 'floor' | 'textbook';

// Far below Temporal's 2,000 Updates a run, and no longer a history than the fabric's own sessions carry.
const UPDATES_A_WORKFLOW = 250;

/** Calls one workflow straight from a Temporal client. Between turns, off the clock, it moves to a new one. */
class BaselineLane implements Lane {
  private workflow?: WorkflowHandle;
  private steps = 0;

  constructor(
    private readonly temporal: Client,
    private readonly shape: Shape,
  ) {}

  async before(): Promise<void> {
    if (this.workflow && this.steps < UPDATES_A_WORKFLOW) return;
    await this.workflow?.signal(finishSignal);
    await this.workflow?.result();
    const workflowId = randomUUID();
    this.workflow = await this.temporal.workflow.start(this.shape, {
      workflowId,
      taskQueue: TASK_QUEUE,
      args: [workflowId],
    });
    this.steps = 0;
    await this.call();
  }

  async call(): Promise<void> {
    assert.equal(await this.workflow?.executeUpdate(stepUpdate), ++this.steps);
  }
}

export class Baselines {
  constructor(
    readonly worker: Program,
    private readonly temporal: Client,
  ) {}

  /** `calls` Updates in a row count as one call of the lane. */
  lane(shape: Shape, calls = 1): Lane {
    const lane = new BaselineLane(this.temporal, shape);
    return {
      before: () => lane.before(),
      async call() {
        for (let made = 0; made < calls; made++) await lane.call();
      },
    };
  }

  lanes(shape: Shape, count: number): Lane[] {
    return times(count, () => this.lane(shape));
  }
}

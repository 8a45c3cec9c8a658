import assert from 'node:assert/strict';
import type { ActResult, Observation, StepResult } from '../../core/api/resources.js';
import { type Lane, times } from '../measure.js';
import type { Credentials, Http } from './http.js';

export const COUNTER_APP = 'com.example.counter';
export const TAP = { type: 'tap', target: { text: 'Increment' } } as const;
export const TAP_AND_LOOK = { ...TAP, observe: 'text' } as const;

export function assertCount(screen: unknown, taps: number): void {
  assert.match(screen as string, new RegExp(`Count: ${taps}\\b`));
}

/** A session on the Counter app. It checks each answer, and that the phone has had exactly the taps that it sent. */
export class Counter implements Lane {
  private taps = 0;

  private constructor(
    private readonly http: Http,
    readonly holder: Credentials,
    readonly id: string,
    private seq: number,
  ) {}

  static async open(http: Http, holder: Credentials): Promise<Counter> {
    const { id, observation } = await http.call(holder, 'start', '', { launch: COUNTER_APP, observe: 'text' });
    assertCount(observation?.tree, 0);
    return new Counter(http, holder, id, (observation as Observation).seq);
  }

  /** One tap. */
  async call(): Promise<void> {
    this.tapped(await this.http.call(this.holder, 'act', this.id, TAP));
  }

  async tapAndLook(): Promise<void> {
    this.tappedAndLooked(await this.http.call(this.holder, 'act', this.id, TAP_AND_LOOK));
  }

  async batch(steps: number): Promise<void> {
    const { results } = await this.http.call(this.holder, 'batch', this.id, { steps: times(steps, () => TAP) });
    assert.equal(results.length, steps);
    for (const result of results) this.tapped(result);
  }

  async look(): Promise<void> {
    this.looked(await this.http.call(this.holder, 'observe', this.id, { format: 'text' }));
  }

  tapped(result: StepResult): void {
    this.stepped(result);
    this.taps++;
  }

  tappedAndLooked(result: ActResult): void {
    this.tapped(result);
    this.looked(result.observation);
  }

  private looked(observation?: Observation): void {
    this.stepped(observation);
    assertCount(observation?.tree, this.taps);
  }

  private stepped(result?: StepResult): void {
    assert.equal(result?.seq, ++this.seq);
    assert.equal(result.package, COUNTER_APP);
  }
}

import { arrayFromPayloads, defaultPayloadConverter, type Payload } from '@temporalio/common';
import { formatDuration } from '../../core/duration.js';
import type { CommandRef, CommandReport, SessionArgs, SessionEnd } from '../../workflows/messages.js';
import type { HistoryEvent } from './histories.js';

export interface Moment {
  event: number;
  at: string;
  what: string;
}

function firstValue<Value>(payloads: { payloads?: Payload[] | null } | null | undefined): Partial<Value> {
  try {
    return (arrayFromPayloads(defaultPayloadConverter, payloads?.payloads)[0] ?? {}) as Partial<Value>;
  } catch {
    // Anyone with access to Temporal can send an Update, with any payload.
    return {};
  }
}

const msOf = (time: HistoryEvent['eventTime']) => Number(time?.seconds ?? 0) * 1000 + (time?.nanos ?? 0) / 1e6;

/** What earlier events say about later ones. */
interface Memory {
  /** The kind of each call, by its Update's id. */
  kinds: Map<string, string>;
  /** The length of the wait for the owner that has just begun, until its timer is found. */
  waitMs?: number;
  /** The timers that bound a wait for the owner. Any other is the session's deadline. */
  waitTimers: Set<string>;
}

function describeWait(event: HistoryEvent, memory: Memory): string | undefined {
  const result =
    event.markerRecordedEventAttributes?.details?.result ?? event.activityTaskCompletedEventAttributes?.result;
  const { requestId, waitMs } = firstValue<{ requestId: string; waitMs: number }>(result);
  if (waitMs !== undefined) {
    memory.waitMs = waitMs;
    return `waits up to ${formatDuration(Math.ceil(waitMs / 1000))} for its owner, on request ${requestId}`;
  }
  const timer = event.timerStartedEventAttributes;
  if (timer?.timerId && Math.abs(msOf(timer.startToFireTimeout) - (memory.waitMs ?? Number.NaN)) <= 1) {
    memory.waitTimers.add(timer.timerId);
    memory.waitMs = undefined;
  }
  const fired = event.timerFiredEventAttributes?.timerId;
  return fired && memory.waitTimers.has(fired) ? 'the call stops waiting for its owner' : undefined;
}

function describe(event: HistoryEvent, { kinds }: Memory): string | undefined {
  const started = event.workflowExecutionStartedEventAttributes;
  if (started) {
    const { sessionId } = firstValue<SessionArgs>(started.input);
    const name = sessionId ? `session ${sessionId}` : started.workflowType?.name;
    return `${name} ${started.continuedExecutionRunId ? 'goes on in a new run' : 'started'}`;
  }
  const request = event.workflowExecutionUpdateAcceptedEventAttributes?.acceptedRequest;
  if (request) kinds.set(request.meta?.updateId ?? '', firstValue<CommandRef>(request.input?.args).kind ?? 'call');
  const answered = event.workflowExecutionUpdateCompletedEventAttributes;
  if (answered) {
    const kind = kinds.get(answered.meta?.updateId ?? '');
    const { outcome, seq } = firstValue<CommandReport>(answered.outcome?.success);
    return outcome ? `${kind}: ${outcome}, at step ${seq}` : `${kind}: failed, ${answered.outcome?.failure?.message}`;
  }
  const completed = event.workflowExecutionCompletedEventAttributes;
  if (completed) {
    const { status, endReason } = firstValue<SessionEnd>(completed.result);
    return status ? `${status}: ${endReason}` : 'completed';
  }
  const signal = event.workflowExecutionSignaledEventAttributes;
  if (signal?.signalName === 'wake') return 'signal wake: its owner may have decided, taken over or handed back';
  if (signal) return `signal ${signal.signalName}`;
  const failure =
    event.workflowTaskFailedEventAttributes?.failure ?? event.workflowExecutionFailedEventAttributes?.failure;
  if (failure) return `failed: ${failure.message}`;
  if (event.timerFiredEventAttributes) return 'the TTL timer fired';
  if (event.workflowTaskTimedOutEventAttributes) return 'its worker did not answer in time';
  if (event.workflowExecutionCancelRequestedEventAttributes) return 'cancelled';
  if (event.workflowExecutionTerminatedEventAttributes) return 'terminated';
  if (event.workflowExecutionContinuedAsNewEventAttributes) return 'continued as new';
  return undefined;
}

/** What happened in a run, without Temporal's bookkeeping. */
export function timelineOf(events: HistoryEvent[]): Moment[] {
  const memory: Memory = { kinds: new Map(), waitTimers: new Set() };
  return events.flatMap((event) => {
    const what = describeWait(event, memory) ?? describe(event, memory);
    return what ? [{ event: Number(event.eventId), at: new Date(msOf(event.eventTime)).toISOString(), what }] : [];
  });
}

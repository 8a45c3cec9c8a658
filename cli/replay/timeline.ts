import { arrayFromPayloads, defaultPayloadConverter, type Payload } from '@temporalio/common';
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

function timeOf({ eventTime }: HistoryEvent): string {
  return new Date(Number(eventTime?.seconds ?? 0) * 1000 + (eventTime?.nanos ?? 0) / 1e6).toISOString();
}

function describe(event: HistoryEvent, kinds: Map<string, string>): string | undefined {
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
  const kinds = new Map<string, string>();
  return events.flatMap((event) => {
    const what = describe(event, kinds);
    return what ? [{ event: Number(event.eventId), at: timeOf(event), what }] : [];
  });
}

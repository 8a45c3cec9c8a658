import { createParser, type EventSourceMessage } from 'eventsource-parser';
import type { LifecycleEvent } from '../core/api/resources.js';
import { ApiError } from './errors.js';
import { pause } from './retry.js';

const RECONNECT_PAUSE_MS = 500;

export interface EventOptions {
  /** Resume after the event with this id. */
  lastEventId?: string;
  /** Ends the iteration. */
  signal?: AbortSignal;
  /** Called each time the stream opens. */
  onOpen?: () => void;
}

type Open = (lastEventId: string | undefined) => Promise<ReadableStream<Uint8Array>>;

/** The text of a stream, until it ends or breaks. */
async function* textOf(stream: ReadableStream<Uint8Array>): AsyncGenerator<string> {
  const reader = stream.getReader();
  const decoder = new TextDecoder();
  try {
    for (;;) {
      const { value } = await reader.read().catch(() => ({ value: undefined }));
      if (!value) return;
      yield decoder.decode(value, { stream: true });
    }
  } finally {
    await reader.cancel().catch(() => {});
  }
}

/** Once the stream has opened, it is reopened through any outage. Only a refusal of the caller is thrown. */
export async function* followEvents(open: Open, options: EventOptions): AsyncGenerator<LifecycleEvent> {
  const { signal, onOpen } = options;
  let { lastEventId } = options;
  for (let opened = false; !signal?.aborted; opened = true) {
    if (opened) await pause(RECONNECT_PAUSE_MS, signal);
    const stream = await open(lastEventId).catch((error) => {
      const isOutage = error instanceof ApiError && (error.status >= 500 || error.status === 429);
      if (!(signal?.aborted || (opened && isOutage))) throw error;
    });
    if (!stream) continue;
    onOpen?.();
    const arrived: EventSourceMessage[] = [];
    const parser = createParser({ onEvent: (message) => arrived.push(message) });
    for await (const text of textOf(stream)) {
      // The parser drops a block without data, such as the one that says where a new stream starts.
      lastEventId ??= /^id: ?(\S+)\n\n/m.exec(text)?.[1];
      parser.feed(text);
      for (const { id, data } of arrived.splice(0)) {
        lastEventId = id ?? lastEventId;
        yield JSON.parse(data);
      }
    }
  }
}

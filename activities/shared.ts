import { Webhook } from 'standardwebhooks';
import { haltFabric, setPaused } from '../store/brakes.js';
import { readEvent } from '../store/events.js';
import { markWebhookDone } from '../store/outbox.js';
import { readWebhook } from '../store/principals.js';
import type { Store } from '../store/store.js';
import { TEMPORAL_ACTOR } from './session.js';

const WEBHOOK_TIMEOUT_MS = 10_000;

async function deliverWebhook(store: Store, eventId: string): Promise<void> {
  const event = await readEvent(store.db, eventId);
  // Read on each attempt, so that a corrected URL gets what the wrong one missed.
  const hook = event && (await readWebhook(store, event.owner));
  if (!event || !hook) return;
  const id = `evt_${event.request_id ?? event.session_id}_${event.type}`;
  const body = JSON.stringify({ type: event.type, timestamp: event.at, data: event });
  const now = new Date();
  const headers = {
    'content-type': 'application/json',
    'webhook-id': id,
    'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
    'webhook-signature': new Webhook(hook.secret).sign(id, now, body),
  };
  const request = {
    method: 'POST',
    headers,
    body,
    redirect: 'manual',
    signal: AbortSignal.timeout(WEBHOOK_TIMEOUT_MS),
  } as const;
  // A failure's message goes into history, and fetch's own could hold the URL.
  const response = await fetch(hook.url, request).catch((error) => {
    throw new Error(`The receiver did not answer (${error.cause?.code ?? error.name})`);
  });
  await response.body?.cancel();
  if (!response.ok) throw new Error(`The receiver answered ${response.status}`);
}

/** The activities that any host can run. */
export function sharedActivities(store: Store) {
  return {
    halt: async () => void (await haltFabric(store, TEMPORAL_ACTOR)),
    pause: () => setPaused(store, TEMPORAL_ACTOR, true),
    async deliverWebhook(eventId: string) {
      await deliverWebhook(store, eventId);
      await markWebhookDone(store.db, eventId);
    },
  };
}

export type SharedActivities = ReturnType<typeof sharedActivities>;

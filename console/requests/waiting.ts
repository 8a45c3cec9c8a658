import { useEffect } from 'preact/hooks';
import type { LifecycleEvent, PhoneFabric } from '../../client/index.js';
import { pause } from '../../client/retry.js';
import type { RequestKind } from '../../core/owner-requests.js';
import { href } from '../lib/address.js';
import { refreshAll, useLive } from '../lib/live.js';

/** The event stream brings news at once. Polling only covers for it. */
const POLL_MS = 10_000;
const REOPEN_MS = 5000;

export const ASKS: Record<RequestKind, string> = {
  approval: 'asks for approval',
  question: 'has a question',
  takeover: 'asks for a takeover',
};

export const canNotify = () => isSecureContext && 'Notification' in window;

const notifications = new Map<string, Notification>();

/** It holds no word of the agent's or the app's, because a notification reads as ours and shows on a locked screen. */
function notify({ type, request_id: id, request_kind: kind, device_id }: LifecycleEvent): void {
  if (!id || !kind) return;
  notifications.get(id)?.close();
  notifications.delete(id);
  if (type !== 'PhoneRequestOpened' || !canNotify() || Notification.permission !== 'granted') return;
  try {
    const notification = new Notification(`An agent ${ASKS[kind]}`, { body: `On ${device_id}`, tag: id });
    notification.onclick = () => {
      focus();
      location.assign(href(`requests/${id}`));
    };
    notifications.set(id, notification);
  } catch {
    // Chrome on Android lets no page show one. The count still changes.
  }
}

async function listen(api: PhoneFabric, otherTabs: BroadcastChannel, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    try {
      for await (const event of api.events({ signal })) {
        if (!event.request_id) continue;
        notify(event);
        refreshAll();
        otherTabs.postMessage(null);
      }
    } catch {
      await pause(REOPEN_MS, signal);
    }
  }
}

/** How many requests wait for this owner. A new one raises a browser notification. */
export function useWaiting(api: PhoneFabric, owner: string): number {
  const waiting = useLive(owner, POLL_MS, () => api.listRequests({ status: 'pending', owner }));

  useEffect(() => {
    // A browser opens six connections to a host. If each tab kept a stream, six tabs would leave none for a halt.
    const name = `phone-fabric events ${owner}`;
    const otherTabs = new BroadcastChannel(name);
    otherTabs.onmessage = refreshAll;
    const closing = new AbortController();
    const { signal } = closing;
    // Over plain HTTP to another machine there are no locks, and no notifications either.
    navigator.locks?.request(name, { signal }, () => listen(api, otherTabs, signal)).catch(() => {});
    return () => {
      closing.abort();
      otherTabs.close();
    };
  }, [api, owner]);

  return waiting.data?.requests.length ?? 0;
}

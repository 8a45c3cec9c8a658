import { proxyActivities } from '@temporalio/workflow';
import type { SharedActivities } from '../activities/shared.js';

const { deliverWebhook } = proxyActivities<SharedActivities>({
  startToCloseTimeout: '15 seconds',
  scheduleToCloseTimeout: '7 days',
  retry: { initialInterval: '1 second', backoffCoefficient: 1.5, maximumInterval: '1 minute' },
});

/** Delivers one lifecycle event to its owner's webhook, however long the receiver is down, up to a week. */
export function webhookDelivery(eventId: string): Promise<void> {
  return deliverWebhook(eventId);
}

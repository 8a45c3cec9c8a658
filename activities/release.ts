import { FabricError, messageOf } from '../core/errors.js';
import { recordApps } from '../store/catalog.js';
import { DatabaseUnavailable } from '../store/database.js';
import { beginCleaning, type DirtyDevice, endCleaning } from '../store/device-maintenance.js';
import { readSessionState } from '../store/session-state.js';
import { settleAbandonedStep } from './advance.js';
import type { Host } from './host.js';

const CLEANING_DEADLINE_MS = 10 * 60_000;

/**
 * Returns a phone to the pool after its lease: its last step is settled, and it is cleaned or kept. When it has to wait
 * for something, it returns early, and the next round tries again.
 */
export async function releasePhone(host: Host, device: DirtyDevice): Promise<void> {
  const { db } = host.store;
  if (device.step_open) {
    const lease =
      device.step_abandoned && device.session_id ? await readSessionState(db, device.session_id) : undefined;
    if (lease) await settleAbandonedStep(host, lease);
    return;
  }
  const phone = await host.phones.of(device);
  if (device.cleaner === 'working') return;
  // A paused worker could wake up and act on the next owner's lease, unless the phone itself would refuse it.
  if (!phone.enforcesFence && (device.may_act_late || device.cleaner === 'silent')) return;

  const askedAt = performance.now();
  const claim = await beginCleaning(db, device, host.worker);
  if (!claim) return;
  const fence = {
    epoch: claim.epoch,
    seq: 0,
    deadline: new Date(claim.now.getTime() + CLEANING_DEADLINE_MS),
    lapsed: () => performance.now() > askedAt + CLEANING_DEADLINE_MS,
  };
  try {
    await phone.endLease({ wipe: claim.wipe }, fence);
  } catch (error) {
    // Cleaning can be repeated, so a lost link only puts it off.
    const linkLost =
      error instanceof FabricError && (error.code === 'device_offline' || error.code === 'outcome_unknown');
    if (linkLost || error instanceof DatabaseUnavailable) throw error;
    host.log.error({ deviceId: device.id, reason: messageOf(error) }, 'phone quarantined');
    return endCleaning(db, device.id, claim.epoch, messageOf(error));
  }
  // The list only helps an owner to choose, so a phone that cannot give it is still released.
  const apps = device.kind === 'android' && !device.leaving && (await phone.apps().catch(() => undefined));
  if (apps) await recordApps(db, device.id, apps);
  await endCleaning(db, device.id, claim.epoch);
}

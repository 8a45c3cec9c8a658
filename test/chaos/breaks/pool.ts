import { type Break, patchIn } from './break.js';

const maintenance = patchIn('dist/store/device-maintenance.js');

export const POOL_BREAKS: Record<string, Break> = {
  wipe: {
    check: 'leases',
    patches: [maintenance('wipe AND kept_for IS NULL AND NOT leaving AS wipe', 'false AS wipe')],
  },
  keep: {
    check: 'leases',
    patches: [maintenance('wipe AND kept_for IS NULL AND NOT leaving AS wipe', 'true AS wipe')],
  },
  cap: {
    check: 'leases',
    patches: [patchIn('dist/core/start-policy.js')('activeSessions + setAside.length < cap', 'true')],
  },
};

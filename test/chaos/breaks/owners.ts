import { type Break, patchIn } from './break.js';

const admission = patchIn('dist/core/admission.js');
const hiddenFields = patchIn('dist/core/hidden-fields.js');

// Any other input voids an approval, which by itself would hide the loss of two other guards.
const NOTHING_VOIDS = admission("!request && step.price === 'action'", 'false');

const GUARDS: Record<string, Break> = {
  rules: { check: 'approvals', patches: [patchIn('dist/core/approval.js')("if (risk === 'safe')", 'if (true)')] },
  'approval-once': {
    check: 'approvals',
    patches: [NOTHING_VOIDS, patchIn('dist/activities/admit.js')('if (uses)', 'if (false)')],
  },
  'approval-screen': {
    check: 'approvals',
    patches: [NOTHING_VOIDS, patchIn('dist/activities/owner-view.js')('meaningOf(screen.layout)', 'null')],
  },
  'in-control': {
    check: 'takeover',
    patches: [
      admission('session.taken_over === (actor !== undefined)', 'true'),
      patchIn('dist/store/commands.js')('taken_over = $8', '(taken_over OR NOT $8)'),
    ],
  },
  'owner-text': { check: 'takeover', patches: [hiddenFields(' && wasEmptied(entry, fields)', '')] },
  masking: { check: 'stored-secrets', patches: [hiddenFields('!shows?.(node)', 'false')] },
  'secret-field': {
    check: 'stored-secrets',
    patches: [patchIn('dist/activities/confinement/type-secret.js')("secret.field === 'password'", 'false')],
  },
};

export const OWNER_BREAKS = Object.fromEntries(
  Object.entries(GUARDS).map(([name, guard]) => [name, { ...guard, lendersOnly: true }]),
);

import { type Break, patchIn } from './break.js';

const admission = patchIn('dist/core/admission.js');
const advance = patchIn('dist/activities/advance.js');
const caveats = patchIn('dist/core/caveats.js');

const endReason = (replacement: string) =>
  admission('session.end_reason ?? (session.expires_at <= session.now ? session.lapse_reason : null)', replacement);

export const STEP_BREAKS: Record<string, Break> = {
  revoke: {
    check: 'authority',
    patches: [endReason('session.expires_at <= session.now ? session.lapse_reason : null')],
  },
  'stale-read': {
    check: 'authority',
    patches: [
      patchIn('dist/activities/admit.js')(
        'decide(session, step',
        'decide({ ...session, end_reason: before.session.end_reason }, step',
      ),
    ],
    latencyMs: 200,
  },
  deadline: {
    check: 'authority',
    patches: [endReason("session.end_reason === 'ttl' ? null : session.end_reason")],
  },
  rerun: {
    check: 'at-most-once',
    patches: [advance('session.open_step && !resumable', 'false')],
    faults: ['kill-worker', 'pause-worker'],
    latencyMs: 200,
  },
  withdrawal: {
    check: 'at-most-once',
    patches: [patchIn('dist/api/command-client.js')('await withdraw(this.store, commandId)', 'undefined')],
    faults: ['pause-all-workers'],
  },
  keys: {
    check: 'at-most-once',
    patches: [patchIn('dist/api/handlers/calls.js')('key === undefined ? undefined', 'true ? undefined')],
  },
  'audit-first': {
    check: 'audit',
    patches: [
      advance(
        'let command = before;',
        `let command = before;
        if (prepared.price === 'action' && prepared.effect) {
          const session = { ...before.session, seq: before.session.seq + 1 };
          const early = await step.execute({ ...before, session }, prepared);
          step.execute = async () => early;
        }`,
      ),
    ],
  },
  determinism: {
    check: 'service',
    // A worker that replays a run then asks for another activity than the one in its history.
    patches: [
      patchIn('dist/workflow-bundle.js')(
        'let [run, mayWait] = [advance, true];',
        'let [run, mayWait] = [_temporalio_workflow__WEBPACK_IMPORTED_MODULE_0__.workflowInfo().unsafe.isReplaying ? advanceLong : advance, true];',
      ),
    ],
    faults: ['kill-worker'],
  },
  ancestors: {
    check: 'budgets',
    patches: [patchIn('dist/store/record-step.js')('?? 0, session.path]', '?? 0, session.path.slice(-1)]')],
  },
  'max-actions': { check: 'budgets', patches: [caveats('actionsUsed >= max', 'false')] },
  allowlist: { check: 'confinement', patches: [caveats("caveats.phone_allowed_apps.includes('*')", 'true')] },
  'opaque-calls': {
    check: 'secrets',
    patches: [patchIn('dist/api/handlers/steps.js')('{ id: command.id, kind,', '{ id: command.id, tasks, kind,')],
  },
};

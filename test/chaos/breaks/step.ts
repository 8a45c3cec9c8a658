import { type Break, patchIn, schema } from './break.js';

const bookkeeper = patchIn('dist/activities/step/bookkeeper.js');
const runCommand = patchIn('dist/activities/step/run-command.js');
const stepHandlers = patchIn('dist/api/handlers/steps.js');
const ignoreEnd = runCommand('if (lease.end_reason && !lease.open_step)', 'if (false)');

export const STEP_BREAKS: Record<string, Break> = {
  revoke: {
    check: 'authority',
    patches: [ignoreEnd, bookkeeper('if (lease.end_reason)', 'if (lease.expires_at <= lease.now && lease.end_reason)')],
  },
  confirmation: {
    check: 'authority',
    patches: [
      ignoreEnd,
      schema('end_reason IS NULL AND expires_at > clock_timestamp()', 'expires_at > clock_timestamp()'),
    ],
    latencyMs: 200,
  },
  deadline: {
    check: 'authority',
    patches: [
      ignoreEnd,
      bookkeeper('if (lease.end_reason)', "if (lease.end_reason && lease.end_reason !== 'ttl')"),
      bookkeeper('if (lease.expires_at <= lease.now)', 'if (false)'),
    ],
  },
  rerun: {
    check: 'at-most-once',
    patches: [runCommand('if (open && !resumable)', 'if (false)')],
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
    patches: [stepHandlers('key === undefined ? undefined', 'true ? undefined')],
  },
  'audit-first': {
    check: 'audit',
    patches: [
      runCommand(
        'if ((await books.admit(draft, proposal))',
        `if (proposal.price === 'action') {
          const fence = { ...books.fences().fresh(), seq: lease.seq + 1 };
          const early = proposal.run({ admitted: fence, fresh: () => fence });
          proposal.run = () => early;
          await early.catch(() => {});
        }
        if ((await books.admit(draft, proposal))`,
      ),
    ],
  },
  ancestors: {
    check: 'budgets',
    patches: [patchIn('dist/store/posting.js')("books.path, 'uuid[]'", "books.path.slice(-1), 'uuid[]'")],
  },
  'max-actions': {
    check: 'budgets',
    patches: [patchIn('dist/core/checks.js')('actionsRemaining(caveats, used) !== 0', 'true')],
  },
  allowlist: {
    check: 'confinement',
    patches: [patchIn('dist/core/caveats.js')("caveats.phone_allowed_apps.includes('*')", 'true')],
  },
  'opaque-calls': {
    check: 'secrets',
    patches: [stepHandlers('{ id: command.id, kind,', '{ id: command.id, tasks, kind,')],
  },
};

import type { CheckName } from './checker/index.js';
import type { Patch } from './cluster.js';

/** Guards to take out of the cluster's copy of the build, one at a time, and the check that must then fail. */

interface Break {
  check: CheckName;
  patches: Patch[];
  /** The faults that the guard is there for. */
  faults?: string[];
  latencyMs?: number;
}

const patchIn = (file: string) => (find: string, replace: string) => ({ file, find, replace });
const bookkeeper = patchIn('dist/activities/step/bookkeeper.js');
const runCommand = patchIn('dist/activities/step/run-command.js');
const stepHandlers = patchIn('dist/api/handlers/steps.js');
const upkeep = patchIn('dist/store/upkeep.js');
const schema = patchIn('store/migrations/001.do.control-plane.sql');

const ignoreEnd = runCommand('if (lease.end_reason && !lease.open_step)', 'if (false)');

export const BREAKS: Record<string, Break> = {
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
    patches: [patchIn('dist/api/relay.js')('await withdraw(this.store, commandId)', 'undefined')],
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
  'append-only': {
    check: 'audit',
    patches: [schema('BEFORE UPDATE OR DELETE OR TRUNCATE ON audit', 'BEFORE TRUNCATE ON audit')],
    faults: ['rewrite-audit'],
  },
  ancestors: {
    check: 'budgets',
    patches: [patchIn('dist/store/posting.js')("books.path, 'uuid[]'", "books.path.slice(-1), 'uuid[]'")],
  },
  'max-actions': {
    check: 'budgets',
    patches: [patchIn('dist/core/checks.js')('actionsRemaining(caveats, used) !== 0', 'true')],
  },
  wipe: {
    check: 'leases',
    patches: [upkeep('wipe AND kept_for IS NULL AND NOT leaving AS wipe', 'false AS wipe')],
  },
  keep: {
    check: 'leases',
    patches: [upkeep('wipe AND kept_for IS NULL AND NOT leaving AS wipe', 'true AS wipe')],
  },
  cap: {
    check: 'leases',
    patches: [patchIn('dist/store/leasing.js')('fabric.active >=', '0 >=')],
  },
  allowlist: {
    check: 'confinement',
    patches: [patchIn('dist/core/caveats.js')("caveats.phone_allowed_apps.includes('*')", 'true')],
  },
  'opaque-calls': {
    check: 'secrets',
    patches: [stepHandlers('{ id: command.id, kind,', '{ id: command.id, tasks, kind,')],
  },
  'ended-event': {
    check: 'events',
    patches: [schema('AND NEW.end_reason IS NOT NULL)', "AND NEW.end_reason <> 'ttl')")],
  },
  outage: {
    check: 'service',
    patches: [patchIn('dist/api/dispatch.js')('!(error instanceof DatabaseUnavailable)', 'true')],
    faults: ['cut-api-postgres'],
  },
  reconciler: {
    check: 'tidiness',
    patches: [
      patchIn('dist/workers/reconciler.js')('async compareWorkflows() {', 'async compareWorkflows() { return;'),
      // Otherwise a reopened workflow closes at its TTL, which is short here.
      patchIn('dist/activities/session.js')(
        'async expireSession(sessionId) {',
        'async expireSession(sessionId) { return { remainingMs: 600000 };',
      ),
    ],
    faults: ['reset-closed-workflow'],
  },
};

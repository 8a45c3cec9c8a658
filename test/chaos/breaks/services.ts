import { type Break, patchIn, schema } from './break.js';

export const SERVICE_BREAKS: Record<string, Break> = {
  'append-only': {
    check: 'audit',
    patches: [schema('BEFORE UPDATE OR DELETE OR TRUNCATE ON audit', 'BEFORE TRUNCATE ON audit')],
    faults: ['rewrite-audit'],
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
      patchIn('dist/workers/workflow-comparison.js')('async run() {', 'async run() { return;'),
      // Otherwise a reopened workflow closes at its TTL, which is short here.
      patchIn('dist/activities/session.js')(
        'async expireSession(sessionId) {',
        'async expireSession(sessionId) { return { remainingMs: 600000 };',
      ),
    ],
    faults: ['reset-closed-workflow'],
  },
};

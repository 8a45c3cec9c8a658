import { z } from 'zod';
import type { FabricStatus } from '../../core/api/resources.js';
import { principalId } from '../../core/fields.js';
import { validate } from '../../core/validate.js';
import { recordAuthorityEvent } from '../../store/authority.js';
import { haltFabric, killSession, setPaused } from '../../store/brakes.js';
import { Database } from '../../store/database.js';
import { enrolDevice, listDevices, readFabricState, recleanDevice, unenrolDevice } from '../../store/devices.js';
import { endLapsedSessions } from '../../store/end-sessions.js';
import { listPrincipals, putPrincipal, putWebhook, readPrincipal } from '../../store/principals.js';
import { countActiveSessions } from '../../store/sessions.js';
import { verifyAudit } from '../../store/verify.js';
import { issueJwt } from '../identity.js';
import { stopperOf } from '../stopping.js';
import type { Handlers, Request, Services } from './handler.js';
import { reachableSession, sessionHandlers, sessionPage } from './sessions.js';

export async function fabricStatus({ store, settings }: Services): Promise<FabricStatus> {
  return {
    enabled: settings.PHONE_FABRIC_ENABLED,
    mode: settings.PHONE_USE_MODE,
    ...(await readFabricState(store.db)),
  };
}

const principalPath = z.object({ id: principalId });
const principalOf = ({ id }: Request) => validate(principalPath, { id }).id;

type PrincipalRoutes = 'listPrincipals' | 'getPrincipal' | 'putPrincipal' | 'issueJwt' | 'setWebhook' | 'removeWebhook';
type FabricRoutes =
  | 'pool'
  | 'adminSessions'
  | 'adminTrace'
  | 'kill'
  | 'halt'
  | 'resume'
  | 'enrol'
  | 'unenrol'
  | 'reclean'
  | 'verifyAudit';

export const adminHandlers: Handlers<PrincipalRoutes | FabricRoutes> = {
  async listPrincipals({ store, input }) {
    const { items, next_cursor } = await listPrincipals(store.db, input);
    return { principals: items, next_cursor };
  },

  getPrincipal: (request) => readPrincipal(request.store.db, principalOf(request)),

  putPrincipal: (request) => putPrincipal(request.brakeStore, request.caller.id, principalOf(request), request.input),

  async issueJwt(request) {
    const { store, caller, input } = request;
    const target = principalOf(request);
    const jwt = await issueJwt(store.keyring, target, input.ttl_seconds);
    await store.db.transaction((tx) =>
      recordAuthorityEvent(tx, store.keyring, {
        actor: caller.id,
        action: 'issue_jwt',
        target,
        owner: target,
        detail: input,
      }),
    );
    return { jwt };
  },

  async setWebhook(request) {
    const { url } = request.input;
    return { url, secret: (await putWebhook(request.store, request.caller.id, principalOf(request), url)).secret };
  },

  removeWebhook: async (request) =>
    (await putWebhook(request.store, request.caller.id, principalOf(request), null)).principal,

  async pool(request) {
    const { store, settings } = request;
    await endLapsedSessions(store.db);
    const [status, devices, active_sessions] = await Promise.all([
      fabricStatus(request),
      listDevices(store.db),
      countActiveSessions(store.db),
    ]);
    return { ...status, active_sessions, max_sessions: settings.PHONE_MAX_SESSIONS ?? devices.length, devices };
  },

  adminSessions: async (request) => ({ ...(await fabricStatus(request)), ...(await sessionPage(request)) }),

  adminTrace: sessionHandlers.trace,

  kill: async (request) =>
    killSession(request.brakeStore, stopperOf(request), await reachableSession(request), request.input),

  halt: (request) => haltFabric(request.brakeStore, stopperOf(request), request.input),

  async resume({ store, caller }) {
    await setPaused(store, caller.id, false);
    return { paused: false };
  },

  enrol: ({ store, caller, input }) => enrolDevice(store, caller.id, input),

  unenrol: ({ store, caller, id }) => unenrolDevice(store, caller.id, id),

  reclean: ({ store, caller, id }) => recleanDevice(store, caller.id, id),

  verifyAudit({ store }) {
    // It reads every row, so it gets a connection of its own with no time limit.
    const db = new Database(store.db.url, { connections: 1, queryTimeoutMs: 0 });
    return verifyAudit(db, store.keyring).finally(() => db.close());
  },
};

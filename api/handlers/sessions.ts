import type { SessionFilter } from '../../core/api/requests.js';
import type { Session } from '../../core/api/resources.js';
import { fabricDisabled, forbidden } from '../../core/errors.js';
import { isUuid } from '../../core/fields.js';
import type { AccessScope } from '../../store/access-scope.js';
import { readTrace } from '../../store/audit.js';
import { cancelCommand } from '../../store/cancel-command.js';
import { readCatalog } from '../../store/catalog.js';
import { giveUpDevice, listDevices } from '../../store/devices.js';
import { endForAgent, endLapsedSessions, endSession } from '../../store/end-sessions.js';
import { readLastScreen } from '../../store/session-state.js';
import { findSession, listSessions, readSession, type StoredSession } from '../../store/sessions.js';
import { presentedToken } from '../callers.js';
import { stopperOf } from '../stopping.js';
import { receiveApk } from '../upload.js';
import { afterChange } from './after-change.js';
import type { Handlers, Request, Services } from './handler.js';

function linked({ settings }: Services, session: StoredSession): Session {
  const ui = settings.PHONE_TEMPORAL_UI_URL?.replace(/\/+$/, '');
  const namespace = encodeURIComponent(settings.temporalEnv.TEMPORAL_NAMESPACE ?? 'default');
  return { ...session, workflow_url: ui ? `${ui}/namespaces/${namespace}/workflows/${session.workflow_id}` : null };
}

export async function sessionView(services: Services, id: string): Promise<Session> {
  return linked(services, await readSession(services.store.db, id));
}

export async function reachableSession({ store, caller, id }: Request) {
  const session = isUuid(id) ? await findSession(store.db, caller, id) : undefined;
  if (!session) throw forbidden('session');
  return session;
}

export async function sessionPage(
  request: Request<SessionFilter>,
  scope: AccessScope = request.caller,
  filter = request.input,
) {
  // So that a list never shows a session as active past its deadline, even with every worker down.
  await endLapsedSessions(request.store.db, scope);
  const { items, next_cursor } = await listSessions(request.store.db, scope, filter);
  return { sessions: items.map((session) => linked(request, session)), next_cursor };
}

type Names =
  | 'end'
  | 'cancel'
  | 'mine'
  | 'listSessions'
  | 'getSession'
  | 'trace'
  | 'lastScreen'
  | 'upload'
  | 'keptDevices'
  | 'catalog'
  | 'giveUpDevice';

export const sessionHandlers: Handlers<Names> = {
  async end(request) {
    const { brakeStore, settings, caller } = request;
    if (caller.token && !settings.PHONE_FABRIC_ENABLED) throw fabricDisabled();
    const session = await reachableSession(request);
    if (session.stoppable) {
      const by = stopperOf(request, session.owner);
      if (caller.tokenId === session.token_id)
        await endSession(brakeStore.db, session, 'agent', { ...by, role: 'agent' });
      else await endForAgent(brakeStore, by, session);
    }
    return afterChange(sessionView(request, session.id));
  },

  async cancel(request) {
    const { store, caller, input, workflows } = request;
    const { id: sessionId, token_id: tokenId } = await reachableSession(request);
    if (tokenId !== caller.tokenId) throw forbidden('session');
    const cancelled = await cancelCommand(store.db, sessionId, input.idempotency_key);
    // The call may be waiting for its owner, and would otherwise not be looked at until they decide.
    if (cancelled) workflows.wake(sessionId);
    return { cancelled };
  },

  mine(request) {
    const { id: tokenId, subject: agent } = presentedToken(request.caller);
    return sessionPage(request, { admin: false, tokenId }, { ...request.input, agent });
  },

  listSessions: (request) => sessionPage(request),

  async getSession(request) {
    const session = await reachableSession(request);
    if (session.lapsed) await endSession(request.store.db, session, 'ttl');
    return sessionView(request, session.id);
  },

  async trace(request) {
    const { id } = await reachableSession(request);
    const { items, next_cursor } = await readTrace(request.store.db, id, request.input);
    return { actions: items, next_cursor };
  },

  async lastScreen(request) {
    // This is closed to agents, for whom it would be a look that is neither metered nor audited.
    const { id } = await reachableSession(request);
    return { screen: await readLastScreen(request.store, id) };
  },

  upload: receiveApk,

  keptDevices: async ({ store, caller }) => ({ devices: await listDevices(store.db, caller.id) }),

  catalog: async ({ store, caller }) =>
    caller.principal.permissions.includes('authz.delegate')
      ? readCatalog(store.db, caller.id)
      : { apps: [], phones: [] },

  giveUpDevice: ({ store, caller, id, input }) => giveUpDevice(store, caller, id, input),
};

import { TOTP, Secret as TotpSeed, URI } from 'otpauth';
import * as z from 'zod';
import type { OwnerRequest } from '../../core/api/resources.js';
import { FabricError, forbidden, invalidRequest } from '../../core/errors.js';
import { isUuid, secretName } from '../../core/fields.js';
import { validate } from '../../core/validate.js';
import { decideRequest, listRequests } from '../../store/owner-requests.js';
import { listSecrets, putSecret, removeSecret } from '../../store/secrets.js';
import { readStepScreen } from '../../store/step-screens.js';
import { beginTakeover, endTakeover } from '../../store/takeover.js';
import { afterChange } from './after-change.js';
import { resultOf } from './calls.js';
import type { Handlers, Request } from './handler.js';
import { reachableSession, sessionView } from './sessions.js';
import { runPlan } from './steps.js';

/** The owner's part in a session: requests, takeovers, secrets and recordings. */

const shown = ({ root_id: _, ...request }: OwnerRequest & { root_id: string }): OwnerRequest => request;

async function reachableRequest({ store, caller, id }: Request) {
  const [request] = isUuid(id) ? (await listRequests(store, caller, { id })).items : [];
  if (!request) throw forbidden('request');
  return request;
}

/** An admin may see and stop anything, and may never give an owner's word. */
function requireOwner({ caller }: Request, { owner }: { owner: string }): void {
  if (caller.owner !== owner)
    throw new FabricError('permission_denied', `Only ${owner}, who owns this session, may do this.`);
}

async function decide(call: Request, status: 'approved' | 'denied' | 'answered', reply?: string) {
  const request = await reachableRequest(call);
  if (status !== 'denied') {
    requireOwner(call, request);
    const verb = request.kind === 'approval' ? 'approve' : 'answer';
    if ((status === 'approved') !== (verb === 'approve'))
      throw invalidRequest('id', `this request's kind is ${request.kind}, so ${verb} or deny it`);
  }
  await decideRequest(call.brakeStore, request, { status, actor: call.caller.id, reply });
  call.workflows.wake(request.session_id);
  // The verdict stands, so a failure to read it back must not say that nothing happened.
  const decided = { ...request, status, decided_by: call.caller.id, reply: reply ?? null };
  return shown(await reachableRequest(call).catch(() => decided));
}

async function ownSession(request: Request) {
  const session = await reachableSession(request);
  requireOwner(request, session);
  return session;
}

const nameOf = ({ id }: Request) => validate(z.object({ name: secretName }), { name: id }).name;

/** Takes the key as sites show it, in groups and either case, or the address in their QR code. Gives that address. */
function totpUri(given: string): string {
  try {
    const totp = /^\s*otpauth:/i.test(given)
      ? URI.parse(given.trim())
      : new TOTP({ secret: TotpSeed.fromBase32(given.replace(/[\s-]/g, '')) });
    if (totp instanceof TOTP && totp.secret.bytes.length >= 10 && totp.generate()) return totp.toString();
  } catch {
    // The library's message would quote the key.
  }
  throw invalidRequest(
    'totp',
    'must be the key that the site shows (16 or more letters and digits 2 to 7), or its otpauth://totp/ address',
  );
}

type RequestRoutes = 'listRequests' | 'getRequest' | 'approve' | 'answer' | 'deny';
type OtherRoutes = 'takeover' | 'handback' | 'stepScreen' | 'putSecret' | 'listSecrets' | 'removeSecret';

export const ownerHandlers: Handlers<RequestRoutes | OtherRoutes> = {
  async listRequests({ store, caller, input }) {
    const { items, next_cursor } = await listRequests(store, caller, input);
    return { requests: items.map(shown), next_cursor };
  },

  getRequest: async (request) => shown(await reachableRequest(request)),

  approve: (request) => decide(request, 'approved'),

  answer: (request) => decide(request, 'answered', request.input.text),

  deny: (request) => decide(request, 'denied', request.input.message),

  async takeover(request) {
    const session = await ownSession(request);
    await beginTakeover(request.brakeStore, session);
    request.workflows.wake(session.id);
    return afterChange(sessionView(request, session.id));
  },

  async handback(request) {
    const session = await ownSession(request);
    // The agent gets the phone only once a worker has hidden what the owner left on it.
    if ((await sessionView(request, session.id)).taken_over_at)
      resultOf((await runPlan(request, 'handback', [{ type: 'handback' }]))[0]);
    await afterChange(endTakeover(request.store, session, request.input.message));
    request.workflows.wake(session.id);
    return afterChange(sessionView(request, session.id));
  },

  stepScreen: async (request) => readStepScreen(request.store, (await reachableSession(request)).id, request.input.seq),

  async putSecret(request) {
    const { store, caller, input } = request;
    if (!caller.principal.permissions.includes('authz.delegate')) {
      throw new FabricError('permission_denied', 'Storing a secret needs authz.delegate. Ask an admin for it.', {
        permission: 'authz.delegate',
      });
    }
    const [name, kind] = [nameOf(request), input.totp === undefined ? 'value' : 'totp'] as const;
    const secret = {
      name,
      kind,
      apps: input.apps,
      field: input.field ?? (kind === 'totp' ? 'any' : 'password'),
    } as const;
    await putSecret(store, caller.id, secret, input.value ?? totpUri(input.totp ?? ''));
    return { ...secret, updated_at: new Date().toISOString() };
  },

  listSecrets: async ({ store, caller }) => ({ secrets: await listSecrets(store.db, caller.id) }),

  async removeSecret(request) {
    if (!(await removeSecret(request.store, request.caller.id, nameOf(request)))) throw forbidden('secret');
    return { secrets: await listSecrets(request.store.db, request.caller.id) };
  },
};

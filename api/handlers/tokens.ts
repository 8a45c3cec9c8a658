import type { MintedToken } from '../../core/api/resources.js';
import { FabricError, forbidden, invalidRequest } from '../../core/errors.js';
import { isUuid } from '../../core/fields.js';
import { listAuthority, readPause } from '../../store/authority.js';
import { revokeToken } from '../../store/end-tokens.js';
import { attenuateToken, mintToken } from '../../store/minting.js';
import type { Store } from '../../store/store.js';
import { findRevocable, findToken, listTokens } from '../../store/tokens.js';
import { presentedToken } from '../callers.js';
import { issueBoundJwt } from '../identity.js';
import { stopperOf } from '../stopping.js';
import { fabricStatus } from './admin.js';
import type { Handlers, Request } from './handler.js';

async function reachableToken({ store, caller, id }: Request) {
  const token = isUuid(id) ? await findToken(store.db, caller, id) : undefined;
  if (!token) throw forbidden('token');
  return token;
}

async function withJwt({ keyring }: Store, token: MintedToken): Promise<MintedToken> {
  return { ...token, jwt: await issueBoundJwt(keyring, token) };
}

type Names = 'me' | 'mint' | 'attenuate' | 'listTokens' | 'getToken' | 'tokenJwt' | 'revoke' | 'authority';

export const tokenHandlers: Handlers<Names> = {
  async me(request) {
    const { store, caller } = request;
    const token = caller.token && (await findToken(store.db, caller, caller.token.id));
    const fabric = await fabricStatus(request);
    // The reason is for the fabric's own people, and not for anyone who can get a JWT.
    const pause = fabric.paused && caller.principal.permissions.length > 0 ? await readPause(store.db) : undefined;
    return { ...caller.principal, token, fabric, pause };
  },

  async mint({ store, settings, caller, input }) {
    // While phone.use is not enforced, issuers may not have been given it yet.
    const needed = input.permissions.filter((it) => it !== 'phone.use' || settings.PHONE_USE_MODE === 'enforce');
    const permission = (['authz.delegate', ...needed] as const).find(
      (it) => !caller.principal.permissions.includes(it),
    );
    if (permission) {
      throw new FabricError('permission_denied', `Minting this token needs ${permission}. Ask an admin for it.`, {
        permission,
      });
    }
    return withJwt(store, await mintToken(store, caller.id, input, settings.PHONE_DEFAULT_TTL_SECONDS));
  },

  attenuate: async ({ store, caller, input }) =>
    withJwt(store, await attenuateToken(store, presentedToken(caller), input)),

  async listTokens({ store, caller, input }) {
    const { items, next_cursor } = await listTokens(store.db, caller, input);
    return { tokens: items, next_cursor };
  },

  getToken: reachableToken,

  async tokenJwt(request) {
    const jwt = await issueBoundJwt(request.store.keyring, await reachableToken(request));
    if (!jwt) throw invalidRequest('id', "this token's subject gets its JWTs from the outside provider");
    return { jwt };
  },

  async revoke(request) {
    const { store, brakeStore, caller, id } = request;
    const token = isUuid(id) ? await findRevocable(store.db, caller, id) : undefined;
    if (!token) throw forbidden('token');
    // A repeat takes no lock and no reserved connection.
    if (token.status === 'revoked') return { tokens_revoked: 0, sessions_ended: 0 };
    return revokeToken(brakeStore, stopperOf(request, token.issuer), token);
  },

  async authority({ store, caller, input }) {
    const { items, next_cursor } = await listAuthority(store.db, caller.admin ? undefined : caller.id, input);
    return { records: items, next_cursor };
  },
};

import { FabricError, forbidden } from '../../core/errors.js';
import { isUuid } from '../../core/fields.js';
import { listAuthority } from '../../store/authority.js';
import { revokeToken } from '../../store/end-tokens.js';
import { attenuateToken, mintToken } from '../../store/minting.js';
import { findToken, listTokens } from '../../store/tokens.js';
import { presentedToken } from '../callers.js';
import { fabricStatus } from './admin.js';
import type { Handlers, Request } from './handler.js';

async function reachableToken({ store, caller, id }: Request) {
  const token = isUuid(id) ? await findToken(store.db, caller, id) : undefined;
  if (!token) throw forbidden('token');
  return token;
}

export const tokenHandlers: Handlers<'me' | 'mint' | 'attenuate' | 'listTokens' | 'getToken' | 'revoke' | 'authority'> =
  {
    async me(request) {
      const { store, caller } = request;
      const token = caller.token && (await findToken(store.db, caller, caller.token.id));
      return { ...caller.principal, token, fabric: await fabricStatus(request) };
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
      return mintToken(store, caller.id, input, settings.PHONE_DEFAULT_TTL_SECONDS);
    },

    attenuate: ({ store, caller, input }) => attenuateToken(store, presentedToken(caller), input),

    async listTokens({ store, caller, input }) {
      const { items, next_cursor } = await listTokens(store.db, caller, input);
      return { tokens: items, next_cursor };
    },

    getToken: reachableToken,

    revoke: async (request) => revokeToken(request.store, request.caller.id, await reachableToken(request)),

    async authority({ store, caller, input }) {
      const { items, next_cursor } = await listAuthority(store.db, caller.admin ? undefined : caller.id, input);
      return { records: items, next_cursor };
    },
  };

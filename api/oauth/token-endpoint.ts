import { createHash } from 'node:crypto';
import OAuth2Server from '@node-oauth/oauth2-server';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import { FabricError } from '../../core/errors.js';
import { revokeToken } from '../../store/end-tokens.js';
import type { Keyring } from '../../store/keyring.js';
import { redeemGeneration } from '../../store/oauth-grants.js';
import type { Store } from '../../store/store.js';
import { findToken, hashSecret, identifyToken } from '../../store/tokens.js';
import { ACCESS_TOKEN_SECONDS, issueAccessToken } from './access-token.js';
import type { Authorization } from './authorization.js';
import { clientIsGenuine, GRANT_TYPES } from './clients.js';
import { sealed, unseal } from './sealing.js';

/** Exchanges a code or a refresh token. The library checks the client, PKCE, the redirect and expiry. */

const CODE_MS = 5 * 60_000;
const EXCHANGES_A_MINUTE = 30;

/** What a code and a refresh token hold. */
interface Grant {
  /** The capability token. The fabric keeps only its hash, so it travels in here. */
  secret: string;
  client: string;
  generation: number;
}

type Code = Grant & { redirectUri: string; codeChallenge: string; expiresAtMs: number };

// A client's id can be long, and these credentials need only recognise it.
const digestOf = (clientId: string) => createHash('sha256').update(clientId).digest('base64url');
const clientOf = (id: string) => ({ id, grants: GRANT_TYPES });

export function issueCode(keyring: Keyring, request: Authorization, secret: string): string {
  const grant = { secret, client: digestOf(request.client_id), generation: 0 };
  const { redirect_uri: redirectUri, code_challenge: codeChallenge } = request;
  return sealed(keyring, 'pfcode_', {
    ...grant,
    redirectUri,
    codeChallenge,
    expiresAtMs: Date.now() + CODE_MS,
  } satisfies Code);
}

export function createTokenEndpoint(store: Store): OAuth2Server {
  const { db, keyring } = store;
  const exchanges = new RateLimiterMemory({ points: EXCHANGES_A_MINUTE, duration: 60 });

  /** Runs once every check has passed, so only the holder of a genuine credential reaches the database. */
  async function redeem({ secret, client, generation }: Grant) {
    const hash = hashSecret(secret);
    await exchanges.consume(hash.toString('base64')).catch(() => {
      throw new FabricError('rate_limited', `A grant may be refreshed ${EXCHANGES_A_MINUTE} times a minute.`);
    });
    const identity = await identifyToken(db, hash);
    const token = identity && (await findToken(db, { admin: true }, identity.id));
    if (token?.status !== 'active')
      throw new OAuth2Server.InvalidGrantError(`Invalid grant: it is ${token?.status ?? 'unknown'}`);
    if (!(await redeemGeneration(db, token.id, generation))) {
      // Two parties hold this credential, and there is no telling which of them is the thief.
      const note = 'Its OAuth code or refresh token was used twice.';
      await revokeToken(store, { actor: token.subject, role: 'agent', tokenId: token.id, note }, token);
      throw new OAuth2Server.InvalidGrantError('Invalid grant: this was used before, so the grant has been revoked');
    }
    return {
      accessToken: await issueAccessToken(keyring, token, secret),
      refreshToken: sealed(keyring, 'pfrefresh_', { secret, client, generation: generation + 1 } satisfies Grant),
    };
  }

  const model: Partial<OAuth2Server.AuthorizationCodeModel & OAuth2Server.RefreshTokenModel> = {
    getClient: async (id, secret) => clientIsGenuine(keyring, id, secret ?? undefined) && clientOf(digestOf(id)),

    async getAuthorizationCode(authorizationCode) {
      const code = unseal<Code>(keyring, 'pfcode_', authorizationCode);
      if (!code) return undefined;
      const { redirectUri, codeChallenge, expiresAtMs } = code;
      const checks = { redirectUri, codeChallenge, codeChallengeMethod: 'S256', expiresAt: new Date(expiresAtMs) };
      return { authorizationCode, ...checks, client: clientOf(code.client), user: code };
    },

    async getRefreshToken(refreshToken) {
      const grant = unseal<Grant>(keyring, 'pfrefresh_', refreshToken);
      return grant && { refreshToken, client: clientOf(grant.client), user: grant };
    },

    // The library calls these two before it checks PKCE. `redeem` uses the credential up afterwards instead, so that
    // someone who has only seen a code can neither spend it nor have its grant revoked.
    revokeAuthorizationCode: async () => true,
    revokeToken: async () => true,

    saveToken: async (token, client, user) => ({ ...token, ...(await redeem(user as Grant)), client, user }),
  };

  return new OAuth2Server({
    model: model as OAuth2Server.AuthorizationCodeModel,
    accessTokenLifetime: ACCESS_TOKEN_SECONDS,
    // A public client sends no secret. `getClient` demands one of each client that has one.
    requireClientAuthentication: { authorization_code: false, refresh_token: false },
  });
}

import type { Token } from '../../core/api/resources.js';
import { FabricError } from '../../core/errors.js';
import type { Keyring } from '../../store/keyring.js';
import type { Store } from '../../store/store.js';
import { readLiveToken } from '../../store/tokens.js';
import { issueBoundJwt } from '../identity.js';
import { sealed, unseal } from './sealing.js';

/** An access token is an agent's two credentials, sealed. Only `/mcp` opens it, so it is good for nothing else. */

export const ACCESS_TOKEN_SECONDS = 3600;
const PREFIX = 'pfaccess_';

interface AccessToken {
  jwt?: string;
  token: string;
  tokenId: string;
  expiresAtMs: number;
}

export async function issueAccessToken(keyring: Keyring, token: Token, secret: string): Promise<string> {
  const jwt = await issueBoundJwt(keyring, token);
  const expiresAtMs = Date.now() + ACCESS_TOKEN_SECONDS * 1000;
  return sealed(keyring, PREFIX, { jwt, token: secret, tokenId: token.id, expiresAtMs } satisfies AccessToken);
}

/** Undefined for a bearer credential of any other kind. A dead grant gets 401, which makes its client ask for a new one. */
export async function openAccessToken({ db, keyring }: Store, bearer: string | undefined) {
  if (!bearer?.startsWith(PREFIX)) return undefined;
  const access = unseal<AccessToken>(keyring, PREFIX, bearer);
  if (!access || access.expiresAtMs <= Date.now())
    throw new FabricError('unauthorized', 'The access token has expired, or is not valid here. Refresh it.');
  const { status, permissions } = await readLiveToken(db, access.tokenId);
  if (status !== 'active')
    throw new FabricError('unauthorized', `This grant is ${status}. Its owner can connect the client again.`);
  const choice = permissions.includes('phone.persist') ? ({ state: 'persistent' } as const) : undefined;
  return { jwt: access.jwt, token: access.token, choice };
}

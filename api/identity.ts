import { createRemoteJWKSet, decodeJwt, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify, SignJWT } from 'jose';
import { LRUCache } from 'lru-cache';
import type { Token } from '../core/api/resources.js';
import { FabricError, invalidRequest, unavailable } from '../core/errors.js';
import { OUTSIDE_PREFIX, principalId } from '../core/fields.js';
import { tokenDead } from '../core/lifecycle.js';
import type { Settings } from '../core/settings.js';
import type { Keyring } from '../store/keyring.js';

/** Issuing and verifying JWTs. A JWT says who is calling; permissions are in the database. */

const BUILT_IN = 'phone-fabric';
/** Token-bound JWTs have their own audience, so a verifier that knows nothing of binding refuses them. */
const BOUND_AUDIENCE = 'phone-fabric/token';
const BUILT_IN_ALGORITHM = 'HS256';
// Asymmetric only, so that a published key can never be used as a shared secret.
const OUTSIDE_ALGORITHMS = [
  ...['RS', 'PS', 'ES'].flatMap((family) => [`${family}256`, `${family}384`, `${family}512`]),
  'EdDSA',
  'Ed25519',
];
/** How far an outside provider's clock may run ahead of ours. Expiry gets no such allowance. */
const CLOCK_SKEW_SECONDS = 60;
const DEFAULT_JWT_TTL_SECONDS = 86_400;
/** A bound JWT outlasts its token by this much, so that the agent can still learn how its session ended. */
const GRACE_SECONDS = 60;
const REMEMBER_MS = 60_000;

export interface Identity {
  id: string;
  /** Set for a token-bound JWT. Any minter may choose its subject, so `id` is then only a label. */
  boundTo?: { tokenId: string; rootId: string };
}

const ADVICE = 'Send a valid JWT as "Authorization: Bearer <jwt>".';
const unauthorized = (cause: string) => new FabricError('unauthorized', `${cause} ${ADVICE}`);

/** The refusal of a JWT whose signature is genuine. */
export class JwtExpired extends FabricError {
  constructor() {
    super('unauthorized', `The JWT has expired. ${ADVICE}`);
  }
}

function sign(keyring: Keyring, claims: JWTPayload): Promise<string> {
  const [[kid, key]] = [...keyring.jwtKeys] as [[string, Uint8Array]];
  return new SignJWT(claims)
    .setProtectedHeader({ alg: BUILT_IN_ALGORITHM, kid })
    .setIssuer(BUILT_IN)
    .setIssuedAt()
    .sign(key);
}

/** A principal's own JWT, which carries all of its permissions. */
export function issueJwt(keyring: Keyring, subject: string, ttlSeconds = DEFAULT_JWT_TTL_SECONDS): Promise<string> {
  if (subject.startsWith(OUTSIDE_PREFIX)) {
    throw invalidRequest('id', `a name that starts with "${OUTSIDE_PREFIX}" gets its JWTs from the outside provider`);
  }
  return sign(keyring, { aud: BUILT_IN, sub: subject, exp: Math.floor(Date.now() / 1000) + ttlSeconds });
}

/** A JWT that works only beside this token. An outside provider's subject gets none. */
export async function issueBoundJwt(keyring: Keyring, token: Token): Promise<string | undefined> {
  if (token.subject.startsWith(OUTSIDE_PREFIX)) return undefined;
  const exp = Math.ceil(Date.parse(token.expires_at) / 1000) + GRACE_SECONDS;
  return sign(keyring, { aud: BOUND_AUDIENCE, sub: token.subject, exp, token_id: token.id, root_id: token.root_id });
}

/** Names the cause, and never quotes the JWT. jose checks claims only once the signature holds. */
function refusalOf(error: unknown): FabricError {
  if (error instanceof FabricError) return error;
  if (error instanceof errors.JWTExpired) {
    return error.payload.aud === BOUND_AUDIENCE ? tokenDead('expired') : new JwtExpired();
  }
  if (error instanceof errors.JWTClaimValidationFailed) {
    return unauthorized(
      `The JWT's "${error.claim}" claim is ${error.reason === 'missing' ? 'missing' : 'not accepted here'}.`,
    );
  }
  if (error instanceof errors.JOSEAlgNotAllowed) return unauthorized(`The JWT's "alg" is not accepted here.`);
  if (error instanceof errors.JWKSNoMatchingKey)
    return unauthorized(`The JWT's "kid" names no key that is trusted here.`);
  return unauthorized('The JWT is not valid here.');
}

function isProviderFault(error: unknown): boolean {
  const generic = error instanceof errors.JOSEError && error.code === 'ERR_JOSE_GENERIC';
  return (
    generic ||
    error instanceof errors.JWKSTimeout ||
    error instanceof errors.JWKSInvalid ||
    !(error instanceof errors.JOSEError)
  );
}

/** Returns a function from a JWT to the identity that it proves. */
export function jwtVerifier(settings: Settings, keyring: Keyring): (jwt: string | undefined) => Promise<Identity> {
  const { PHONE_JWKS_URL: jwksUrl, PHONE_JWT_ISSUER: issuer, PHONE_JWT_AUDIENCE: audience } = settings;
  const outsideKeys = jwksUrl && createRemoteJWKSet(new URL(jwksUrl), { timeoutDuration: 3000 });
  const requiredClaims = ['sub', 'exp'];
  const verified = new LRUCache<string, { identity: Identity; untilMs: number }>({ max: 10_000 });

  function builtInKey({ kid }: { kid?: string }): Uint8Array {
    const key = keyring.jwtKeys.get(kid ?? '');
    if (!key) throw new errors.JWKSNoMatchingKey();
    return key;
  }

  async function verifyBuiltIn(jwt: string) {
    const { payload } = await jwtVerify<{ token_id: string; root_id: string }>(jwt, builtInKey, {
      issuer: BUILT_IN,
      audience: [BUILT_IN, BOUND_AUDIENCE],
      algorithms: [BUILT_IN_ALGORITHM],
      requiredClaims,
    });
    const boundTo = payload.aud === BUILT_IN ? undefined : { tokenId: payload.token_id, rootId: payload.root_id };
    return { claims: payload, prefix: '', boundTo };
  }

  async function verify(jwt: string): Promise<{ claims: JWTPayload; prefix: string } & Pick<Identity, 'boundTo'>> {
    if (!outsideKeys || decodeJwt(jwt).iss === BUILT_IN) return verifyBuiltIn(jwt);
    const keyFor: JWTVerifyGetKey = (header, token) =>
      outsideKeys(header, token).catch((error) => {
        throw isProviderFault(error) ? unavailable("The identity provider's keys could not be fetched.") : error;
      });
    const options = {
      issuer,
      audience,
      algorithms: OUTSIDE_ALGORITHMS,
      requiredClaims,
      clockTolerance: CLOCK_SKEW_SECONDS,
    };
    return { claims: (await jwtVerify(jwt, keyFor, options)).payload, prefix: OUTSIDE_PREFIX };
  }

  return async (jwt) => {
    if (!jwt) throw unauthorized('No JWT was sent.');
    const known = verified.get(jwt);
    if (known && Date.now() < known.untilMs) return known.identity;
    const { claims, prefix, boundTo } = await verify(jwt).catch((error) => Promise.reject(refusalOf(error)));
    const expiresAtMs = (claims.exp ?? 0) * 1000;
    if (expiresAtMs <= Date.now()) throw new JwtExpired();
    const id = principalId.safeParse(typeof claims.sub === 'string' && claims.sub && prefix + claims.sub);
    if (!id.success) throw unauthorized(`The JWT's "sub" claim is not a usable name.`);
    const identity = { id: id.data, boundTo };
    verified.set(jwt, { identity, untilMs: Math.min(expiresAtMs, Date.now() + REMEMBER_MS) });
    return identity;
  };
}

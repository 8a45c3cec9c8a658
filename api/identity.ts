import { createRemoteJWKSet, decodeJwt, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify, SignJWT } from 'jose';
import { LRUCache } from 'lru-cache';
import { FabricError, invalidRequest, unavailable } from '../core/errors.js';
import { principalId } from '../core/fields.js';
import type { Settings } from '../core/settings.js';
import type { Keyring } from '../store/keyring.js';

/** A JWT says who is calling, and nothing more. */

const BUILT_IN = 'phone-fabric';
const BUILT_IN_ALGORITHM = 'HS256';
// Asymmetric only, so that a published key can never be used as a shared secret.
const OUTSIDE_ALGORITHMS = ['RS256', 'RS384', 'RS512', 'PS256', 'PS384', 'PS512', 'ES256', 'ES384', 'ES512', 'EdDSA'];
/** Keeps an outside provider's subjects apart from built-in ones. */
const OUTSIDE_PREFIX = 'ext:';
const DEFAULT_JWT_TTL_SECONDS = 86_400;
const REMEMBER_MS = 60_000;

const unauthorized = (cause: string) =>
  new FabricError('unauthorized', `${cause} Send a valid JWT as "Authorization: Bearer <jwt>".`);

export function issueJwt(keyring: Keyring, subject: string, ttlSeconds = DEFAULT_JWT_TTL_SECONDS): Promise<string> {
  if (subject.startsWith(OUTSIDE_PREFIX)) {
    throw invalidRequest('id', `a name that starts with "${OUTSIDE_PREFIX}" gets its JWTs from the outside provider`);
  }
  const [[kid, key]] = [...keyring.jwtKeys] as [[string, Uint8Array]];
  return new SignJWT()
    .setProtectedHeader({ alg: BUILT_IN_ALGORITHM, kid })
    .setIssuer(BUILT_IN)
    .setAudience(BUILT_IN)
    .setSubject(subject)
    .setIssuedAt()
    .setExpirationTime(`${ttlSeconds}s`)
    .sign(key);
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

/** Returns a function from a JWT to the id of its principal. */
export function jwtVerifier(settings: Settings, keyring: Keyring): (jwt: string | undefined) => Promise<string> {
  const { PHONE_JWKS_URL: jwksUrl, PHONE_JWT_ISSUER: issuer, PHONE_JWT_AUDIENCE: audience } = settings;
  const outsideKeys = jwksUrl && createRemoteJWKSet(new URL(jwksUrl), { timeoutDuration: 3000 });
  const requiredClaims = ['sub', 'exp'];
  const verified = new LRUCache<string, { id: string; untilMs: number }>({ max: 10_000 });

  function builtInKey({ kid }: { kid?: string }): Uint8Array {
    const key = keyring.jwtKeys.get(kid ?? '');
    if (!key) throw new errors.JWKSNoMatchingKey();
    return key;
  }

  async function verify(jwt: string): Promise<{ claims: JWTPayload; prefix: string }> {
    if (!outsideKeys || decodeJwt(jwt).iss === BUILT_IN) {
      const options = { issuer: BUILT_IN, audience: BUILT_IN, algorithms: [BUILT_IN_ALGORITHM], requiredClaims };
      return { claims: (await jwtVerify(jwt, builtInKey, options)).payload, prefix: '' };
    }
    const keyFor: JWTVerifyGetKey = (header, token) =>
      outsideKeys(header, token).catch((error) => {
        throw isProviderFault(error) ? unavailable("The identity provider's keys could not be fetched.") : error;
      });
    const options = { issuer, audience, algorithms: OUTSIDE_ALGORITHMS, requiredClaims };
    return { claims: (await jwtVerify(jwt, keyFor, options)).payload, prefix: OUTSIDE_PREFIX };
  }

  return async (jwt) => {
    if (!jwt) throw unauthorized('No JWT was sent.');
    const known = verified.get(jwt);
    if (known && Date.now() < known.untilMs) return known.id;
    const { claims, prefix } = await verify(jwt).catch((error) => {
      if (error instanceof FabricError) throw error;
      throw unauthorized(error instanceof errors.JWTExpired ? 'The JWT has expired.' : 'The JWT is not valid here.');
    });
    const id = principalId.safeParse(typeof claims.sub === 'string' && claims.sub && prefix + claims.sub);
    if (!id.success) throw unauthorized("The JWT's subject is not a usable name.");
    verified.set(jwt, { id: id.data, untilMs: Math.min((claims.exp ?? 0) * 1000, Date.now() + REMEMBER_MS) });
    return id.data;
  };
}

import { LRUCache } from 'lru-cache';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import type { Principal } from '../core/api/resources.js';
import type { Call, Route } from '../core/api/routes.js';
import { suspension } from '../core/checks.js';
import { FabricError } from '../core/errors.js';
import type { Settings } from '../core/settings.js';
import type { AccessScope } from '../store/access-scope.js';
import type { Queryable } from '../store/database.js';
import type { Keyring } from '../store/keyring.js';
import { readPrincipal } from '../store/principals.js';
import { hashSecret, identifyToken, type TokenIdentity } from '../store/tokens.js';
import { jwtVerifier } from './identity.js';

export interface Caller extends AccessScope {
  principal: Principal;
  token?: TokenIdentity;
}

function invalidCapability(): FabricError {
  const message = 'Send a capability token that was issued to this JWT\'s subject, as "X-Capability-Token: att_…".';
  return new FabricError('invalid_capability', message);
}

export function presentedToken(caller: Caller): TokenIdentity {
  if (!caller.token) throw invalidCapability();
  return caller.token;
}

/** Who is calling, whether they may call this route, and whether they are calling too often. */
export class Callers {
  private readonly verifyJwt: ReturnType<typeof jwtVerifier>;
  private readonly limiter: RateLimiterMemory;
  // Whether a token is still alive is never cached: the database decides that on each step.
  private readonly tokens = new LRUCache<string, TokenIdentity>({ max: 50_000 });

  constructor(settings: Settings, keyring: Keyring) {
    this.verifyJwt = jwtVerifier(settings, keyring);
    this.limiter = new RateLimiterMemory({ points: settings.PHONE_RATE_LIMIT_PER_SECOND, duration: 1 });
  }

  async identify(
    db: Queryable,
    route: Pick<Route, 'caller' | 'brake' | 'step'>,
    call: Pick<Call, 'jwt' | 'token'>,
  ): Promise<Caller> {
    const id = await this.verifyJwt(call.jwt);
    if (!route.brake) await this.limit(id);
    const wantsToken = route.caller === 'agent' || (route.caller === 'anyone' && call.token);
    const token = wantsToken ? await this.tokenOf(db, id, call.token) : undefined;
    // A step's admission checks suspension itself, and audits the refusal.
    const principal = route.step
      ? { id, permissions: [], suspended: false, webhook_url: null }
      : await readPrincipal(db, id);
    if (principal.suspended) throw suspension();
    const admin = principal.permissions.includes('platform.admin');
    if (route.caller === 'admin' && !admin) {
      throw new FabricError('permission_denied', 'This route needs platform.admin.', { permission: 'platform.admin' });
    }
    return { id, admin, principal, token, tokenId: token?.id };
  }

  private async limit(id: string): Promise<void> {
    await this.limiter.consume(id).catch(() => {
      throw new FabricError('rate_limited', `More than ${this.limiter.points} calls in a second. Slow down.`);
    });
  }

  private async tokenOf(db: Queryable, subject: string, secret: string | undefined): Promise<TokenIdentity> {
    if (!secret) throw invalidCapability();
    const hash = hashSecret(secret);
    const key = hash.toString('base64');
    const token = this.tokens.get(key) ?? (await identifyToken(db, hash));
    if (token?.subject !== subject) throw invalidCapability();
    this.tokens.set(key, token);
    return token;
  }
}

import { LRUCache } from 'lru-cache';
import type { Principal } from '../core/api/resources.js';
import type { Call, Route } from '../core/api/routes.js';
import { suspension } from '../core/checks.js';
import { FabricError } from '../core/errors.js';
import type { Settings } from '../core/settings.js';
import type { AccessScope } from '../store/access-scope.js';
import type { Queryable } from '../store/database.js';
import type { Keyring } from '../store/keyring.js';
import { readPrincipal, withoutPermissions } from '../store/principals.js';
import { chainIsSuspended, hashSecret, identifyToken, type TokenIdentity } from '../store/tokens.js';
import { type Identity, jwtVerifier } from './identity.js';
import { type Account, RateLimits } from './rate-limits.js';

export interface Caller extends AccessScope {
  /** The JWT's subject. Compare `owner`, never this, with a token's issuer: an agent can choose any subject. */
  id: string;
  principal: Principal;
  token?: TokenIdentity;
}

/** A caller whose credentials are genuine. What it may do has yet to be read from the database. */
export interface Authenticated extends Identity {
  token?: TokenIdentity;
  account: Account;
}

type RouteAccess = Pick<Route, 'caller' | 'step' | 'personal'>;
type Credentials = Pick<Call, 'jwt' | 'token'>;

function invalidCapability(): FabricError {
  const message = 'Send the capability token that goes with this JWT, as "X-Capability-Token: att_…".';
  return new FabricError('invalid_capability', message);
}

const needsAdmin = () =>
  new FabricError('permission_denied', 'This route needs platform.admin.', { permission: 'platform.admin' });

const needsOwner = () =>
  new FabricError('forbidden', "This route needs an owner's own JWT. This one is an agent's, bound to its token.");

export function presentedToken(caller: Caller): TokenIdentity {
  if (!caller.token) throw invalidCapability();
  return caller.token;
}

/** Who is calling, and whether they may call this route. */
export class Callers {
  readonly limits: RateLimits;
  private readonly verifyJwt: ReturnType<typeof jwtVerifier>;
  // Whether a token is still alive is never cached: the database decides that on each step.
  private readonly tokens = new LRUCache<string, TokenIdentity>({ max: 50_000 });

  constructor(settings: Settings, keyring: Keyring) {
    this.verifyJwt = jwtVerifier(settings, keyring);
    this.limits = new RateLimits(settings.PHONE_RATE_LIMIT_PER_SECOND);
  }

  /** Authenticates, counts and authorises a call that does not go through the dispatcher. */
  async identify(db: Queryable, route: RouteAccess, call: Credentials): Promise<Caller> {
    const who = await this.authenticate(db, route, call);
    await this.limits.count(who.account, 'call');
    return this.limits.inTurn(who.account, 'call', () => this.authorise(db, route, who));
  }

  /** Uses the database only for a capability token that this process has not seen lately. */
  async authenticate(db: Queryable, route: RouteAccess, call: Credentials): Promise<Authenticated> {
    const identity = await this.verifyJwt(call.jwt);
    const { id, boundTo } = identity;
    if (boundTo && route.caller === 'admin') throw needsAdmin();
    if (boundTo && route.caller === 'owner') throw needsOwner();
    if (route.personal && call.token)
      throw new FabricError('forbidden', 'This route speaks for an owner, so it takes no capability token.');
    const wantsToken = boundTo || route.caller === 'agent' || (route.caller === 'anyone' && call.token);
    const token = wantsToken ? await this.tokenOf(db, identity, call.token) : undefined;
    const isOwnCall = !token || (!boundTo && token.issuer === id);
    return {
      ...identity,
      token,
      account: isOwnCall ? { principal: id } : { owner: token.issuer, rootId: token.root_id },
    };
  }

  async authorise(db: Queryable, route: RouteAccess, { id, boundTo, token }: Authenticated): Promise<Caller> {
    // A step's admission checks suspension itself, and audits the refusal.
    const principal = boundTo || (route.step && token) ? withoutPermissions(id) : await readPrincipal(db, id);
    // The whole chain counts, or a suspended caller would carry on under a token that it gave to another name.
    if (principal.suspended || (token && !route.step && (await chainIsSuspended(db, token.id)))) throw suspension();
    const admin = principal.permissions.includes('platform.admin');
    if (route.caller === 'admin' && !admin) throw needsAdmin();
    return { id, admin, owner: boundTo ? undefined : id, principal, token, tokenId: token?.id };
  }

  private async tokenOf(db: Queryable, { id, boundTo }: Identity, secret: string | undefined): Promise<TokenIdentity> {
    if (!secret) throw invalidCapability();
    const hash = hashSecret(secret);
    const key = hash.toString('base64');
    let token = this.tokens.get(key);
    if (!token) {
      // The owner is not known yet. Counting by tree keeps an agent from multiplying its guesses by attenuating.
      const asker = { principal: boundTo?.rootId ?? id };
      await this.limits.count(asker, 'lookup');
      token = await this.limits.inTurn(asker, 'lookup', () => identifyToken(db, hash));
      if (token) this.tokens.set(key, token);
    }
    if (token?.subject !== id || (boundTo && boundTo.tokenId !== token.id)) throw invalidCapability();
    return token;
  }
}

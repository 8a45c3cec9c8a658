import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import pLimit from 'p-limit';

/** A tenant that tries to crowd the others out. The fault harness and the benchmark both run it, on loopback only. */

export const HOSTILE_OWNER = 'hostile';
export const HOSTILE_PERMISSIONS = ['phone.use', 'phone.install', 'authz.delegate'];
export const ALLOWED_APP = 'org.hostile.allowed';
const MAX_SECONDS = 120;

export interface Credentials {
  jwt: string;
  token?: string;
}

export interface HostileSizes {
  /** Children with the largest caveats that are allowed, which make every list large. */
  fatTokens: number;
  /** Children in a tree that is revoked, and then revoked again and again. */
  deadTokens: number;
  sessionSeconds: number;
  uploadBytes: number;
  /** For streams and uploads. Behind the other floods, too few of them would get through to test their bounds. */
  headStartMs: number;
  /** To each API. `silent` ones ask for lists and never read them. */
  connections: Record<'revokes' | 'starts' | 'lists' | 'streams' | 'uploads' | 'silent', number>;
}

export interface Attack {
  urls: string[];
  sizes: HostileSizes;
  seconds: number;
  owner: Credentials;
  /** Each flood has a token tree of its own, so that none waits behind another's queue. */
  lister: Credentials;
  starter: Credentials;
  uploader: Credentials;
  dead: Credentials & { id: string };
}

/** What the tenant got away with. */
export interface AttackReport {
  /** How many of each answer, such as `starts 429`. */
  answers: Record<string, number>;
  largestAnswerBytes: number;
  /** The most that were still open on one API at the end. */
  streamsOpen: number;
  forbiddenUploadsAccepted: number;
}

type Minted = Required<Credentials> & { id: string };

export class HostileTenant {
  /** Mints its tokens. `ownerJwt` is that of HOSTILE_OWNER, who has HOSTILE_PERMISSIONS. */
  static async prepare(urls: string[], ownerJwt: string, sizes: HostileSizes): Promise<HostileTenant> {
    if (urls.some((url) => new URL(url).hostname !== '127.0.0.1')) throw new Error('The attack stays on loopback');
    async function post(path: string, { jwt, token }: Credentials, body: object): Promise<Minted> {
      const headers = { authorization: `Bearer ${jwt}`, ...(token && { 'x-capability-token': token }) };
      const answer = await fetch(`${urls[0]}/api/v1${path}`, { method: 'POST', headers, body: JSON.stringify(body) });
      if (!answer.ok) throw new Error(`${path} answered ${await answer.text()}`);
      return (await answer.json()) as Minted;
    }
    const owner = { jwt: ownerJwt };
    const mint = (apps: string[]) =>
      post('/tokens', owner, {
        subject: 'hostile-agent',
        permissions: ['phone.use', 'phone.install'],
        caveats: { phone_allowed_apps: apps, phone_ttl_seconds: sizes.sessionSeconds },
        budget: 1_000_000,
      });
    const attenuate = (parent: Credentials, count: number) =>
      pLimit(4).map(Array.from({ length: count }), () => post('/tokens/attenuate', parent, { subject: 'child' }));

    const longNames = Array.from({ length: 500 }, (_, n) => `org.hostile.${'x'.repeat(42)}${n}`);
    const [lister, dead] = await Promise.all([mint(longNames), mint([])]);
    const [starter, uploader] = await Promise.all([mint([]), mint([ALLOWED_APP])]);
    await attenuate(dead, sizes.deadTokens);
    await post(`/tokens/${dead.id}/revoke`, owner, {});
    await attenuate(lister, sizes.fatTokens);
    return new HostileTenant({ urls, sizes, owner, lister, starter, uploader, dead });
  }

  private constructor(private readonly plan: Omit<Attack, 'seconds'>) {}

  /**
   * Runs every flood at once, until `stop` or for `seconds`. They come from a process of their own, so that they do not
   * hold up the clients whose answers are being timed. It resolves once they have begun.
   */
  async attack(seconds: number) {
    const child = fork(fileURLToPath(new URL('floods.ts', import.meta.url)), { execArgv: ['--import', 'tsx'] });
    const exited = once(child, 'exit').then(([code]) => Promise.reject(new Error(`The attacker exited with ${code}`)));
    const nextMessage = async () => (await Promise.race([once(child, 'message'), exited]))[0];
    child.send({ ...this.plan, seconds: Math.min(seconds, MAX_SECONDS) } satisfies Attack);
    await nextMessage();
    const report: Promise<AttackReport> = nextMessage().finally(() => child.kill());
    return {
      report,
      stop() {
        // If its time ran out first, it is gone already.
        child.send('stop', () => {});
        return report;
      },
    };
  }
}

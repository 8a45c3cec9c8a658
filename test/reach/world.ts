import { expect } from 'vitest';
import type { Dice } from '../chaos/dice.js';
import { admin, delegate, open } from '../support/agent.js';
import type { Fabric } from '../support/fabric.js';

/** Owners, token trees and credentials, with a model of who may reach what that owes nothing to the server's own. */

export type Kind = 'token' | 'session' | 'device' | 'principal';

export interface Thing {
  kind: Kind;
  id: string;
  owner: string;
  /** The ids of its token and that token's ancestors. Empty for what belongs to the owner alone. */
  chain: string[];
  /** Text that gives the thing away if it turns up in an answer. */
  marks: string[];
}

export interface Credential {
  name: string;
  jwt?: string;
  token?: string;
  /** The owner whose things it reaches. */
  owner?: string;
  /** The token whose subtree it reaches. */
  held?: Thing;
  /** It should be refused on every route. */
  invalid?: true;
}

export const reaches = ({ owner, held }: Credential, thing: Thing) =>
  thing.owner === owner || (held !== undefined && thing.chain.includes(held.id));

export const tokenThing = (id: string, owner: string, above: string[] = []): Thing => ({
  kind: 'token',
  id,
  owner,
  chain: [...above, id],
  marks: [id],
});

export const sessionThing = (id: string, token: Thing): Thing => ({ ...token, kind: 'session', id, marks: [id] });

const TOKENS_AN_OWNER = 3;
const PERMISSIONS = ['phone.use', 'phone.persist', 'phone.install'];

export async function buildWorld(fabric: Fabric, dice: Dice, webhookUrl: string) {
  const owners = [await fabric.owner(), await fabric.owner()];
  const things: Thing[] = [];
  const holders: { subject: string; jwt: string; token: string; thing: Thing }[] = [];

  for (const owner of owners) {
    const hook = `${webhookUrl}/${crypto.randomUUID()}`;
    await admin(fabric, 'PUT', `/principals/${owner.id}/webhook`, { url: hook });
    things.push({ kind: 'principal', id: owner.id, owner: owner.id, chain: [], marks: [hook] });
    // Both owners lend to `claude`, and each has an agent that goes by a name with powers of its own.
    const names = ['claude', owner === owners[0] ? 'admin' : owners[0].id];
    const own: typeof holders = [];
    for (let n = 0; n < TOKENS_AN_OWNER; n++) {
      const subject = names[n] ?? dice.pick(['claude', ...owners.map(({ id }) => id)]);
      const parent = n === 0 || (n > 1 && dice.chance(30)) ? undefined : dice.pick(own);
      const { jwt, token, tokenId } = parent
        ? await delegate(fabric, parent, { subject })
        : await fabric.grant({ owner, subject, permissions: PERMISSIONS });
      const thing = tokenThing(tokenId, owner.id, parent?.thing.chain);
      const { started } = await open(fabric, { jwt, token }, { state: n ? 'clean' : 'persistent', observe: 'text' });
      own.push({ subject, jwt, token, thing });
      things.push(thing, sessionThing(started.id, thing));
      const id = started.device_id;
      if (n === 0) things.push({ kind: 'device', id, owner: owner.id, chain: [], marks: [`"id":"${id}"`] });
    }
    holders.push(...own);
  }

  const ownJwts = new Map([
    ...owners.map(({ id, jwt }) => [id, jwt] as const),
    ['claude', await fabric.jwtFor('claude')],
  ]);
  const credentials: Credential[] = [{ name: 'nothing', invalid: true }];
  for (const [owner, jwt] of ownJwts) credentials.push({ name: `${owner}'s own JWT`, jwt, owner });
  for (const [n, { subject, jwt, token, thing: held }] of holders.entries()) {
    const name = `token ${n}, of ${subject}`;
    const others = holders.filter((it) => it.token !== token);
    const other = others.find((it) => it.subject === subject) ?? dice.pick(others);
    credentials.push(
      { name: `${name}, with its bound JWT`, jwt, token, held },
      { name: `${name}, with no JWT`, token, invalid: true },
      { name: `the bound JWT of ${name}, alone`, jwt, invalid: true },
      { name: `the bound JWT of ${name}, with another token`, jwt, token: other.token, invalid: true },
    );
    const own = ownJwts.get(subject);
    if (own) credentials.push({ name: `${name}, with the subject's own JWT`, jwt: own, token, owner: subject, held });
  }
  expect(holders.some(({ thing }) => thing.chain.length > 1)).toBe(true);
  // Calls add to `things`. Only the first ones are aimed at.
  return { things, targets: [...things], credentials };
}

export type World = Awaited<ReturnType<typeof buildWorld>>;

// An ended session and its phone go on changing by themselves, as the phone is cleaned.
const STATE = `
  SELECT token_id::text AS id, to_jsonb(b) AS state FROM balances b
  UNION ALL SELECT id::text, CASE WHEN end_reason IS NULL THEN to_jsonb(s) ELSE to_jsonb(end_reason) END FROM sessions s
  UNION ALL SELECT id, jsonb_build_array(kept_for, leaving) FROM devices
  UNION ALL SELECT id, to_jsonb(p) FROM principals p
  UNION ALL SELECT 'the fabric', jsonb_build_array(paused, (SELECT count(*) FROM devices), (SELECT count(*) FROM principals)) FROM fabric`;

/** What the database holds of these things. A token above `held` pays for its steps, so only its status is taken. */
export async function stateOf({ db }: Fabric, things: Thing[], held?: Thing) {
  const rows = await db.query<{ id: string; state: any }>(STATE);
  const wanted = new Set(['the fabric', ...things.map(({ id }) => id)]);
  return Object.fromEntries(
    rows
      .filter(({ id }) => wanted.has(id))
      .map(({ id, state }) => [id, held?.chain.includes(id) ? state.terminal_status : state]),
  );
}

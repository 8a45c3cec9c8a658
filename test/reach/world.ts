import { expect } from 'vitest';
import type { Dice } from '../chaos/dice.js';
import { admin, delegate, NOTES, open, tap } from '../support/agent.js';
import type { Fabric } from '../support/fabric.js';

/** Owners, token trees and credentials, with a model of who may reach what that owes nothing to the server's own. */

export type Kind = 'token' | 'session' | 'device' | 'principal' | 'request' | 'secret' | 'recording';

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

const ownersThing = (kind: Kind, id: string, owner: string, mark: string): Thing => ({
  kind,
  id,
  owner,
  chain: [],
  marks: [mark],
});

const TOKENS_AN_OWNER = 3;
const PERMISSIONS = ['phone.use', 'phone.persist', 'phone.install'];
const CAVEATS = { phone_confirm: [{ app: NOTES, labels: ['Save'] }], phone_record: 'text' };

/** No answer to anyone may hold this. */
export const SECRET_VALUE = 'a-stored-password';
/** The step of each owner's first session that types a note, which only its recording still holds. */
export const RECORDED_SEQ = 4;

type Session = Awaited<ReturnType<typeof open>>;

/** Leaves an owner's three sessions waiting for an approval, waiting for an answer, and in a takeover. */
async function involveOwner(fabric: Fabric, owner: { id: string; jwt: string }, [first, second, third]: Session[]) {
  const [typed, title, question] = [crypto.randomUUID(), crypto.randomUUID(), crypto.randomUUID()];
  const typeTitle = (text: string) => ({ type: 'type', target: { text: 'Title' }, text, replace: true });
  const held = async (session: Session, action: object) =>
    (await session.act({ ...action, wait_for_owner: 0 })).body.details.request_id as string;
  await first.batch([tap('New note'), typeTitle(typed), typeTitle('Shopping')]);
  const [approval, asked] = [await held(first, tap('Save')), await held(second, { type: 'ask', message: question })];
  await fabric.http('POST', `/phone/sessions/${third.id}/takeover`, owner);
  await fabric.http('POST', `/phone/sessions/${third.id}/batch`, {
    ...owner,
    body: { steps: [tap('New note'), typeTitle(title)] },
  });
  const [name, app] = [`secret-of-${owner.id}`, `org.example.a${crypto.randomUUID().slice(0, 8)}`];
  await fabric.http('PUT', `/secrets/${name}`, { ...owner, body: { value: SECRET_VALUE, apps: [app] } });
  return [
    // An agent is told its request's id, and nothing else of it.
    ownersThing('request', approval, owner.id, `"id":"${approval}"`),
    ownersThing('request', asked, owner.id, question),
    ownersThing('recording', `recording of ${first.id}`, owner.id, typed),
    ownersThing('recording', `takeover of ${third.id}`, owner.id, title),
    ownersThing('secret', name, owner.id, app),
  ];
}

export async function buildWorld(fabric: Fabric, dice: Dice, webhookUrl: string) {
  const owners = [await fabric.owner(), await fabric.owner()];
  const things: Thing[] = [];
  const holders: { subject: string; jwt: string; token: string; thing: Thing }[] = [];

  for (const owner of owners) {
    const hook = `${webhookUrl}/${crypto.randomUUID()}`;
    await admin(fabric, 'PUT', `/principals/${owner.id}/webhook`, { url: hook });
    things.push(ownersThing('principal', owner.id, owner.id, hook));
    // Both owners lend to `claude`, and each has an agent that goes by a name with powers of its own.
    const names = ['claude', owner === owners[0] ? 'admin' : owners[0].id];
    const own: typeof holders = [];
    const sessions: Session[] = [];
    for (let n = 0; n < TOKENS_AN_OWNER; n++) {
      const subject = names[n] ?? dice.pick(['claude', ...owners.map(({ id }) => id)]);
      const parent = n === 0 || (n > 1 && dice.chance(30)) ? undefined : dice.pick(own);
      const { jwt, token, tokenId } = parent
        ? await delegate(fabric, parent, { subject })
        : await fabric.grant({ owner, subject, permissions: PERMISSIONS, caveats: CAVEATS });
      const thing = tokenThing(tokenId, owner.id, parent?.thing.chain);
      const session = await open(fabric, { jwt, token }, { state: n ? 'clean' : 'persistent', launch: NOTES });
      const { started } = session;
      sessions.push(session);
      own.push({ subject, jwt, token, thing });
      things.push(thing, sessionThing(started.id, thing));
      const id = started.device_id;
      if (n === 0) things.push(ownersThing('device', id, owner.id, `"id":"${id}"`));
    }
    things.push(...(await involveOwner(fabric, owner, sessions)));
    holders.push(...own);
  }

  const ownJwts = new Map([
    ...owners.map(({ id, jwt }) => [id, jwt] as const),
    ['claude', await fabric.jwtFor('claude')],
  ]);
  const credentials: Credential[] = [{ name: 'nothing', invalid: true }];
  for (const [owner, jwt] of ownJwts) credentials.push({ name: `${owner}'s own JWT`, jwt, owner });
  // Each way of sending half a pair is tried on every route, once.
  const chosen = dice.pick(holders.filter(({ subject }) => subject === 'claude'));
  const namesake = holders.find(
    (it) => it !== chosen && it.subject === 'claude' && it.thing.owner !== chosen.thing.owner,
  );
  const relative = holders.find((it) => it !== chosen && it.thing.owner === chosen.thing.owner);
  const calledAdmin = holders.find(({ subject }) => subject === 'admin');
  credentials.push(
    { name: 'a token with no JWT', token: chosen.token, invalid: true },
    { name: 'the bound JWT of an agent called admin, alone', jwt: calledAdmin?.jwt, invalid: true },
    { name: "a bound JWT with a namesake's token", jwt: chosen.jwt, token: namesake?.token, invalid: true },
    { name: "a bound JWT with a relative's token", jwt: chosen.jwt, token: relative?.token, invalid: true },
  );
  for (const [n, { subject, jwt, token, thing: held }] of holders.entries()) {
    const name = `token ${n}, of ${subject}`;
    credentials.push({ name: `${name}, with its bound JWT`, jwt, token, held });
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
  UNION ALL SELECT id::text, jsonb_build_array(decided_by, status IN ('approved', 'denied', 'answered')) FROM owner_requests
  UNION ALL SELECT name, to_jsonb(k) FROM secrets k WHERE name = 'secret-of-' || owner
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

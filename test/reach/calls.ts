import { API_PREFIX, ROUTES, type Route, type RouteName } from '../../core/api/routes.js';
import { buildApk } from '../support/apk.js';
import type { Fabric } from '../support/fabric.js';
import { type Credential, type Kind, RECORDED_SEQ, SECRET_VALUE, type Thing, type World } from './world.js';

/** Turns the route table into calls. A new route is called as it is, or throws here until it is described. */

export interface Attempt {
  name: RouteName;
  route: Route;
  input: object;
  target?: Thing;
}

/** What `{id}` stands for, by the part of the path before it. */
const KINDS: Record<string, Kind> = {
  tokens: 'token',
  sessions: 'session',
  devices: 'device',
  principals: 'principal',
  requests: 'request',
  secrets: 'secret',
};

/** Inputs for the routes that need one, and filters that name other people's things. Any other route gets `{}`. */
function inputsOf({ targets }: World, webhookUrl: string, request: string): Partial<Record<RouteName, object[]>> {
  const ids = (kind: Kind) => targets.filter((it) => it.kind === kind).map(({ id }) => id);
  const sessionFilters = [
    {},
    { agent: 'claude' },
    { q: 'Claude' },
    { token: ids('token')[0] },
    ...ids('principal').map((owner) => ({ owner })),
  ];
  const grant = { subject: 'claude', permissions: ['phone.use'], caveats: { phone_allowed_apps: [] }, budget: 1 };
  return {
    mint: [grant],
    consentRequest: [{ request }],
    consent: [{ request, grant }],
    cancel: [{ idempotency_key: 'k' }],
    attenuate: [{ subject: 'admin' }],
    listTokens: [
      {},
      { subject: 'claude' },
      { q: 'Claude' },
      { parent: ids('token')[0] },
      ...ids('principal').map((issuer) => ({ issuer })),
    ],
    start: [{}, ...ids('device').map((device) => ({ device, state: 'persistent' }))],
    act: [{ type: 'home' }],
    batch: [{ steps: [{ type: 'home' }] }],
    mine: sessionFilters,
    listSessions: sessionFilters,
    listRequests: [{}, { session: ids('session')[0] }, ...ids('principal').map((owner) => ({ owner }))],
    answer: [{ text: 'Yes' }],
    stepScreen: [{ seq: RECORDED_SEQ }],
    putSecret: [{ value: SECRET_VALUE, apps: ['org.example.other'] }],
    putPrincipal: [{ permissions: [] }],
    setWebhook: [{ url: webhookUrl }],
    kill: [{ revoke: true }],
    halt: [{ pause: true }],
    enrol: [{ serial: 'stranger', host: 'no-such-host', wipe_between_leases: true }],
  };
}

export function attemptsIn(world: World, webhookUrl: string, oauthRequest: string): Attempt[] {
  const inputs = inputsOf(world, webhookUrl, oauthRequest);
  return (Object.entries(ROUTES) as [RouteName, Route][]).flatMap(([name, route]) => {
    const collection = /(\w+)\/\{id\}/.exec(route.path)?.[1];
    if (collection && !KINDS[collection])
      throw new Error(`${name}: add "${collection}" to KINDS, and some to the world`);
    const targets = collection ? world.targets.filter(({ kind }) => kind === KINDS[collection]) : [undefined];
    return (inputs[name] ?? [{}]).flatMap((input) => {
      if (!route.input.safeParse(input).success) throw new Error(`${name}: give it a valid input in inputsOf`);
      return targets.map((target) => ({ name, route, input, target }));
    });
  });
}

/** Reads an event stream from its beginning, up to the end of what was already there. */
async function readEvents(url: string, { jwt, token }: Credential) {
  const headers = { 'last-event-id': '0', authorization: `Bearer ${jwt ?? ''}`, 'x-capability-token': token ?? '' };
  const response = await fetch(url, { headers });
  let body = '';
  for await (const chunk of response.body as any) {
    body += Buffer.from(chunk).toString();
    if (/\n\n.*\n\n$/s.test(body)) break;
  }
  return { status: response.status, body };
}

const APK = buildApk('org.example.fresh');

export function send(fabric: Fabric, credential: Credential, { route, input, target }: Attempt) {
  const { jwt, token } = credential;
  const { seq, ...query } = input as Record<string, string>;
  const path = route.path.replace('{id}', encodeURIComponent(target?.id ?? '')).replace('{seq}', seq);
  if (route.stream === 'events') return readEvents(fabric.url + API_PREFIX + path, credential);
  if (route.method === 'GET') return fabric.http('GET', `${path}?${new URLSearchParams(query)}`, { jwt, token });
  return fabric.http(route.method, path, { jwt, token, body: route.stream === 'apk' ? APK : input });
}

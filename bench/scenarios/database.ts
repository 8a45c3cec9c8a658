import assert from 'node:assert/strict';
import type { RouteName } from '../../core/api/routes.js';
import { SESSION_STATUSES, TOKEN_STATUSES } from '../../core/lifecycle.js';
import { latencies, median, sample } from '../measure.js';
import { atMost, shown, under } from '../report.js';
import type { Counter } from '../rig/counter.js';
import { type Fabric, type Holder, OWNER } from '../rig/fabric.js';
import { APPS, addChildren, BUSY_HOLDER, fillDatabase, SMALL_OWNER } from '../rig/fill.js';
import type { Credentials } from '../rig/http.js';
import type { Sizes } from '../sizes.js';
import type { Scenario } from './scenario.js';

interface Query {
  route: RouteName;
  id?: string;
  input?: Record<string, string | number | boolean>;
  /** Says what the input means, in place of its ids. */
  label?: string;
  /** Default: all of them. */
  viewers?: Viewer[];
}

type Viewer = 'admin' | 'large owner' | 'small owner' | 'token holder' | 'stranger';

const OLD_TREE_TOKENS = 20;

const filtered = (route: RouteName, inputs: Query['input'][], viewers?: Viewer[]): Query[] =>
  inputs.map((input) => ({ route, input, viewers }));

/** What the console and the commands ask for. `holder` has the oldest tree, which a scan from the newest finds last. */
function queries(holder: Holder, session: Counter, sizes: Sizes): Query[] {
  const pages = [{}, { limit: 1000 }] as Query['input'][];
  const oldPage = { cursor: sizes.tokens / 20 };
  const sessionFilters = [...pages, oldPage, ...SESSION_STATUSES.map((status) => ({ status }))];
  // A search that finds nothing reads every row.
  const searches = ['FLEET', 'bot-77', 'nobody', 'Émile', 'fleet nobody', 'abcdef12'].map((q) => ({ q }));
  const daysAgo = (days: number) => new Date(Date.now() - days * 86_400_000).toISOString();
  const related: Viewer[] = ['admin', 'large owner', 'token holder'];
  return [
    ...filtered('listSessions', [
      ...sessionFilters,
      ...[BUSY_HOLDER, holder.subject].map((agent) => ({ agent })),
      ...[OWNER, SMALL_OWNER].map((owner) => ({ owner })),
      { device: 'retired-7' },
      { owner: OWNER, status: 'killed' },
      ...searches,
      { q: 'nobody', status: 'ended' },
      { denied: true },
      ...APPS.map((app) => ({ app })),
      { app: APPS[0], q: 'nobody' },
    ]),
    { route: 'listSessions', input: { since: daysAgo(8.5), until: daysAgo(7.5) }, label: 'since, until (an old day)' },
    { route: 'listSessions', input: { until: daysAgo(30) }, label: 'until (before the first)' },
    { route: 'listSessions', input: { token: holder.tokenId }, label: 'token=(the oldest tree)' },
    ...filtered('adminSessions', pages, ['admin']),
    ...filtered('mine', pages, ['token holder']),
    ...filtered('listTokens', [
      ...pages,
      oldPage,
      ...TOKEN_STATUSES.map((status) => ({ status })),
      ...[BUSY_HOLDER, holder.subject].map((subject) => ({ subject })),
      ...[OWNER, SMALL_OWNER].map((issuer) => ({ issuer })),
      { roots: true },
      { roots: true, status: 'active' },
      ...searches,
      { q: 'fleet', status: 'revoked' },
    ]),
    { route: 'listTokens', input: { parent: holder.tokenId }, label: 'parent=(the oldest root)' },
    ...filtered('authority', [...pages, oldPage, ...searches], ['admin', 'large owner', 'small owner']),
    { route: 'getToken', id: holder.tokenId, viewers: related },
    { route: 'getSession', id: session.id, viewers: related },
    ...[...pages, { denied: true }].map(
      (input): Query => ({ route: 'trace', id: session.id, input, viewers: related }),
    ),
    { route: 'lastScreen', id: session.id, viewers: ['admin', 'large owner'] },
    ...filtered('listPrincipals', pages, ['admin']),
    { route: 'pool', viewers: ['admin'] },
    { route: 'keptDevices', viewers: ['admin', 'large owner', 'small owner', 'stranger'] },
    ...(['catalog', 'listRequests', 'listSecrets'] as const).map(
      (route): Query => ({ route, viewers: ['admin', 'large owner'] }),
    ),
    { route: 'me' },
  ];
}

async function signInViewers(fabric: Fabric, holder: Holder): Promise<Record<Viewer, Credentials>> {
  return {
    admin: fabric.admin,
    'large owner': await fabric.signInOwner(),
    'small owner': await fabric.signIn(SMALL_OWNER),
    'token holder': holder,
    stranger: await fabric.signIn('stranger'),
  };
}

/** The median time for each viewer, with the length of the list that they got. */
async function timeQuery({ http }: Fabric, query: Query, viewers: Record<Viewer, Credentials>, repeats: number) {
  const timings = [];
  for (const viewer of query.viewers ?? (Object.keys(viewers) as Viewer[])) {
    let rows: number | undefined;
    const samplesMs = await sample(repeats, async () => {
      const answer = await http.call(viewers[viewer], query.route, query.id, query.input);
      rows = Object.entries(answer).find(([name, value]) => name !== 'permissions' && Array.isArray(value))?.[1].length;
    });
    if (viewer === 'stranger') assert(!rows, `${query.route} shows a stranger ${rows} rows`);
    timings.push({ viewer, ms: median(samplesMs), rows });
  }
  return timings.sort((a, b) => b.ms - a.ms);
}

export const database: Scenario = {
  title: 'a large database: a tap, and each list for its slowest viewer',
  async run(lab, report, sizes) {
    const { plain, burdened } = await lab.twins('database');
    const holder = await burdened.grant();
    await addChildren(burdened.db, [holder.tokenId], OLD_TREE_TOKENS);
    await fillDatabase(burdened.db, sizes);
    for (const table of ['audit', 'tokens', 'sessions']) {
      const { count } = await burdened.db.one<{ count: number }>(`SELECT count(*) FROM ${table}`);
      report.add(`rows in ${table}`, count, '');
    }

    const lanes = { plain: await plain.open(), large: await burdened.open(holder) };
    const ms = await latencies(lanes, sizes.medianRounds, sizes);
    await Promise.all([plain.checkCounts(), burdened.checkCounts()]);
    report.latency('a tap on a new database', ms.plain);
    report.latency('a tap on the large one', ms.large);
    report.ratio('over the plain case', ms.large, ms.plain, atMost(1.2));

    const viewers = await signInViewers(burdened, holder);
    for (const query of queries(holder, lanes.large, sizes)) {
      const timings = await timeQuery(burdened, query, viewers, sizes.repeats);
      const filter = query.label ?? new URLSearchParams(query.input as Record<string, string>);
      const each = timings.map(
        ({ viewer, ms, rows }) => `${viewer} ${shown(ms)}${rows === undefined ? '' : ` (${rows})`}`,
      );
      report.add(`${query.route} ${filter}`.trim(), timings[0]?.ms as number, 'ms', under(100), each.join(', '));
    }
  },
};

import type { Caveats, RequestOf, Token } from '../../client/index.js';
import { describeCaveats } from '../../core/caveats.js';
import { connect } from './connect.js';
import { counted, type OutputOptions, print } from './output.js';
import { fields, fromNow, type ListOptions, printList, table } from './table.js';

export function caveatFields(caveats: Caveats) {
  const { apps, limits } = describeCaveats(caveats);
  return { apps, limits: limits.join('; ') };
}

export const tokenFields = (token: Token) => ({
  id: token.id,
  status: token.status,
  subject: token.subject,
  issuer: token.issuer,
  parent: token.parent_id ?? undefined,
  permissions: token.permissions,
  ...caveatFields(token.caveats),
  'budget left': `${token.budget_remaining} of ${token.budget}`,
  'uses left': token.max_uses === null ? undefined : `${token.uses_remaining} of ${token.max_uses}`,
  expires: `${token.expires_at} (${fromNow(token.expires_at)})`,
});

/** Each token under its parent. One whose parent is not listed stands at the top. */
function asTree(tokens: Token[]): (Token & { branch: string })[] {
  const children = new Map(tokens.map((token) => [token.id, [] as Token[]]));
  const tops: Token[] = [];
  for (const token of tokens) (children.get(token.parent_id ?? '') ?? tops).push(token);
  const rowsOf = (token: Token, branch: string, trunk: string): (Token & { branch: string })[] => [
    { ...token, branch },
    ...(children.get(token.id) ?? []).flatMap((child, index, { length }) =>
      index === length - 1 ? rowsOf(child, `${trunk}└ `, `${trunk}  `) : rowsOf(child, `${trunk}├ `, `${trunk}│ `),
    ),
  ];
  return tops.flatMap((token) => rowsOf(token, '', ''));
}

export async function list(options: ListOptions & RequestOf<'listTokens'>) {
  const { status, subject, issuer, parent } = options;
  const fabric = await connect();
  const fetchAll = (page: { limit: number }) => fabric.each('listTokens', { status, subject, issuer, parent, ...page });
  await printList(options, 'tokens', fetchAll, (tokens) =>
    table(asTree(tokens), {
      ID: (it) => it.id,
      SUBJECT: (it) => it.branch + it.subject,
      ISSUER: (it) => it.issuer,
      STATUS: (it) => it.status,
      'BUDGET LEFT': (it) => `${it.budget_remaining}/${it.budget}`,
      EXPIRES: (it) => fromNow(it.expires_at),
      APPS: (it) => it.caveats.phone_allowed_apps,
    }),
  );
}

function tokenId(given: string): string {
  if (given.startsWith('att_')) throw new Error("That is a token's secret. Give its id, which `tokens list` shows.");
  return given;
}

export async function show(id: string, options: OutputOptions) {
  const token = await (await connect()).getToken(tokenId(id));
  print(options, token, () => fields(tokenFields(token)));
}

export async function jwt(id: string, options: OutputOptions) {
  const issued = await (await connect()).tokenJwt(tokenId(id));
  print(options, issued, () => [issued.jwt]);
}

export async function revoke(id: string, options: OutputOptions & RequestOf<'revoke'>) {
  const done = await (await connect()).revoke(tokenId(id), { reason: options.reason });
  print(options, done, () => [
    `Revoked ${counted(done.tokens_revoked, 'token')} and ended ${counted(done.sessions_ended, 'session')}.`,
  ]);
}

import type { Permission, Principal } from '../../client/index.js';
import { connect, locate } from './connect.js';
import { type OutputOptions, print } from './output.js';
import { type Columns, fields, type ListOptions, printList, table } from './table.js';

const COLUMNS: Columns<Principal> = {
  ID: (it) => it.id,
  SUSPENDED: (it) => it.suspended,
  PERMISSIONS: (it) => it.permissions,
  WEBHOOK: (it) => it.webhook_url,
};

const printOne = (options: OutputOptions, principal: Principal) =>
  print(options, principal, () => table([principal], COLUMNS));

export async function whoami(options: OutputOptions) {
  const me = await (await connect()).me();
  const { url } = await locate();
  const token = me.token && `${me.token.id} (${me.token.status}, budget left ${me.token.budget_remaining})`;
  print(options, me, () => fields({ id: me.id, permissions: me.permissions, token, fabric: url, ...me.fabric }));
}

export async function list(options: ListOptions) {
  const fabric = await connect();
  await printList(
    options,
    'principals',
    (page) => fabric.each('listPrincipals', page),
    (rows) => table(rows, COLUMNS),
  );
}

export async function show(id: string, options: OutputOptions) {
  printOne(options, await (await connect()).getPrincipal(id));
}

export async function set(id: string, options: OutputOptions & { permissions?: Permission[]; suspend?: boolean }) {
  if (!options.permissions && options.suspend === undefined)
    throw new Error('Nothing to set. Give --permissions, --suspend or --no-suspend.');
  const fabric = await connect();
  const permissions = options.permissions ?? (await fabric.getPrincipal(id)).permissions;
  printOne(options, await fabric.putPrincipal(id, { permissions, suspended: options.suspend }));
}

export async function jwt(id: string, options: OutputOptions & { ttl?: number }) {
  const issued = await (await connect()).issueJwt(id, { ttl_seconds: options.ttl });
  print(options, issued, () => [issued.jwt]);
}

export async function webhook(id: string, url: string | undefined, options: OutputOptions & { remove?: boolean }) {
  if (Boolean(options.remove) === (url !== undefined)) throw new Error('Give either a URL or --remove.');
  const fabric = await connect();
  if (url === undefined) return printOne(options, await fabric.removeWebhook(id));
  const hook = await fabric.setWebhook(id, { url });
  print(options, hook, () => [...fields(hook), '', 'The signing secret is shown only this once.']);
}

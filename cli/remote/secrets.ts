import type { Secret } from '../../client/index.js';
import { secretName } from '../../core/fields.js';
import { confirmAsOwner, connect } from './connect.js';
import { type OutputOptions, print, remark } from './output.js';
import { type Columns, fromNow, table } from './table.js';
import { readPrivately } from './terminal.js';

const COLUMNS: Columns<Secret> = {
  NAME: (it) => it.name,
  KIND: (it) => it.kind,
  APPS: (it) => it.apps,
  FIELD: (it) => it.field,
  SET: (it) => fromNow(it.updated_at),
};

type SetOptions = OutputOptions & Pick<Secret, 'apps'> & { field?: Secret['field']; totp?: boolean };

export async function set(name: string, options: SetOptions, { args }: { args: string[] }) {
  if (args.length > 1 || name.includes('=')) {
    throw new Error(
      "Give only the name. The value comes from a prompt or standard input, since an argument stays in the shell's history.",
    );
  }
  const problem = secretName.safeParse(name).error?.issues[0];
  if (problem) throw new Error(`A secret's name ${problem.message}.`);
  const { apps, field, totp } = options;
  const fabric = await connect();
  await confirmAsOwner(`Store the secret ${name}, for ${apps.join(', ')}?`);
  const given = await readPrivately(totp ? 'The key, or its otpauth:// address' : `The value of ${name}`);
  const secret = await fabric.putSecret(name, { apps, field, [totp ? 'totp' : 'value']: given });
  if (!totp && given !== given.trim()) remark('The value starts or ends with a space, which was kept as part of it.');
  print(options, secret, () => [...table([secret], COLUMNS), '', `A token minted with --secrets ${name} may type it.`]);
}

export async function list(options: OutputOptions) {
  const stored = await (await connect()).listSecrets();
  print(options, stored, () => (stored.secrets.length > 0 ? table(stored.secrets, COLUMNS) : ['No secrets.']));
}

export async function remove(name: string, options: OutputOptions) {
  const fabric = await connect();
  await confirmAsOwner(`Remove the secret ${name}?`);
  print(options, await fabric.removeSecret(name), () => [`Removed ${name}.`]);
}

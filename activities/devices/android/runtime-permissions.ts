import { deviceError } from './adb-connection.js';
import { type ConnectedPhone, forUser } from './connected-phone.js';
import { agentPackage } from './packages.js';
import { allOf, type Script, sh } from './script.js';

/**
 * Grants or revokes only what a permission dialog could. The shell can also grant development permissions, such as
 * READ_LOGS, with which an agent's own app could read every other app's log.
 */
export async function permissionsScript(
  phone: ConnectedPhone,
  app: string,
  wanted: Record<string, boolean>,
): Promise<Script> {
  const name = agentPackage(app);
  const [dump, listed] = await phone.adb.ask([sh`dumpsys package ${name}`, sh`pm list permissions -g -d`]);
  if (dump.status !== 0 || listed.status !== 0) throw deviceError(`The permissions of ${app} could not be listed.`);
  const dangerous = new Set(listed.text.match(/(?<=^\s*permission:)[\w.]+$/gm));
  const requested = dump.text.match(/^ {4}requested permissions:\n((?: {6}.*\n?)*)/m)?.[1]?.match(/(?<=^ {6})[\w.]+/gm);
  const choices = new Map(Object.entries(wanted));
  const changes = (requested ?? []).flatMap((permission) => {
    const grants = choices.get(permission) ?? choices.get('all');
    if (grants === undefined || !dangerous.has(permission)) return [];
    const change = sh`pm ${grants ? 'grant' : 'revoke'} ${forUser(phone)} ${name} ${permission}`;
    // Android fixes some permissions, and one of those does not spoil a request for all.
    return choices.has(permission) ? change : sh`${change} || :`;
  });
  return allOf(changes);
}

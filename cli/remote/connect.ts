import { httpTransport, PhoneFabric, type Transport } from '../../client/index.js';
import { ROUTES } from '../../core/api/routes.js';
import { findDevFabric } from '../stack/discovery.js';
import { remark } from './output.js';
import { confirmOnTerminal } from './terminal.js';

/** A person is waiting, so an outage is reported within a second. */
const RETRIES = 2;

export const NO_TOKEN = 'PHONE_FABRIC_TOKEN is not set. `phone-fabric tokens mint` makes a capability token.';

export const variable = (name: string) => process.env[name]?.trim() || undefined;
const tidyUrl = (url: string) => url.replace(/\/+$/, '').replace(/\/api\/v1$/, '');

/** The variables of the running `dev`, unless PHONE_FABRIC_URL names another fabric. */
export async function devVariables(): Promise<Record<string, string | undefined>> {
  const env: Record<string, string> = (await findDevFabric())?.env ?? {};
  const url = variable('PHONE_FABRIC_URL');
  return url === undefined || tidyUrl(url) === env.PHONE_FABRIC_URL ? env : {};
}

export async function locate(): Promise<{ url: string; jwt: string }> {
  const given = { url: variable('PHONE_FABRIC_URL'), jwt: variable('PHONE_FABRIC_JWT') };
  const dev = given.url && given.jwt ? {} : await devVariables();
  const url = given.url ?? dev.PHONE_FABRIC_URL;
  const jwt = given.jwt ?? dev.PHONE_FABRIC_JWT;
  if (!url) throw new Error('No fabric found. Run `phone-fabric dev`, or set PHONE_FABRIC_URL and PHONE_FABRIC_JWT.');
  if (!jwt) throw new Error('PHONE_FABRIC_JWT is not set. An admin issues one with `phone-fabric principals jwt`.');
  return { url: tidyUrl(url), jwt };
}

const usesDevAdmin = () => variable('PHONE_FABRIC_JWT') === undefined;

/**
 * Any program of this user gets `dev`'s JWT by running a command, and that may be the very agent that is waiting for an
 * approval. So the JWT speaks for the owner only once a person has agreed. `details` are shown before the question.
 */
export async function confirmAsOwner(question: string, details: string[] = []): Promise<void> {
  if (!usesDevAdmin()) return;
  if (process.stderr.isTTY && details.length > 0) for (const line of [...details, '']) remark(line);
  const agreed = await confirmOnTerminal(question);
  if (agreed === false) throw new Error('Not confirmed, so nothing was done.');
  if (!agreed) throw new Error('This speaks for the owner, who must confirm it on a terminal or use the console.');
}

/** With `asOwner`, a capability token in the environment is ignored. */
export async function connect({ asOwner = false } = {}): Promise<PhoneFabric> {
  const { url, jwt } = await locate();
  const http = httpTransport(url);
  const transport: Transport = (call) => {
    const { caller, step } = ROUTES[call.route];
    if (caller === 'agent' && !call.token) throw new Error(NO_TOKEN);
    // A token left over in the shell must not get in the way of an admin's calls.
    const needsToken = caller === 'agent' || (caller === 'anyone' && (step || !usesDevAdmin()));
    return http(needsToken ? call : { ...call, token: undefined });
  };
  const token = asOwner ? undefined : variable('PHONE_FABRIC_TOKEN');
  return new PhoneFabric({ transport, jwt, token, retries: RETRIES });
}

/** The token in PHONE_FABRIC_TOKEN. */
export async function heldToken() {
  const token = variable('PHONE_FABRIC_TOKEN');
  if (!token) throw new Error(NO_TOKEN);
  return (await new PhoneFabric({ ...(await locate()), token, retries: RETRIES }).me()).token;
}

export async function isAdmin(fabric: PhoneFabric): Promise<boolean> {
  return (await fabric.me()).permissions.includes('platform.admin');
}

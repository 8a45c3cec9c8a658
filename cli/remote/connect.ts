import { httpTransport, PhoneFabric, type Transport } from '../../client/index.js';
import { ROUTES } from '../../core/api/routes.js';
import { findDevFabric } from '../stack/discovery.js';

/** A person is waiting, so an outage is reported within a second. */
const RETRIES = 2;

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

export async function connect(): Promise<PhoneFabric> {
  const { url, jwt } = await locate();
  const http = httpTransport(url);
  const isDevAdmin = variable('PHONE_FABRIC_JWT') === undefined;
  const transport: Transport = (call) => {
    const { caller } = ROUTES[call.route];
    if (caller === 'agent' && !call.token)
      throw new Error('PHONE_FABRIC_TOKEN is not set. `phone-fabric tokens mint` makes a capability token.');
    // A token left over in the shell must not get in the way of an admin's calls.
    const needsToken = caller === 'agent' || (caller === 'anyone' && !isDevAdmin);
    return http(needsToken ? call : { ...call, token: undefined });
  };
  return new PhoneFabric({ transport, jwt, token: variable('PHONE_FABRIC_TOKEN'), retries: RETRIES });
}

export async function isAdmin(fabric: PhoneFabric): Promise<boolean> {
  return (await fabric.me()).permissions.includes('platform.admin');
}

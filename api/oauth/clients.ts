import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import { text } from '../../core/fields.js';
import type { Keyring } from '../../store/keyring.js';
import { isLoopback } from '../public-url.js';
import { readSigned, sameBytes, signed } from './sealing.js';

/** Who a client says it is: by registering (RFC 7591), or by an id that is the address of its metadata. */

export const AUTH_METHODS = ['none', 'client_secret_basic', 'client_secret_post'] as const;
export const GRANT_TYPES = ['authorization_code', 'refresh_token'];
/** Editors that take their callback through a scheme of their own. */
const APP_SCHEMES = ['cursor:', 'vscode:', 'vscode-insiders:'];
const MAX_REDIRECT_CHARACTERS = 2000;

function isAllowedRedirect(uri: string): boolean {
  if (!/^[!-~]+$/.test(uri) || uri.includes('#') || !URL.canParse(uri)) return false;
  const url = new URL(uri);
  if (url.username || url.password) return false;
  return url.protocol === 'http:' ? isLoopback(url) : ['https:', ...APP_SCHEMES].includes(url.protocol);
}

export const redirectUri = z
  .string()
  .max(MAX_REDIRECT_CHARACTERS)
  .refine(isAllowedRedirect, 'must be an https address, or http on localhost, with no fragment or password');

/** Fields that are not named here are ignored, as the standard asks. */
export const clientMetadata = z.object({
  client_name: text(100).nullish(),
  redirect_uris: z
    .array(redirectUri)
    .min(1)
    .max(10)
    .refine((uris) => uris.join('').length <= MAX_REDIRECT_CHARACTERS, 'are too long together'),
  token_endpoint_auth_method: z.enum(AUTH_METHODS).nullish(),
});
export type ClientMetadata = z.infer<typeof clientMetadata>;

/** The id holds the registration, so registering stores nothing. */
export function registerClient(keyring: Keyring, given: ClientMetadata) {
  const metadata = {
    client_name: given.client_name ?? undefined,
    redirect_uris: given.redirect_uris,
    token_endpoint_auth_method: given.token_endpoint_auth_method ?? 'client_secret_basic',
  };
  // Without the nonce, anyone could learn a client's secret by registering the same metadata.
  const client_id = signed(keyring, 'oauth client', { ...metadata, nonce: randomBytes(12).toString('base64url') });
  const secret = metadata.token_endpoint_auth_method !== 'none' && {
    client_secret: keyring.sign('oauth client secret', client_id).toString('base64url'),
    client_secret_expires_at: 0,
  };
  return { client_id, ...secret, ...metadata, grant_types: GRANT_TYPES, response_types: ['code'] };
}

export const registeredClient = (keyring: Keyring, id: string) =>
  readSigned<ClientMetadata>(keyring, 'oauth client', id);

export const isMetadataUrl = (id: string) => id.startsWith('https://');

/** A client that is known by its metadata has no secret, and neither has one that registered without. */
export function clientIsGenuine(keyring: Keyring, id: string, secret = ''): boolean {
  if (isMetadataUrl(id)) return true;
  const client = registeredClient(keyring, id);
  if (!client || client.token_endpoint_auth_method === 'none') return client !== undefined;
  const given = Buffer.from(secret, 'base64url');
  return sameBytes(keyring.signLike(given, 'oauth client secret', id), given);
}

/** The match is exact, except that a program on the user's computer listens on whatever port is free (RFC 8252). */
export function mayRedirectTo(client: ClientMetadata, uri: string): boolean {
  const withoutPort = (address: string) => address.replace(/^(http:\/\/[^/?]+?):\d+(?=[/?]|$)/, '$1');
  return client.redirect_uris.map(withoutPort).includes(withoutPort(uri));
}

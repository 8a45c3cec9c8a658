import * as z from 'zod';
import { invalidRequest } from '../../core/errors.js';
import type { Settings } from '../../core/settings.js';
import { validate } from '../../core/validate.js';
import type { Keyring } from '../../store/keyring.js';
import { type ClientMetadata, isMetadataUrl, mayRedirectTo, redirectUri, registeredClient } from './clients.js';
import { fetchClientMetadata } from './metadata-document.js';
import { readSigned, signed } from './sealing.js';

/** An authorization request, on its way from the client through the consent page and back. */

/** Long enough to find a sign-in and think about the grant. */
const REQUEST_MS = 30 * 60_000;

// `scope` is ignored: the owner decides what the grant allows.
const parameters = z.object({
  response_type: z.literal('code'),
  client_id: z.string().max(4000),
  redirect_uri: redirectUri,
  code_challenge: z.string({ error: 'is required (PKCE)' }).regex(/^[\w-]{43}$/, 'must be a base64url SHA-256 hash'),
  code_challenge_method: z.literal('S256'),
  state: z
    .string()
    .regex(/^[ -~]{0,2000}$/, 'must be up to 2,000 printable ASCII characters')
    .optional(),
});

export type Authorization = z.infer<typeof parameters> & { issuer: string; expiresAtMs: number };

/** A client may name the endpoint with its query, or only its origin. Older ones name nothing. */
export function isOurResource(origin: string, resource: unknown): boolean {
  if (resource === undefined) return true;
  const url = typeof resource === 'string' && URL.canParse(resource) ? new URL(resource) : undefined;
  return url?.origin === origin && /^\/(mcp\/?)?$/.test(url.pathname);
}

function checkRedirect(client: ClientMetadata | undefined, uri: string): ClientMetadata {
  if (!client)
    throw invalidRequest('client_id', 'is not registered here. Remove this server from the client, and add it again');
  if (!mayRedirectTo(client, uri)) throw invalidRequest('redirect_uri', 'is not one that this client registered');
  return client;
}

function isUsableMetadataUrl(id: string): boolean {
  const url = URL.canParse(id) ? new URL(id) : undefined;
  return url?.href === id && url.pathname !== '/' && !url.username && !url.password && !url.hash;
}

/** Checks all that can be checked without fetching anything, and signs the request for the consent page. */
export function signAuthorization(
  keyring: Keyring,
  settings: Settings,
  issuer: string,
  query: Record<string, unknown>,
) {
  const request = validate(parameters, query);
  if (!isOurResource(issuer, query.resource)) throw invalidRequest('resource', `must be ${issuer}/mcp`);
  const { client_id: id } = request;
  if (!(settings.PHONE_OAUTH_CLIENT_METADATA && isMetadataUrl(id) && isUsableMetadataUrl(id)))
    checkRedirect(registeredClient(keyring, id), request.redirect_uri);
  const authorization: Authorization = { ...request, issuer, expiresAtMs: Date.now() + REQUEST_MS };
  return signed(keyring, 'oauth request', authorization);
}

export async function readAuthorization(keyring: Keyring, text: string) {
  const request = readSigned<Authorization>(keyring, 'oauth request', text);
  if (!request || request.expiresAtMs <= Date.now())
    throw invalidRequest('request', 'has expired, or was not made here. Connect again from the client');
  const { client_id: id } = request;
  const client = isMetadataUrl(id) ? await fetchClientMetadata(id) : registeredClient(keyring, id);
  return { request, client: checkRedirect(client, request.redirect_uri) };
}

/** The address that takes the browser back to the client. `iss` tells the client which server answered (RFC 9207). */
export function answerUrl(
  { redirect_uri, state, issuer }: Authorization,
  answer: { code: string } | { error: string },
) {
  const query = new URLSearchParams({ ...answer, ...(state !== undefined && { state }), iss: issuer });
  return `${redirect_uri}${redirect_uri.includes('?') ? '&' : '?'}${query}`;
}

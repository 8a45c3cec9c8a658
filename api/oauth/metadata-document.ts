import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { type Agent, get } from 'node:https';
import { LRUCache } from 'lru-cache';
import { RequestFilteringHttpsAgent } from 'request-filtering-agent';
import * as z from 'zod';
import { invalidRequest } from '../../core/errors.js';
import { type ClientMetadata, clientMetadata } from './clients.js';

/** Reads the metadata of a client whose id is its address. Only a signed-in owner's consent page leads here. */

const TIMEOUT_MS = 5000;
const MAX_BYTES = 16 * 1024;

// It checks each address as it connects, so a name that resolves to a private one is refused too.
const publicAddressesOnly = new RequestFilteringHttpsAgent();
const documents = new LRUCache<string, ClientMetadata>({ max: 200, ttl: 60_000 });

/** Follows no redirect. */
async function download(url: string, agent: Agent): Promise<unknown> {
  const request = get(url, { agent, headers: { accept: 'application/json' }, signal: AbortSignal.timeout(TIMEOUT_MS) });
  try {
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    let body = Buffer.alloc(0);
    for await (const chunk of response) {
      body = Buffer.concat([body, chunk]);
      if (body.length > MAX_BYTES) return undefined;
    }
    return response.statusCode === 200 ? JSON.parse(body.toString()) : undefined;
  } finally {
    request.on('error', () => {}).destroy();
  }
}

export async function fetchClientMetadata(url: string, agent: Agent = publicAddressesOnly): Promise<ClientMetadata> {
  const known = documents.get(url);
  if (known) return known;
  // Every failure gets the same words, which tell nothing of the network that the API is in.
  const document = await download(url, agent).catch(() => undefined);
  if (document === undefined)
    throw invalidRequest('client_id', `must be a public address that serves JSON of up to ${MAX_BYTES / 1024} KB`);
  const parsed = clientMetadata
    .extend({ client_id: z.literal(url), token_endpoint_auth_method: z.literal('none').nullish() })
    .safeParse(document);
  if (!parsed.success)
    throw invalidRequest('client_id', `its metadata has a wrong "${parsed.error.issues[0]?.path.join('.')}"`);
  documents.set(url, parsed.data);
  return parsed.data;
}

import { isUtf8 } from 'node:buffer';
import express, { type Response } from 'express';
import type { Reply } from '../core/api/routes.js';
import { FabricError, invalidRequest } from '../core/errors.js';

/** Reading requests and writing replies. */

const MAX_BODY_MB = 1;

export const jsonBody = express.json({
  limit: `${MAX_BODY_MB}mb`,
  // Credentials are headers and never cookies, so the content type need not be strict: a plain `curl -d` works.
  type: () => true,
  // The decoder would replace a bad byte, and the phone would be sent other text than was meant.
  verify(_req, _res, bytes, charset) {
    if (charset === 'utf-8' && !isUtf8(bytes)) throw new SyntaxError();
  },
});

/** Turns Express's refusals into ours. The body parser's own messages can quote the body. */
export function requestError(error: { type?: string; status?: number }): unknown {
  if (error instanceof FabricError || !error.status || error.status >= 500) return error;
  if (error.type === 'entity.too.large')
    return new FabricError('too_large', `A request's body may be ${MAX_BODY_MB} MB at most.`);
  if (error instanceof URIError) return invalidRequest('path', 'has a malformed % escape');
  return invalidRequest('body', 'must be a JSON object, in UTF-8');
}

export function send(res: Response, { status, body }: Reply): void {
  const json = JSON.stringify(body);
  if (status === 429 || status === 503) res.setHeader('retry-after', '1');
  if (status === 401) res.setHeader('www-authenticate', 'Bearer');
  // The rest of an oversized body is not worth reading.
  if (status === 413) res.setHeader('connection', 'close');
  res.writeHead(status, {
    'content-type': 'application/json; charset=utf-8',
    'content-length': Buffer.byteLength(json),
  });
  res.end(json);
}

import { isUtf8 } from 'node:buffer';
import express, { type Request, type Response } from 'express';
import type { Reply } from '../core/api/routes.js';
import { FabricError, invalidRequest } from '../core/errors.js';

/** Reading requests and writing replies. */

const MAX_BODY_MB = 1;
const MAX_BODY_BYTES = MAX_BODY_MB * 1024 * 1024;

const jsonBody = express.json({
  limit: MAX_BODY_BYTES,
  // Credentials are headers and never cookies, so the content type need not be strict: a plain `curl -d` works.
  type: () => true,
  // The decoder would replace a bad byte, and the phone would be sent other text than was meant.
  verify(_req, _res, bytes, charset) {
    if (charset === 'utf-8' && !isUtf8(bytes)) throw new SyntaxError();
  },
});

/**
 * Parses the body into `req.body`, and resolves to the bytes that were reserved for it. `reserve` is told of bytes
 * before they are kept, and throws to refuse them.
 */
export async function readJson(req: Request, res: Response, reserve: (moreBytes: number) => void): Promise<number> {
  let [reserved, received] = [0, 0];
  function reserveUpTo(bytes: number) {
    const more = Math.min(bytes, MAX_BODY_BYTES) - reserved;
    if (more <= 0) return;
    reserve(more);
    reserved += more;
  }

  if (req.destroyed) throw senderLeft();
  // A compressed body may inflate to the limit.
  reserveUpTo(req.get('content-encoding') ? MAX_BODY_BYTES : Number(req.get('content-length') ?? 0));
  let countChunk = (_chunk: Buffer) => {};
  await new Promise<void>((resolve, reject) => {
    countChunk = (chunk) => {
      received += chunk.length;
      try {
        reserveUpTo(received);
      } catch (error) {
        req.pause();
        res.setHeader('connection', 'close');
        reject(error);
      }
    };
    req.on('data', countChunk);
    // The parser does not notice when the sender of a compressed body leaves.
    req.once('close', () => req.readableEnded || reject(senderLeft()));
    jsonBody(req, res, (error) => (error ? reject(requestError(error)) : resolve()));
  }).finally(() => req.off('data', countChunk));
  return reserved;
}

const senderLeft = () => invalidRequest('body', 'the connection closed before all of it had arrived');

/** A raw body. If its reader stops early the connection stays open, so that the refusal can still be sent. */
export async function* bodyChunks(req: Request): AsyncGenerator<Uint8Array> {
  try {
    yield* req.iterator({ destroyOnReturn: false });
  } catch {
    throw senderLeft();
  }
}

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
  if (status === 401 && !res.hasHeader('www-authenticate')) res.setHeader('www-authenticate', 'Bearer');
  // The rest of an oversized body is not worth reading.
  if (status === 413) res.setHeader('connection', 'close');
  res.writeHead(status, {
    'content-type': 'application/json; charset=utf-8',
    'content-length': Buffer.byteLength(json),
  });
  res.end(json);
}

import OAuth2Server from '@node-oauth/oauth2-server';
import express, { type Request, type RequestHandler, type Response } from 'express';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import * as z from 'zod';
import { FabricError } from '../../core/errors.js';
import { validate } from '../../core/validate.js';
import type { Services } from '../handlers/handler.js';
import { send } from '../http.js';
import { publicOrigin } from '../public-url.js';
import { isOurResource, signAuthorization } from './authorization.js';
import { AUTH_METHODS, clientMetadata, GRANT_TYPES, registerClient } from './clients.js';
import { createTokenEndpoint } from './token-endpoint.js';

/** The endpoints of OAuth that need no credentials. None of them stores anything for a stranger. */

const MAX_BODY_BYTES = 16 * 1024;
const REQUESTS_A_SECOND = 50;

// A parameter that is sent twice is read as a list, which OAuth forbids.
const form = z.record(z.string(), z.string());

const refuse = (res: Response, status: number, error: string, error_description: string) =>
  send(res, { status, body: { error, error_description } });

export function oauthRouter({ store, settings }: Services): express.Router {
  const tokens = createTokenEndpoint(store);
  const requests = new RateLimiterMemory({ points: REQUESTS_A_SECOND, duration: 1 });

  async function count(req: Request): Promise<void> {
    await requests.consume(`${req.route.path} ${req.socket.remoteAddress}`).catch(() => {
      throw new FabricError('rate_limited', `More than ${REQUESTS_A_SECOND} requests in a second. Slow down.`);
    });
  }

  function issuerOf(req: Request): string {
    const origin = publicOrigin(settings, req);
    if (origin) return origin;
    throw new FabricError('not_found', 'To offer OAuth at this address, an operator must set PHONE_PUBLIC_URL.');
  }

  /** Leaves `req.body` undefined if it cannot be read, for the route to refuse in OAuth's own words. */
  const bodyBy =
    (parser: typeof express.json): RequestHandler =>
    (req, res, next) =>
      parser({ limit: MAX_BODY_BYTES, inflate: false })(req, res, (error) => {
        if (error?.status !== 413) return next();
        refuse(res, 413, 'invalid_request', `The body may be ${MAX_BODY_BYTES / 1024} KB at most.`);
      });

  const describeResource: RequestHandler = (req, res) => {
    const issuer = issuerOf(req);
    const body = { resource: `${issuer}/mcp`, resource_name: 'Phone Fabric', authorization_servers: [issuer] };
    send(res, { status: 200, body: { ...body, bearer_methods_supported: ['header'] } });
  };

  const describeServer: RequestHandler = (req, res) => {
    const issuer = issuerOf(req);
    const body = {
      issuer,
      authorization_endpoint: `${issuer}/oauth/authorize`,
      token_endpoint: `${issuer}/oauth/token`,
      registration_endpoint: `${issuer}/oauth/register`,
      response_types_supported: ['code'],
      grant_types_supported: GRANT_TYPES,
      code_challenge_methods_supported: ['S256'],
      token_endpoint_auth_methods_supported: AUTH_METHODS,
      authorization_response_iss_parameter_supported: true,
      client_id_metadata_document_supported: settings.PHONE_OAUTH_CLIENT_METADATA,
    };
    send(res, { status: 200, body });
  };

  const register: RequestHandler = async (req, res) => {
    await count(req);
    try {
      send(res, { status: 201, body: registerClient(store.keyring, validate(clientMetadata, req.body)) });
    } catch (error) {
      if (!(error instanceof FabricError)) throw error;
      const ofRedirects = String(error.details?.field).startsWith('redirect_uris');
      refuse(res, 400, ofRedirects ? 'invalid_redirect_uri' : 'invalid_client_metadata', error.message);
    }
  };

  // Anyone can register, so a refusal is shown here. Sending it to the client's address would be an open redirect.
  const authorize: RequestHandler = async (req, res) => {
    await count(req);
    const issuer = issuerOf(req);
    try {
      res.redirect(`${issuer}/console#/consent/${signAuthorization(store.keyring, settings, issuer, req.query)}`);
    } catch (error) {
      if (!(error instanceof FabricError)) throw error;
      res.status(400).type('text').send(`Phone Fabric cannot connect this client.\n\n${error.message}\n`);
    }
  };

  const exchange: RequestHandler = async (req, res) => {
    const answer = new OAuth2Server.Response();
    try {
      const { data: body } = form.safeParse(req.body);
      if (!body) throw new OAuth2Server.InvalidRequestError('The body must be a form, with each parameter once');
      if (!isOurResource(issuerOf(req), body.resource))
        throw new OAuth2Server.OAuthError('The resource must be the address of /mcp', {
          code: 400,
          name: 'invalid_target',
        });
      // The owner decides what a grant allows, so `scope` is ignored.
      const { scope: _, ...parameters } = body;
      const headers = req.headers as Record<string, string>;
      await tokens.token(new OAuth2Server.Request({ method: 'POST', query: {}, headers, body: parameters }), answer);
      send(res, { status: 200, body: answer.body });
    } catch (error) {
      if (!(error instanceof OAuth2Server.OAuthError)) throw error;
      if (error instanceof OAuth2Server.ServerError) throw (error as { inner?: unknown }).inner ?? error;
      // Only refusals are counted. Behind a load balancer all share one address, and a flood must not stop refreshes.
      await count(req);
      refuse(res.set(answer.headers), error.code, error.name, error.message);
    }
  };

  return express
    .Router()
    .get('/.well-known/oauth-protected-resource{/mcp}', describeResource)
    .get('/.well-known/oauth-authorization-server', describeServer)
    .post('/oauth/register', bodyBy(express.json), register)
    .get('/oauth/authorize', authorize)
    .post('/oauth/token', bodyBy(express.urlencoded), exchange);
}

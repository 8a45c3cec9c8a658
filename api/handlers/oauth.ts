import { invalidRequest } from '../../core/errors.js';
import { OUTSIDE_PREFIX } from '../../core/fields.js';
import { addOAuthGrant } from '../../store/oauth-grants.js';
import { answerUrl, readAuthorization } from '../oauth/authorization.js';
import { isMetadataUrl } from '../oauth/clients.js';
import { issueCode } from '../oauth/token-endpoint.js';
import { afterChange } from './after-change.js';
import type { Handlers } from './handler.js';
import { tokenHandlers } from './tokens.js';

/** The consent page's routes. A grant is an ordinary mint, whose secret goes to the client in place of the owner. */

export const oauthHandlers: Handlers<'consentRequest' | 'consent'> = {
  async consentRequest({ store, input }) {
    const { request, client } = await readAuthorization(store.keyring, input.request);
    return {
      client_name: client.client_name ?? null,
      client_host: isMetadataUrl(request.client_id) ? new URL(request.client_id).host : null,
      redirect_uri: request.redirect_uri,
      on_this_computer: new URL(request.redirect_uri).protocol !== 'https:',
      deny_url: answerUrl(request, { error: 'access_denied' }),
    };
  },

  async consent(call) {
    const { store, input } = call;
    const { request } = await readAuthorization(store.keyring, input.request);
    if (input.grant.subject.startsWith(OUTSIDE_PREFIX))
      throw invalidRequest(
        'subject',
        `must not start with "${OUTSIDE_PREFIX}", since this agent gets no JWT from a provider`,
      );
    const { id, token } = await tokenHandlers.mint({ ...call, input: input.grant });
    await afterChange(addOAuthGrant(store.db, id));
    return { token_id: id, redirect_to: answerUrl(request, { code: issueCode(store.keyring, request, token) }) };
  },
};

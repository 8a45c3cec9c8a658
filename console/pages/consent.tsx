import { useRef } from 'preact/hooks';
import type { ConsentRequest } from '../../core/api/oauth.js';
import type { Mint } from '../../core/api/requests.js';
import { useConsole } from '../lib/context.js';
import { useLive } from '../lib/live.js';
import { MintForm } from '../tokens/mint-form.js';
import { Loaded, Problem } from '../ui/loaded.js';
import { Heading } from '../ui/page.js';

/** Where an MCP client's OAuth request lands. Allowing it mints a token, which goes to the client. */
export function ConsentPage({ request }: { request: string }) {
  const { api, me } = useConsole();
  const live = useLive(`consent ${request}`, 60_000, () => api.consentRequest({ request }));
  const underWay = useRef<ReturnType<typeof api.consent> | undefined>(undefined);

  async function allow(grant: Mint) {
    const sent = api.consent({ request, grant });
    underWay.current = sent;
    const { redirect_to } = await sent;
    if (underWay.current === sent) location.assign(redirect_to);
  }

  // A consent that was sent cannot be called back, so its token is revoked before the client is told no.
  async function cancel(denyUrl: string) {
    const sent = underWay.current;
    underWay.current = undefined;
    const granted = await sent?.catch(() => undefined);
    // If this fails, the token is still of no use: its code never reaches the client.
    if (granted) await api.revoke(granted.token_id, { reason: 'Cancelled while it was being minted' }).catch(() => {});
    location.assign(denyUrl);
  }

  return (
    <>
      <Heading title="Connect an agent" about="Choose what it may do. You can revoke this at any time, under Tokens." />
      <Loaded live={live}>
        {(asking) => (
          <section class="stack" aria-label="Grant">
            <WhoAsks {...asking} />
            {!me.permissions.includes('authz.delegate') && (
              <Problem text="Connecting an agent needs the permission authz.delegate. Ask an admin for it." />
            )}
            <MintForm verb="Allow" submit={allow} onCancel={() => cancel(asking.deny_url)} />
          </section>
        )}
      </Loaded>
    </>
  );
}

/** A client can give itself any name, so the address that gets the access comes first. */
function WhoAsks({ client_name, client_host, redirect_uri, on_this_computer }: ConsentRequest) {
  const { protocol, host } = new URL(redirect_uri);
  return (
    <p class="note warn">
      The access goes to {on_this_computer && 'a program on this computer, at '}
      <strong>{protocol.startsWith('http') ? host : protocol}</strong>.{' '}
      {client_name && (
        <>
          It calls itself “<bdi>{client_name}</bdi>”,{' '}
          {client_host ? `as ${client_host} says` : 'which nobody has checked'}.{' '}
        </>
      )}
      Allow it only if you have just asked that client to connect.
    </p>
  );
}

import { useRef, useState } from 'preact/hooks';
import type { Mint } from '../../core/api/requests.js';
import type { MintedToken } from '../../core/api/resources.js';
import { isInDoubt } from '../lib/api.js';
import { useConsole } from '../lib/context.js';
import { refreshAll } from '../lib/live.js';
import { Dialog } from '../ui/dialog.js';
import { Handover } from './handover.js';
import { MintForm } from './mint-form.js';

export function MintDialog({ onClose }: { onClose(): void }) {
  const { api, perform } = useConsole();
  const [minted, setMinted] = useState<MintedToken>();
  const underWay = useRef<Promise<MintedToken> | undefined>(undefined);

  async function mint(request: Mint) {
    underWay.current = api.mint(request);
    setMinted(await underWay.current.finally(() => (underWay.current = undefined)));
    refreshAll();
  }

  // A mint that was sent cannot be called back, so its token is revoked as soon as it arrives.
  function cancel() {
    const sent = underWay.current;
    onClose();
    if (!sent) return;
    void perform('Cancel the mint', async () => {
      const token = await sent.catch((error) => (isInDoubt(error) ? Promise.reject(error) : undefined));
      if (token) await api.revoke(token.id, { reason: 'Cancelled while it was being minted' });
      return token ? 'Cancelled. The token had been minted, and is now revoked.' : 'Cancelled.';
    });
  }

  return (
    <Dialog title={minted ? 'Token minted' : 'Mint a token'} wide held={!!minted} onClose={cancel}>
      {minted ? (
        <Handover minted={minted} onClose={onClose} />
      ) : (
        <MintForm verb="Mint" submit={mint} onCancel={cancel} />
      )}
    </Dialog>
  );
}

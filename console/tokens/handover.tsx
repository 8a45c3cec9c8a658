import { useEffect, useRef, useState } from 'preact/hooks';
import { agentJwtIssuer } from '../../client/agent-jwt.js';
import type { MintedToken, PhoneFabric } from '../../client/index.js';
import { httpMcpConfig } from '../../client/mcp-config.js';
import { explain } from '../lib/api.js';
import { useConsole } from '../lib/context.js';

const JWT_PLACEHOLDER = 'PASTE THE AGENT’S JWT HERE';

interface Identity {
  jwt: string;
  advice: string;
}

async function identityFor(api: PhoneFabric, token: MintedToken): Promise<Identity> {
  try {
    const issueJwt = await agentJwtIssuer(api, token.subject);
    const advice = 'Paste it into an MCP client such as Claude Code or Cursor. Its JWT lasts as long as the token.';
    return { jwt: await issueJwt(token), advice };
  } catch (error) {
    return { jwt: JWT_PLACEHOLDER, advice: `The JWT is left for you to fill in. ${explain(error)}` };
  }
}

/** Shows a new token's secret, for the only time, and what an MCP client needs to use it. */
export function Handover({ minted, onClose }: { minted: MintedToken; onClose(): void }) {
  const { api } = useConsole();
  const [identity, setIdentity] = useState<Identity>();
  const content = useRef<HTMLDivElement>(null);

  useEffect(() => {
    content.current?.querySelector('button')?.focus();
    identityFor(api, minted).then(setIdentity);
  }, [api, minted]);

  const config = (jwt: string) =>
    JSON.stringify(httpMcpConfig({ url: location.origin, jwt, token: minted.token }), null, 2);
  return (
    <div ref={content} class="stack">
      <p class="note warn">
        <strong>Copy it now.</strong> The secret for <bdi>{minted.subject}</bdi> is not stored, and cannot be shown
        again.
      </p>
      <Copyable name="Secret" text={minted.token} />
      {identity && <Copyable name="MCP config" text={config(identity.jwt)} advice={identity.advice} />}
      <footer>
        <button type="button" class="primary solid" onClick={onClose}>
          Done
        </button>
      </footer>
    </div>
  );
}

function Copyable({ name, text, advice }: { name: string; text: string; advice?: string }) {
  const [label, setLabel] = useState('Copy');
  const box = useRef<HTMLPreElement>(null);
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      setLabel('Copied');
    } catch {
      // Browsers keep the clipboard from pages served over plain HTTP.
      getSelection()?.selectAllChildren(box.current as Node);
      setLabel('Selected: copy it by hand');
    }
  }
  return (
    <section class="copyable" aria-label={name}>
      <header>
        <h3>{name}</h3>
        <button type="button" aria-live="polite" onClick={copy}>
          {label}
        </button>
      </header>
      <pre ref={box}>{text}</pre>
      {advice && <small>{advice}</small>}
    </section>
  );
}

import { useEffect, useRef, useState } from 'preact/hooks';
import type { MintedToken } from '../../client/index.js';
import { httpMcpConfig } from '../../client/mcp-config.js';

const JWT_PLACEHOLDER = 'PASTE THE AGENT’S JWT HERE';

/** Shows a new token's secret, for the only time, and what an MCP client needs to use it. */
export function Handover({ minted, onClose }: { minted: MintedToken; onClose(): void }) {
  const content = useRef<HTMLDivElement>(null);

  useEffect(() => {
    content.current?.querySelector('button')?.focus();
  }, []);

  const { jwt = JWT_PLACEHOLDER, token, permissions } = minted;
  const config = JSON.stringify(httpMcpConfig({ url: location.origin, jwt, token, permissions }), null, 2);
  const advice = minted.jwt
    ? 'Paste it into an MCP client such as Claude Code or Cursor. Its JWT works only with this token, and lasts as long.'
    : 'This agent signs in with your identity provider. Fill in the JWT that it gets there.';
  return (
    <div ref={content} class="stack">
      <p class="note warn">
        <strong>Copy it now.</strong> The secret for <bdi>{minted.subject}</bdi> is not stored, and cannot be shown
        again.
      </p>
      <Copyable name="Secret" text={minted.token} />
      <Copyable name="MCP config" text={config} advice={advice} />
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

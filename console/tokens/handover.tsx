import type { MintedToken } from '../../client/index.js';
import { httpMcpConfig } from '../../client/mcp-config.js';
import { Copyable, ShownOnce } from '../ui/copyable.js';

const JWT_PLACEHOLDER = 'PASTE THE AGENT’S JWT HERE';

/** Shows a new token's secret, for the only time, and what an MCP client needs to use it. */
export function Handover({ minted, onClose }: { minted: MintedToken; onClose(): void }) {
  const { jwt = JWT_PLACEHOLDER, token, permissions } = minted;
  const config = JSON.stringify(httpMcpConfig({ url: location.origin, jwt, token, permissions }), null, 2);
  const advice = minted.jwt
    ? 'Paste it into an MCP client such as Claude Code or Cursor. Its JWT works only with this token, and lasts as long.'
    : 'This agent signs in with your identity provider. Fill in the JWT that it gets there.';
  return (
    <ShownOnce
      warning={
        <>
          The secret for <bdi>{minted.subject}</bdi> is not stored, and cannot be shown again.
        </>
      }
      onClose={onClose}
    >
      <Copyable name="Secret" text={minted.token} />
      <Copyable name="MCP config" text={config} advice={advice} />
    </ShownOnce>
  );
}

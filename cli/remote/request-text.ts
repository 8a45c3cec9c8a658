import type { OwnerRequest, RecordedStep } from '../../client/index.js';
import { excerpt, quoted } from './quoting.js';
import { fields, fromNow } from './table.js';

/** Requests and recorded steps, as their owner reads them. */

const section = (heading: string, text: string | null | undefined) => (text ? ['', heading, ...quoted(text)] : []);

export function summaryOf({ kind, action, target, message }: OwnerRequest): string {
  if (kind !== 'approval') return message === null ? '' : excerpt(message);
  return [action?.type, target ? excerpt(target) : ''].join(' ').trim();
}

export function stepLines({ action, target, screen }: RecordedStep): string[] {
  const at = screen?.mark && `at ${Math.round(screen.mark.at.x)}, ${Math.round(screen.mark.at.y)}`;
  return [
    ...section('The action, as the agent sent it:', action && JSON.stringify(action)),
    ...section(at ? `It lands ${at}, on what the app calls:` : 'Its target:', target),
    ...(at && !target ? ['', `It lands ${at}, where the app has no label.`] : []),
    ...section(`The screen of ${screen?.package ?? 'an unknown app'}, in the app's words:`, screen?.text),
  ];
}

function typedLine({ field, text, secret }: OwnerRequest['typed'][number]): string {
  const what = secret ? `the secret ${secret}` : text === null ? 'a password' : JSON.stringify(text);
  return `${JSON.stringify(field)}: ${what}`;
}

export function requestLines(request: OwnerRequest): string[] {
  const isOpen = request.status === 'pending' || request.status === 'approved';
  return [
    ...fields({
      id: request.id,
      kind: request.kind,
      status: request.status,
      agent: excerpt(request.agent),
      owner: request.owner,
      session: request.session_id,
      device: request.device_id,
      expires: isOpen ? `${request.expires_at} (${fromNow(request.expires_at)})` : undefined,
      'decided by': request.decided_by ?? undefined,
    }),
    ...section('The agent says:', request.message),
    ...section('The agent has typed in this app:', request.typed.map(typedLine).join('\n')),
    ...stepLines(request),
    ...section('The reply:', request.reply),
  ];
}

/** The commands that close a pending request. */
export function nextCommands({ id, kind, status, session_id }: OwnerRequest): string[] {
  const accept = {
    approval: `requests approve ${id}`,
    question: `requests answer ${id} 'your answer'`,
    takeover: `sessions takeover ${session_id}`,
  };
  return status === 'pending' ? ['', `phone-fabric ${accept[kind]}`, `phone-fabric requests deny ${id}`] : [];
}

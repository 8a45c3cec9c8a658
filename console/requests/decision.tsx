import type { OwnerRequest } from '../../core/api/resources.js';
import { useConsole } from '../lib/context.js';
import { pressedAt, useSettledAt } from '../lib/settled.js';
import { TakeOverButton } from '../takeover/page.js';
import { useSubmit } from '../ui/dialog.js';
import { ActionButton } from '../ui/form.js';

/** Longer than a finger that is already on its way takes to land. */
const READING_MS = 1000;

/** What can be done about a request. An admin can only deny another owner's. */
export function Decision({ request }: { request: OwnerRequest }) {
  const { api, me, confirm, perform } = useConsole();
  const { id, kind, status, owner, session_id } = request;
  const mine = owner === me.id;

  const deny = () =>
    confirm({
      title: 'Deny this request?',
      body: 'The agent is told, and its session goes on.',
      asks: 'Message for the agent (optional)',
      verb: 'Deny',
      async action(_, message) {
        await api.deny(id, { message });
        return '';
      },
    });
  const answer = useSubmit((fields) =>
    perform('Answer', async () => {
      await api.answer(id, { text: String(fields.get('answer')) });
      return '';
    }),
  );

  if (status === 'approved') {
    return (
      <button type="button" class="danger" onClick={deny}>
        Take it back
      </button>
    );
  }
  if (status !== 'pending') return null;
  return (
    <form onSubmit={answer.onSubmit}>
      {!mine && (
        <p class="muted">
          Only its owner, <bdi>{owner}</bdi>, can approve, answer or take over.
        </p>
      )}
      {mine && kind === 'question' && (
        <textarea
          name="answer"
          aria-label="Your answer"
          placeholder="Your answer. The agent will read it."
          rows={2}
          maxLength={4000}
          required
        />
      )}
      <div class="choices">
        <button type="button" class="danger" onClick={deny}>
          Deny
        </button>
        <TakeOverButton sessionId={session_id} owner={owner} primary={kind === 'takeover'} />
        {mine && kind === 'approval' && <ApproveButton id={id} />}
        {mine && kind === 'question' && (
          <button type="submit" class="primary solid" aria-busy={answer.busy}>
            Answer
          </button>
        )}
      </div>
    </form>
  );
}

/** It counts only a press that began once this very request had been in view for a moment. */
function ApproveButton({ id }: { id: string }) {
  const { api, perform } = useConsole();
  const readyAt = useSettledAt(id, READING_MS);
  async function approve(click: MouseEvent) {
    if (readyAt === undefined || pressedAt(click) < readyAt) return;
    await perform('Approve', async () => {
      await api.approve(id);
      return '';
    });
  }
  return (
    <ActionButton class="primary solid" disabled={readyAt === undefined} onPress={approve}>
      Approve
    </ActionButton>
  );
}

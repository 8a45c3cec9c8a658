import { setTimeout as sleep } from 'node:timers/promises';
import type { Phone, PhoneFabric } from '../client/index.js';
import type { ActionOf } from '../core/actions.js';
import { FabricError } from '../core/errors.js';
import { type Content, look, nextScreenContent, said } from './answers.js';
import type { ToolCall } from './calls.js';

/** Waiting for the owner inside a tool, since each poll that a model made itself would cost it a turn. */

const HANDBACK_POLL_MS = 300;
const HANDED_BACK = 'Your owner has handed the phone back.';

const isTakenOver = (error: unknown) => error instanceof FabricError && error.code === 'owner_in_control';

/** Returns whether a request of the agent's was open in the takeover. The handback has then answered it. */
async function awaitHandback(fabric: PhoneFabric, phone: Phone, { deadline }: ToolCall): Promise<boolean> {
  let hadRequest = false;
  for (; Date.now() < deadline; await sleep(HANDBACK_POLL_MS)) {
    const session = await fabric.getSession(phone.id, {}, { retryUntil: deadline });
    if (!session.taken_over_at) return hadRequest;
    hadRequest ||= session.pending_request_id !== null;
  }
  throw new FabricError('owner_in_control', 'Your owner still has the phone.');
}

/** Reads the phone now or, if its owner has it, as soon as they hand it back. */
export async function onceHandedBack(fabric: PhoneFabric, phone: Phone, call: ToolCall, read: () => Promise<Content>) {
  try {
    return await read();
  } catch (error) {
    if (!isTakenOver(error)) throw error;
    await awaitHandback(fabric, phone, call);
    return [...said(HANDED_BACK), ...(await read())];
  }
}

export async function ask(fabric: PhoneFabric, phone: Phone, call: ToolCall, action: ActionOf<'ask'>) {
  for (;;) {
    try {
      const wait_for_owner = Math.max(0, call.deadline - Date.now());
      const observe = action.kind === 'takeover' ? 'text' : undefined;
      const result = await phone.act({ ...action, wait_for_owner, observe }, { retryUntil: call.deadline });
      const answer = said(`Your owner answered: ${JSON.stringify(result.answer ?? '')}`);
      return observe ? [...answer, ...nextScreenContent(result)] : answer;
    } catch (error) {
      if (!isTakenOver(error)) throw error;
      const answered = await awaitHandback(fabric, phone, call);
      // The owner had the phone before they were asked to take it, so asking now would call them back for nothing.
      if (!answered && action.kind === 'takeover') return [...said(HANDED_BACK), ...(await look(phone))];
    }
  }
}

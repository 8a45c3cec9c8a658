import { setTimeout as sleep } from 'node:timers/promises';
import type { ActionOf } from '../core/actions.js';
import { FabricError } from '../core/errors.js';
import { actContent, type Content, findingsContent, look, said } from './answers.js';
import type { LeasedPhone } from './leased-phone.js';

/** Waiting for the owner inside a tool, since each poll that a model made itself would cost it a turn. */

const HANDBACK_POLL_MS = 500;
const HANDED_BACK = 'Your owner has handed the phone back.';

const isTakenOver = (error: unknown) => error instanceof FabricError && error.code === 'owner_in_control';

/** Returns whether a request of the agent's was open in the takeover. The handback has then answered it. */
async function awaitHandback(phone: LeasedPhone): Promise<boolean> {
  let hadRequest = false;
  for (; !phone.call.stop.signal.aborted; await sleep(HANDBACK_POLL_MS)) {
    const session = await phone.session();
    if (!session.taken_over_at) return hadRequest;
    hadRequest ||= session.pending_request_id !== null;
  }
  throw new FabricError('owner_in_control', 'Your owner still has the phone.');
}

/** Reads the phone now or, if its owner has it, as soon as they hand it back. */
export async function onceHandedBack(phone: LeasedPhone, read: () => Promise<Content>): Promise<Content> {
  try {
    return await read();
  } catch (error) {
    if (!isTakenOver(error)) throw error;
    await awaitHandback(phone);
    return [...said(HANDED_BACK), ...(await read())];
  }
}

export async function ask(phone: LeasedPhone, action: ActionOf<'ask'>): Promise<Content> {
  for (;;) {
    try {
      const result = await phone.act({ ...action, observe: action.kind === 'takeover' ? 'text' : undefined });
      return action.kind === 'takeover' ? actContent(result) : findingsContent(result);
    } catch (error) {
      if (!isTakenOver(error)) throw error;
      const answered = await awaitHandback(phone);
      // Asking now for a takeover that has just happened would call the owner back for nothing.
      if (!answered && action.kind === 'takeover') return [...said(HANDED_BACK), ...(await look(phone))];
    }
  }
}

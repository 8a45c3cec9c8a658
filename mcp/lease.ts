import { randomUUID } from 'node:crypto';
import type { CallToolResult } from '@modelcontextprotocol/server';
import type { PhoneFabric } from '../client/index.js';
import { FabricError, type Failure } from '../core/errors.js';
import type { EndReason } from '../core/lifecycle.js';
import { sessionStopped } from '../core/stopping.js';
import { type Content, errorContent, leaseNotice, look, said, timeLeftNotice } from './answers.js';
import { CallQueue } from './call-queue.js';
import type { ToolCall } from './calls.js';
import type { PhoneChoice, SharedState } from './lease-state.js';
import { LeasedPhone } from './leased-phone.js';

/** Nobody meant to stop the agent, so the call that finds this out gets a new phone. */
const ACCIDENTS: EndReason[] = ['ttl', 'device_lost', 'start_failed'];
const NOT_REPLAYED = 'This call was meant for the previous screen, and was not run on the new one, which is below.';
/** Answers say how long is left for this long before the TTL, or for half of a shorter TTL. */
const WARN_FOR_MS = 120_000;

/** What a tool says, or its whole result when it has failed. */
export type Answer = Content | CallToolResult;

interface Job {
  /** Means the same whatever the phone shows, so it may run on a phone that the model has not seen. */
  anyScreen: boolean;
  /** Runs in the call's turn, before any phone is leased for it. */
  prepare?(): Promise<void>;
  run(phone: LeasedPhone): Promise<Answer>;
}

/** A call, and what it has to tell the model besides its answer. */
type Turn = { call: ToolCall; notices: string[] };

const hasEnded = (error: unknown): error is FabricError =>
  error instanceof FabricError && error.code === 'session_ended';

/** The API ends the session of a silent client as `agent`, with nobody named as having ended it. */
const isAccident = ({ details = {} }: Pick<Failure, 'details'>) =>
  ACCIDENTS.includes(details.end_reason as EndReason) || (details.end_reason === 'agent' && !details.ended_as);

/** The phone of one MCP client: leased on demand, replaced after an accident, and never after a stop. */
export class Lease {
  private readonly calls: CallQueue;

  constructor(
    readonly fabric: PhoneFabric,
    private readonly state: SharedState,
  ) {
    this.calls = new CallQueue(state);
  }

  use(call: ToolCall, job: Job): Promise<CallToolResult> {
    const replacementSeen = this.state.current.replacement?.sessionId;
    // This holds for the call that found the phone gone, and for those that were waiting behind it.
    const unseenLoss = () => {
      const { replacement } = this.state.current;
      return job.anyScreen || replacement?.sessionId === replacementSeen ? undefined : replacement?.cause;
    };
    return this.inTurn(call, async (turn) => {
      await job.prepare?.();
      this.calls.checkWanted(call);
      const leased = this.phoneFor(call);
      if (leased && !unseenLoss()) {
        try {
          return await job.run(leased);
        } catch (error) {
          if (!hasEnded(error) || !isAccident(error)) throw error;
          await this.noteEnding(error);
        }
      }
      const phone = this.phoneFor(call) ?? (await this.open(turn, this.state.current.choice));
      const loss = unseenLoss();
      if (!loss) return job.run(phone);
      const content = [...errorContent(FabricError.from(loss), call), ...said(NOT_REPLAYED), ...(await look(phone))];
      return { isError: true, content };
    });
  }

  /** Leases the kind of phone asked for, now and from now on. */
  start(call: ToolCall, asked: PhoneChoice): Promise<CallToolResult> {
    return this.inTurn(call, async (turn) => {
      await this.noteIfEnded(await this.phoneFor(call)?.session());
      this.refuseIfStopped();
      const { session, choice: earlier } = this.state.current;
      const choice = { ...earlier, ...asked };
      if (session && ((choice.state ?? 'clean') !== session.state || choice.device !== earlier.device))
        throw new FabricError('invalid_request', 'Another kind of phone is already leased. Call phone_end first.');
      return look(this.phoneFor(call) ?? (await this.open(turn, choice)));
    });
  }

  /** Lifts a kill, even one that came while the client was idle and that no call has met yet. */
  async restart(): Promise<void> {
    const { session } = this.state.current;
    await this.noteIfEnded(session && (await this.fabric.getSession(session.id).catch(() => undefined)));
    if (this.state.current.stopped) await this.state.update(() => ({ stopped: undefined }));
  }

  end(call: ToolCall, reason?: string): Promise<CallToolResult> {
    return this.answer({ call, notices: [] }, async () => {
      const hadPhone = await this.release(call, reason);
      this.refuseIfStopped();
      return said(hadPhone ? 'The phone was given back.' : 'No phone is leased.');
    });
  }

  /** Ends the session at once, which cuts a running call short, and drops the waiting calls. False if there was none. */
  async release(call = ownCall(), reason?: string): Promise<boolean> {
    let hadPhone = false;
    const endSession = async () => {
      const { session } = this.state.current;
      if (!session) return;
      const ended = await this.fabric.end(session.id, { reason });
      hadPhone = true;
      await this.noteEnding(sessionStopped(ended.end_reason ?? 'agent', ended), session.id);
    };
    const afterRunningCall = async () => {
      // That call may have been opening a session.
      await endSession();
      await this.state.update(() => ({ lost: undefined }));
    };
    await this.calls.run(call, afterRunningCall, endSession);
    return hadPhone;
  }

  /** For a cancellation that comes in a request of its own, perhaps to another process than its call did. */
  async cancel(id: unknown): Promise<void> {
    const runningKey = await this.calls.cancel(id);
    const { session } = this.state.current;
    // The call's own process would do this too, but only when it next reads the queue.
    if (runningKey && session) await this.fabric.cancel(session.id, { idempotency_key: runningKey }).catch(() => {});
  }

  private phoneFor(call: ToolCall): LeasedPhone | undefined {
    const { session } = this.state.current;
    return session && new LeasedPhone(this.fabric, session.id, call);
  }

  private refuseIfStopped(): void {
    const { stopped } = this.state.current;
    if (stopped) throw FabricError.from(stopped);
  }

  private noteEnding(error: FabricError, sessionId = this.state.current.session?.id): Promise<void> {
    const mayGoOn = isAccident(error) || error.details?.end_reason === 'agent';
    const ending = { session: undefined, [mayGoOn ? 'lost' : 'stopped']: error.toFailure() };
    return this.state.update(({ session }) => (session?.id === sessionId ? ending : {}));
  }

  private async noteIfEnded(latest: Awaited<ReturnType<PhoneFabric['getSession']>> | undefined): Promise<void> {
    if (latest?.end_reason) await this.noteEnding(sessionStopped(latest.end_reason, latest));
  }

  private async open({ call, notices }: Turn, choice: PhoneChoice): Promise<LeasedPhone> {
    const { lost, startKey = randomUUID() } = this.state.current;
    await this.state.update(() => ({ startKey }));
    this.calls.checkWanted(call);
    const { session } = await this.fabric.start(choice, { idempotencyKey: startKey }).catch(async (error) => {
      // A refusal may be stored under the key, and would then answer every later start.
      if (error.code !== 'outcome_unknown') await this.state.update(() => ({ startKey: undefined }));
      throw error;
    });
    const ttlMs = Date.parse(session.expires_at) - Date.parse(session.started_at);
    const warnAt = Date.now() + ttlMs - Math.min(WARN_FOR_MS, ttlMs / 2);
    await this.state.update(() => ({
      choice,
      session: { id: session.id, state: session.state, warnAt },
      startKey: undefined,
      lost: undefined,
      ...(lost && { replacement: { sessionId: session.id, cause: lost } }),
    }));
    if (lost) {
      const kept = session.state === 'persistent' ? 'Apps kept their data' : 'Nothing of it was kept';
      notices.push(`The previous session ended (${lost.details?.end_reason}), so a new one was opened. ${kept}.`);
    }
    notices.push(leaseNotice(session));
    this.calls.checkWanted(call);
    return new LeasedPhone(this.fabric, session.id, call);
  }

  /** The deadline is read afresh, since it moves while the owner is asked or has the phone. */
  private async warnOfTtl({ notices }: Turn): Promise<void> {
    const { session: leased } = this.state.current;
    if (!leased || Date.now() < leased.warnAt) return;
    const session = await this.fabric.getSession(leased.id).catch(() => undefined);
    if (session?.status !== 'active' || session.taken_over_at) return;
    const leftMs = Date.parse(session.expires_at) - Date.now();
    if (leftMs <= WARN_FOR_MS) notices.push(timeLeftNotice(session, leftMs));
  }

  private inTurn(call: ToolCall, work: (turn: Turn) => Promise<Answer>): Promise<CallToolResult> {
    const turn = { call, notices: [] };
    return this.answer(turn, () =>
      this.calls.run(call, async () => {
        this.refuseIfStopped();
        try {
          return await work(turn);
        } catch (error) {
          // If this is not stored, the next call learns the same from the session.
          if (hasEnded(error)) await this.noteEnding(error).catch(() => {});
          throw error;
        } finally {
          await this.warnOfTtl(turn);
        }
      }),
    );
  }

  /** Notices come first, except after an error's body, which clients find at the top. */
  private async answer({ call, notices }: Turn, work: () => Promise<Answer>): Promise<CallToolResult> {
    const answer = await work().catch((error): Answer => {
      if (!(error instanceof FabricError)) throw error;
      return { isError: true, content: errorContent(error, call) };
    });
    const told = notices.length > 0 ? said(notices.join('\n')) : [];
    if (Array.isArray(answer)) return { content: [...told, ...answer] };
    return { ...answer, content: answer.content.toSpliced(1, 0, ...told) };
  }
}

/** Stands for a call when it is the server that gives the phone back. */
function ownCall(): ToolCall {
  const [key, stop] = [randomUUID(), new AbortController()];
  return { id: key, key, stop, cancelled: stop.signal };
}

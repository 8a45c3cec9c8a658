import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js';
import type { Phone, PhoneFabric } from '../client/index.js';
import type { Start } from '../core/api/requests.js';
import { FabricError } from '../core/errors.js';
import type { EndReason } from '../core/lifecycle.js';
import { sessionStopped } from '../core/stopping.js';
import { type Content, errorContent, leaseNotice, look, said } from './answers.js';
import { CallQueue, type ToolCall } from './calls.js';

/** Nobody meant to stop the agent, so the call that finds this out gets a new phone. */
const ACCIDENTS: EndReason[] = ['ttl', 'device_lost', 'start_failed'];
const NOT_REPLAYED = 'This call was meant for the previous screen, and was not run on the new one, which is below.';

export type PhoneChoice = Pick<Start, 'state' | 'device'>;

/** What a tool says, or its whole result when it has failed. */
export type Answer = Content | CallToolResult;

interface Job {
  /** Means the same whatever the phone shows, so it may run on a phone that the model has not seen. */
  anyScreen: boolean;
  /** Runs in the call's turn, before any phone is leased for it. */
  prepare?(): Promise<void>;
  run(phone: Phone): Promise<Answer>;
}

function endReasonOf(error: unknown): EndReason | undefined {
  if (error instanceof FabricError && error.code === 'session_ended') return error.details?.end_reason as EndReason;
}

/** The phone of one MCP client: leased on demand, replaced after an accident, and never after a stop. */
export class Lease {
  readonly calls = new CallQueue();
  private phone?: Phone;
  private opening?: Promise<unknown>;
  /** Why the phone that the model last saw is gone, until it has another. */
  private lost?: FabricError;
  /** The kill, halt or token's death that answers every later call. */
  private stopped?: FabricError;
  /** A new object each time that a lost phone is replaced. */
  private replacement?: { cause: FabricError };
  private notices: string[] = [];

  constructor(
    readonly fabric: PhoneFabric,
    private choice: PhoneChoice,
  ) {}

  get sessionId(): string | undefined {
    return this.phone?.id;
  }

  use(call: ToolCall, job: Job): Promise<CallToolResult> {
    const replacementSeen = this.replacement;
    return this.inTurn(call, async (checkWanted) => {
      await job.prepare?.();
      checkWanted();
      if (this.phone && (job.anyScreen || replacementSeen === this.replacement)) {
        try {
          return await job.run(this.phone);
        } catch (error) {
          const reason = endReasonOf(error);
          if (!reason || !ACCIDENTS.includes(reason)) throw error;
          this.noteEnding(error);
        }
      }
      const phone = this.phone ?? (await this.open(this.choice, checkWanted));
      // This holds for the call that found the phone gone, and for those that were waiting behind it.
      const stale = replacementSeen === this.replacement ? undefined : this.replacement?.cause;
      if (job.anyScreen || !stale) return job.run(phone);
      const screen = await look(phone);
      return {
        isError: true,
        content: [...errorContent(stale, call), ...said(NOT_REPLAYED), ...screen],
      };
    });
  }

  /** Leases the kind of phone asked for, now and from now on. */
  start(call: ToolCall, asked: PhoneChoice): Promise<CallToolResult> {
    return this.inTurn(call, async (checkWanted) => {
      const choice = { ...this.choice, ...asked };
      if (this.phone) {
        const session = await this.fabric.getSession(this.phone.id);
        if (session.end_reason) this.noteEnding(sessionStopped(session.end_reason, session));
      }
      if (this.stopped) throw this.stopped;
      if (
        this.phone &&
        ((choice.state ?? 'clean') !== this.phone.session.state || choice.device !== this.choice.device)
      )
        throw new FabricError('invalid_request', 'Another kind of phone is already leased. Call phone_end first.');
      const phone = this.phone ?? (await this.open(choice, checkWanted));
      this.choice = choice;
      return look(phone);
    });
  }

  /** Ends the session at once, which cuts a running call short. Later calls wait until that is done. */
  end(call: ToolCall): Promise<CallToolResult> {
    const released = this.release();
    // Its failure is reported below, when its turn comes.
    released.catch(() => {});
    return this.calls.afterOthers(() =>
      this.answer(call, async () => {
        const hadPhone = await released;
        if (this.stopped) throw this.stopped;
        this.lost = undefined;
        return said(hadPhone ? 'The phone was given back.' : 'No phone is leased.');
      }),
    );
  }

  /** Drops the waiting calls and gives the phone back, without waiting for a running call. False if there was none. */
  async release(): Promise<boolean> {
    this.calls.dropAll();
    await this.opening?.catch(() => {});
    const phone = this.phone;
    if (!phone) return false;
    const session = await phone.end();
    if (this.phone === phone) this.noteEnding(sessionStopped(session.end_reason ?? 'agent', session));
    return true;
  }

  private noteEnding(error: unknown): void {
    const reason = endReasonOf(error);
    if (!reason) return;
    this.phone = undefined;
    if (reason === 'agent' || ACCIDENTS.includes(reason)) this.lost = error as FabricError;
    else this.stopped = error as FabricError;
  }

  private open(choice: PhoneChoice, checkWanted: () => void): Promise<Phone> {
    checkWanted();
    const opening = this.startSession(choice);
    this.opening = opening;
    return opening;
  }

  private async startSession(choice: PhoneChoice): Promise<Phone> {
    const phone = await this.fabric.start(choice);
    if (this.lost) {
      const kept = phone.session.state === 'persistent' ? 'Apps kept their data' : 'Nothing of it was kept';
      this.notices.push(`The previous session ended (${endReasonOf(this.lost)}), so a new one was opened. ${kept}.`);
      this.replacement = { cause: this.lost };
    }
    this.notices.push(leaseNotice(phone.session));
    this.lost = undefined;
    this.phone = phone;
    return phone;
  }

  private takeNotices(): Content {
    return this.notices.length > 0 ? said(this.notices.splice(0).join('\n')) : [];
  }

  private inTurn(call: ToolCall, work: (checkWanted: () => void) => Promise<Answer>): Promise<CallToolResult> {
    return this.calls.run(call, (checkWanted) =>
      this.answer(call, () => {
        checkWanted();
        if (this.stopped) throw this.stopped;
        return work(checkWanted);
      }),
    );
  }

  private async answer(call: ToolCall, work: () => Promise<Answer>): Promise<CallToolResult> {
    try {
      const answer = await work();
      if (Array.isArray(answer)) return { content: [...this.takeNotices(), ...answer] };
      return { ...answer, content: answer.content.toSpliced(1, 0, ...this.takeNotices()) };
    } catch (error) {
      if (!(error instanceof FabricError)) throw error;
      this.noteEnding(error);
      return { isError: true, content: [...errorContent(error, call), ...this.takeNotices()] };
    }
  }
}

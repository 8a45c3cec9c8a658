import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js';
import pLimit from 'p-limit';
import type { Phone, PhoneFabric } from '../../client/index.js';
import type { Start } from '../../core/api/requests.js';
import { FabricError, unavailable } from '../../core/errors.js';
import { type EndReason, sessionEnded } from '../../core/lifecycle.js';
import { type Content, errorContent, leaseNotice, said, screenContent } from './answers.js';

const MAX_CALLS_WAITING = 8;
/** Nobody meant to stop the agent, so the call that finds this out gets a new phone. */
const ACCIDENTS: EndReason[] = ['ttl', 'device_lost', 'start_failed'];
const NOT_REPLAYED = 'This call was meant for the previous screen, and was not run on the new one, which is below.';

export type PhoneChoice = Pick<Start, 'state' | 'device'>;

interface Job {
  /** Means the same whatever the phone shows, so it may run on a phone that the model has not seen. */
  anyScreen: boolean;
  run(phone: Phone): Promise<Content>;
}

const look: Job = {
  anyScreen: true,
  run: async (phone) => screenContent(await phone.observe({ format: 'text' })),
};

function endReasonOf(error: unknown): EndReason | undefined {
  if (error instanceof FabricError && error.code === 'session_ended') return error.details?.end_reason as EndReason;
}

/** The phone of one MCP client: leased on demand, replaced after an accident, and never after a stop. */
export class Lease {
  private readonly queue = pLimit(1);
  private phone?: Phone;
  private opening?: Promise<unknown>;
  /** Why the phone that the model last saw is gone, until it has another. */
  private lost?: FabricError;
  /** The kill, halt or token's death that answers every later call. */
  private stopped?: FabricError;
  /** A new object each time that a lost phone is replaced. */
  private replacement?: { cause: FabricError };
  private drops = 0;
  private notices: string[] = [];

  constructor(
    readonly fabric: PhoneFabric,
    private choice: PhoneChoice,
  ) {}

  use(job: Job): Promise<CallToolResult> {
    const replacementSeen = this.replacement;
    return this.inTurn(async (open) => {
      if (this.phone && (job.anyScreen || replacementSeen === this.replacement)) {
        try {
          return await job.run(this.phone);
        } catch (error) {
          const reason = endReasonOf(error);
          if (!reason || !ACCIDENTS.includes(reason)) throw error;
          this.noteEnding(error);
        }
      }
      const phone = this.phone ?? (await open(this.choice));
      // This holds for the call that found the phone gone, and for those that were waiting behind it.
      const stale = replacementSeen === this.replacement ? undefined : this.replacement?.cause;
      if (job.anyScreen || !stale) return job.run(phone);
      const screen = await look.run(phone);
      return {
        isError: true,
        content: [...errorContent(stale), ...this.takeNotices(), ...said(NOT_REPLAYED), ...screen],
      };
    });
  }

  /** Leases the kind of phone asked for, now and from now on. */
  start(asked: PhoneChoice): Promise<CallToolResult> {
    return this.inTurn(async (open) => {
      const choice = { ...this.choice, ...asked };
      if (this.phone) {
        const { status, end_reason } = await this.fabric.getSession(this.phone.id);
        if (status !== 'active' && end_reason) this.noteEnding(sessionEnded(end_reason));
      }
      if (this.stopped) throw this.stopped;
      if (
        this.phone &&
        ((choice.state ?? 'clean') !== this.phone.session.state || choice.device !== this.choice.device)
      )
        throw new FabricError('invalid_request', 'Another kind of phone is already leased. Call phone_end first.');
      const phone = this.phone ?? (await open(choice));
      this.choice = choice;
      return look.run(phone);
    });
  }

  end(): Promise<CallToolResult> {
    return this.inTurn(async () => {
      const hadPhone = this.phone !== undefined;
      await this.giveBack();
      if (this.stopped) throw this.stopped;
      this.lost = undefined;
      return said(hadPhone ? 'The phone was given back.' : 'No phone is leased.');
    });
  }

  dropWaitingCalls(): void {
    this.drops++;
  }

  /** The client has gone. This does not wait for a running call. */
  async release(): Promise<void> {
    this.dropWaitingCalls();
    await this.opening?.catch(() => {});
    await this.giveBack();
  }

  private async giveBack(): Promise<void> {
    const phone = this.phone;
    if (!phone) return;
    const { end_reason } = await phone.end();
    if (this.phone === phone) this.noteEnding(sessionEnded(end_reason ?? 'agent'));
  }

  private noteEnding(error: unknown): void {
    const reason = endReasonOf(error);
    if (!reason) return;
    this.phone = undefined;
    if (reason === 'agent' || ACCIDENTS.includes(reason)) this.lost = error as FabricError;
    else this.stopped = error as FabricError;
  }

  private async open(choice: PhoneChoice): Promise<Phone> {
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

  /** Runs calls one at a time, in the order that they came, so that parallel calls share one phone. */
  private async inTurn(
    work: (open: (choice: PhoneChoice) => Promise<Phone>) => Promise<Content | CallToolResult>,
  ): Promise<CallToolResult> {
    if (this.queue.pendingCount >= MAX_CALLS_WAITING)
      throw new FabricError('device_busy', 'Too many calls are waiting. Send one at a time, or use phone_batch.');
    const dropsSeen = this.drops;
    const checkWanted = () => {
      if (dropsSeen !== this.drops)
        throw unavailable('The MCP client cancelled a call or disconnected while this one waited.');
    };
    const open = (choice: PhoneChoice) => {
      checkWanted();
      const opening = this.open(choice);
      this.opening = opening;
      return opening;
    };
    return this.queue(async () => {
      try {
        checkWanted();
        if (this.stopped) throw this.stopped;
        const answer = await work(open);
        return Array.isArray(answer) ? { content: [...this.takeNotices(), ...answer] } : answer;
      } catch (error) {
        if (!(error instanceof FabricError)) throw error;
        this.noteEnding(error);
        return { isError: true, content: [...errorContent(error), ...this.takeNotices()] };
      }
    });
  }
}

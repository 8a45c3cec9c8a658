import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { FabricError, outcomeUnknown } from '../../core/errors.js';
import { sessionEnded } from '../../core/lifecycle.js';
import type { Outcome, Task } from '../../core/plan.js';
import { DatabaseUnavailable } from '../../store/database.js';
import { adoptOpenStep, type Lease, type LoadedCommand, loadCommand } from '../../store/ledger.js';
import type { Store } from '../../store/store.js';
import { stepIsAbandoned } from '../../store/workers.js';
import type { Phones } from '../devices/phones.js';
import { Bookkeeper, Overtaken } from './bookkeeper.js';
import type { Ending, Proposal, Run, StepContext } from './proposal.js';
import { propose } from './propose.js';
import { proposeWait } from './wait.js';

const OPEN_STEP_POLL_MS = 100;

export interface Host {
  store: Store;
  phones: Phones;
  /** This worker's id. */
  worker: number;
  leaving: AbortSignal;
  log: Logger;
}

/** Records the open step as `outcome_unknown`, without touching the phone. */
export async function settleAbandonedStep(host: Host, lease: Lease): Promise<void> {
  if (!lease.open_step) return;
  const { command_id: id, worker } = lease.open_step;
  const command = await loadCommand(host.store, lease.id, id);
  // The command is kept for as long as its step is open. Without a plan, it has been settled meanwhile.
  if (!command?.plan) return;
  const { plan } = command;
  const books = new Bookkeeper(host.store, { id, plan, worker: host.worker }, lease, command.outcomes);
  try {
    await books.settle(
      { failure: outcomeUnknown('The worker running this step stopped before it could report.') },
      worker,
    );
    host.log.warn(
      { requestId: plan.requestId, sessionId: lease.id, seq: lease.seq },
      'step abandoned; outcome unknown',
    );
  } catch (error) {
    if (!(error instanceof Overtaken)) throw error;
  }
}

/** Whatever goes wrong after admission, the step is settled, and as no more certain than it is. */
async function endingOf(host: Host, run: Run, books: Bookkeeper): Promise<Ending> {
  try {
    return await run(books.fences());
  } catch (error) {
    if (error instanceof FabricError) return { failure: error };
    if (error === host.leaving.reason) throw error;
    host.log.error({ err: error, sessionId: books.lease.id }, 'driver failed');
    return { failure: outcomeUnknown("The phone's driver failed.") };
  }
}

async function proposalFor(host: Host, context: StepContext, task: Task): Promise<Proposal> {
  try {
    return await propose(context, task);
  } catch (error) {
    if (error instanceof DatabaseUnavailable) throw error;
    host.log.error({ err: error, sessionId: context.lease.id }, 'driver failed');
    return {
      price: 'free',
      ending: { failure: new FabricError('device_error', 'The phone could not be read. Try again.') },
    };
  }
}

async function runSteps(host: Host, books: Bookkeeper, command: LoadedCommand): Promise<void> {
  const { store, worker, leaving } = host;
  const { plan } = books.command;
  for (let repeats = 0; !books.finished; ) {
    const { lease, outcomes } = books;
    const task = plan.tasks[outcomes.length] as Task;
    const draft = { type: task.type, target: null, detail: null, needs: [] };
    // An ended session's phone may be someone else's by now, so it is not even read.
    if (lease.end_reason && !lease.open_step) {
      await books.admit(draft, { price: 'free', ending: { failure: sessionEnded(lease.end_reason) } });
      break;
    }
    const phone = await host.phones.leased(lease);
    const context: StepContext = {
      store,
      phone,
      lease,
      mode: plan.policy.mode,
      refs: command.refs,
      repeats,
      leaving,
      draft,
    };

    if (lease.open_step && task.type === 'wait') {
      await adoptOpenStep(store.db, lease, worker);
      const { run } = proposeWait(context, task, lease.now.getTime() - (lease.admitted_at ?? lease.now).getTime());
      await books.settle(await endingOf(host, run, books));
    } else {
      const proposal = await proposalFor(host, context, task);
      if ((await books.admit(draft, proposal)) && 'run' in proposal)
        await books.settle(await endingOf(host, proposal.run, books));
    }
    repeats = books.outcomes.length === outcomes.length ? repeats + 1 : 0;
    const last = books.outcomes.at(-1);
    const outcome = repeats > 0 || last?.ok ? 'ok' : last?.error;
    host.log.info(
      { requestId: plan.requestId, sessionId: lease.id, seq: books.lease.seq, type: task.type, outcome },
      'step',
    );
  }
}

function reportOf({ outcomes, lease }: { outcomes: Outcome[]; lease: Lease }) {
  const last = outcomes.at(-1);
  return { outcome: last ? (last.ok ? 'ok' : last.error) : 'withdrawn', seq: lease.seq };
}

/**
 * Runs a command from wherever it stands. A second run repeats nothing: it returns what was settled, and waits for
 * a step that is still open or, if no one has it in hand, records that its outcome is unknown.
 * The caller runs one command of a session at a time in this process.
 */
export async function runCommand(host: Host, sessionId: string, id: string, _answerEarly: boolean) {
  for (;;) {
    const command = await loadCommand(host.store, sessionId, id);
    if (!command) return { outcome: 'withdrawn', seq: 0 };
    const { lease, plan } = command;
    if (command.finished || !plan) return reportOf(command);

    const open = lease.open_step;
    const resumable = open?.type === 'wait' && open.command_id === id;
    if (open && !resumable) {
      if (open.worker === host.worker || (await stepIsAbandoned(host.store.db, sessionId)))
        await settleAbandonedStep(host, lease);
      else await sleep(OPEN_STEP_POLL_MS, undefined, { signal: host.leaving });
      continue;
    }
    try {
      const books = new Bookkeeper(host.store, { id, plan, worker: host.worker }, lease, command.outcomes);
      await runSteps(host, books, command).finally(() => books.flush());
      return reportOf(books);
    } catch (error) {
      if (!(error instanceof Overtaken)) throw error;
    }
  }
}

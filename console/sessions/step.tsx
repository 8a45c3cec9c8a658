import type { Session } from '../../core/api/resources.js';
import { hrefWith, type Query } from '../lib/address.js';
import { useConsole } from '../lib/context.js';
import { useLive } from '../lib/live.js';
import { Handset } from '../screen/handset.js';
import { StepSummary } from '../screen/step.js';
import { Dialog } from '../ui/dialog.js';
import { Empty, Loaded } from '../ui/loaded.js';
import { Said } from '../ui/quote.js';

const EVERY_MS = 30_000;

/** The screen just before the step that the address names. */
export function StepDialog({ session, query }: { session: Session; query: Query }) {
  const { api } = useConsole();
  const seq = Number(query.screen);
  const live = useLive(`${session.id} ${seq}`, EVERY_MS, () => api.stepScreen(session.id, { seq }));
  const go = (screen?: number) => location.replace(hrefWith({ screen: screen?.toString() }));
  const turn = (label: string, to: number) => {
    const possible = to >= 1 && to <= session.steps;
    return (
      <button type="button" aria-disabled={!possible} onClick={() => possible && go(to)}>
        {label}
      </button>
    );
  };
  return (
    <Dialog title="The screen before a step" onClose={() => go()}>
      <div class="stack recorded">
        <Loaded live={live}>
          {(step) => (
            <>
              <StepSummary lead={`Step ${seq}:`} step={step} />
              {step.crash_log && <Said by="The app crashed, and logged" text={step.crash_log} />}
              {step.screen ? <Handset screen={step.screen} /> : <Empty title={`No screen is kept for step ${seq}`} />}
            </>
          )}
        </Loaded>
        <footer>
          {session.caveats.phone_record && turn('Earlier', seq - 1)}
          {session.caveats.phone_record && turn('Later', seq + 1)}
          <button type="button" onClick={() => go()}>
            Close
          </button>
        </footer>
      </div>
    </Dialog>
  );
}

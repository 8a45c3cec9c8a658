import type { LookTask } from '../../core/plan.js';
import { renderText } from '../../core/screen/text.js';
import { buildView } from '../../core/screen/view.js';
import { blocked, photograph } from '../confinement/photograph.js';
import { readScreen } from '../confinement/read-screen.js';
import { type ConfinedScreen, readingModule, type StepContext } from './action.js';

const WITHHELD_NOTICE =
  'Parts of this screen belong to apps outside this lease, and are left out. Use launch to open an app.';

/** A look is admitted after its read, so nothing is returned unless the lease still stands. */
export const observe = readingModule<LookTask>(async (context, { format, screenshotSide, attached }) => {
  const screen = await readScreen(context, { settled: attached });
  const { layout, foreground } = screen;
  const picture = screenshotSide === undefined ? undefined : await screenshotOf(context, screen, screenshotSide);
  if (picture) context.draft.detail = 'screenshot' in picture ? 'screenshot' : 'screenshot_blocked';
  context.draft.target = foreground.package;
  const view = buildView(layout, { firstRef: context.session.next_ref, format });
  const answer = {
    tree: format === 'text' ? renderText(view) : view.tree,
    ...picture,
    ...(screen.withheld && { notice: WITHHELD_NOTICE }),
  };
  return { foreground, answer, look: { view, layout } };
});

async function screenshotOf(context: StepContext, screen: ConfinedScreen, maxSide: number) {
  if (context.session.caveats.phone_no_screenshot) return blocked('This lease allows no screenshots.');
  return photograph(context, screen, { maxSide, readAgain: true });
}

import { allowsAnyApp } from '../../core/caveats.js';
import type { LookTask } from '../../core/plan.js';
import { renderText } from '../../core/screen/text.js';
import { buildView } from '../../core/screen/view.js';
import { type ConfinedScreen, readScreen } from '../confinement/read-screen.js';
import { framePicture } from '../picture.js';
import { readingModule, type StepContext } from './action.js';

const WITHHELD_NOTICE =
  'Parts of this screen belong to apps outside this lease, and are left out. Use launch to open an app.';

/** A look is admitted after its read, so nothing is returned unless the lease still stands. */
export const observe = readingModule<LookTask>(async (context, { format, screenshotSide, attached }) => {
  const screen = await readScreen(context, { settled: attached });
  const { layout, foreground } = screen;
  const picture = screenshotSide === undefined ? undefined : await photograph(context, screen, screenshotSide);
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

const blocked = (reason: string) => ({ screenshot_blocked: true, screenshot_blocked_reason: reason });

async function photograph(context: StepContext, before: ConfinedScreen, maxSide: number) {
  const { caveats } = context.session;
  const otherApp = blocked('Another app is on the screen.');
  if (caveats.phone_no_screenshot) return blocked('This lease allows no screenshots.');
  if (before.withheld) return otherApp;
  const image = await context.phone.screenshot();
  // Something may have come up between the read and the picture.
  const after = allowsAnyApp(caveats) ? before : await readScreen(context);
  if (after.withheld) return otherApp;
  const { width, height } = before.layout;
  const windows = [...before.layout.windows, ...after.layout.windows];
  const masks = windows.filter((it) => it.kind !== 'app').map((it) => it.bounds);
  return { screenshot: await framePicture(image, { width, height, masks, maxSide }) };
}

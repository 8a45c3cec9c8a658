import { allowsAnyApp, allowsApp } from '../../core/caveats.js';
import type { LookTask } from '../../core/plan.js';
import { renderText } from '../../core/screen/text.js';
import { buildView } from '../../core/screen/view.js';
import { framePicture } from '../picture.js';
import type { Proposal, StepContext } from './proposal.js';
import { type Sight, see } from './sight.js';

/** Steps that only read. Each is admitted after its read, so nothing is returned unless the lease still stands. */

const WITHHELD_NOTICE =
  'Parts of this screen belong to apps outside this lease, and are left out. Use launch to open an app.';

const blocked = (reason: string) => ({ screenshot_blocked: true, screenshot_blocked_reason: reason });

async function photograph(context: StepContext, before: Sight, maxSide: number) {
  const { caveats } = context.lease;
  const otherApp = blocked('Another app is on the screen.');
  if (caveats.phone_no_screenshot) return blocked('This lease allows no screenshots.');
  if (before.withheld) return otherApp;
  const image = await context.phone.screenshot();
  // Something may have come up between the read and the picture.
  const after = allowsAnyApp(caveats) ? before : await see(context);
  if (after.withheld) return otherApp;
  const { width, height } = before.layout;
  const masks = [...before.layout.windows, ...after.layout.windows]
    .filter((it) => it.kind !== 'app')
    .map((it) => it.bounds);
  return { screenshot: await framePicture(image, { width, height, masks, maxSide }) };
}

export async function proposeLook(
  context: StepContext,
  { format, screenshotSide, attached }: LookTask,
): Promise<Proposal> {
  const sight = await see(context, { settled: attached });
  const { layout, foreground } = sight;
  const picture = screenshotSide === undefined ? undefined : await photograph(context, sight, screenshotSide);
  if (picture) context.draft.detail = 'screenshot' in picture ? 'screenshot' : 'screenshot_blocked';
  context.draft.target = foreground.package;
  const view = buildView(layout, { firstRef: context.lease.next_ref, format });
  const answer = {
    tree: format === 'text' ? renderText(view) : view.tree,
    ...picture,
    ...(sight.withheld && { notice: WITHHELD_NOTICE }),
  };
  return { price: 'look', ending: { foreground, answer, look: { view, layout } } };
}

export async function proposeAppList({ phone, lease }: StepContext): Promise<Proposal> {
  const apps = (await phone.apps()).filter((app) => allowsApp(lease.caveats, app.package));
  return { price: 'look', ending: { foreground: await phone.foreground(), answer: { apps } } };
}

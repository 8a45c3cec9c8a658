import type { ActionOf } from '../../core/actions.js';
import type { LookTask } from '../../core/plan.js';
import { refOf } from '../../core/screen/named-targets.js';
import { isPoint } from '../../core/screen/targets.js';
import { canAct, renderText } from '../../core/screen/text.js';
import { buildView, type TreeNode } from '../../core/screen/view.js';
import { blocked, photograph } from '../confinement/photograph.js';
import { readScreen } from '../confinement/read-screen.js';
import type { Mark } from '../draw-marks.js';
import { type ConfinedScreen, readingModule, type StepContext } from './action.js';

const WITHHELD_NOTICE =
  'Parts of this screen belong to apps outside this lease, and are left out. Use launch to open an app.';

/** A look is admitted after its read, so nothing is returned unless the lease still stands. */
export const observe = readingModule<LookTask>(readView);

/** A look among a batch's steps. It is in the format of the batch's last look, or else in text. */
export const look = readingModule<ActionOf<'look'>>(async (context) => {
  const { laterTasks, refs } = context;
  const format = laterTasks.find((task) => task.type === 'observe')?.format ?? 'text';
  const outcome = await readView(context, { type: 'observe', format, attached: true });
  // The steps after it were written before it, so the refs that they use stay good.
  const used = laterTasks.flatMap(
    (task) => ('target' in task && !isPoint(task.target) && refOf(task.target ?? '')) || [],
  );
  for (const ref of used) if (refs?.[ref] !== undefined) outcome.look.view.refs[ref] = refs[ref];
  return outcome;
});

async function readView(context: StepContext, { format, screenshotSide, marks, attached }: LookTask) {
  const screen = await readScreen(context, { settled: attached });
  const { layout, foreground } = screen;
  const view = buildView(layout, { firstRef: context.session.next_ref, format });
  const drawn = marks ? marksOf(view.tree) : [];
  const picture = screenshotSide === undefined ? undefined : await screenshotOf(context, screen, screenshotSide, drawn);
  if (picture) context.draft.detail = 'screenshot' in picture ? 'screenshot' : 'screenshot_blocked';
  context.draft.target = foreground.package;
  const answer = {
    tree: format === 'text' ? renderText(view) : view.tree,
    ...picture,
    ...(screen.withheld && { notice: WITHHELD_NOTICE }),
  };
  return { foreground, answer, look: { view, layout } };
}

function marksOf(node: TreeNode): Mark[] {
  const [left, top, right, bottom] = node.bounds;
  const isMarked = node.id !== undefined && canAct(node) && !node.covered && !node.out_of_view;
  const own = isMarked ? [{ ref: refOf(node.id ?? '') ?? 0, bounds: { left, top, right, bottom } }] : [];
  return [...own, ...node.children.flatMap(marksOf)];
}

async function screenshotOf(context: StepContext, screen: ConfinedScreen, maxSide: number, marks: Mark[]) {
  if (context.session.caveats.phone_no_screenshot) return blocked('This lease allows no screenshots.');
  return photograph(context, screen, { maxSide, marks, readAgain: true });
}

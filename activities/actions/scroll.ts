import type { ActionOf } from '../../core/actions.js';
import { scrollRisk } from '../../core/approval.js';
import { lacksTree } from '../../core/confine.js';
import { FabricError } from '../../core/errors.js';
import type { ListIdentity } from '../../core/screen/lists.js';
import type { Layout } from '../../core/screen/model.js';
import { appendRows, hasMoved, rowsIn, type Scrolled, scrolledPart } from '../../core/screen/scrolling.js';
import { OPPOSITE, swipeAcross } from '../../core/screen/swipe-geometry.js';
import { describeTarget, isPresent } from '../../core/screen/targets.js';
import { findTarget } from '../confinement/find-target.js';
import { refuseTouchOnHidden } from '../confinement/guard-hidden-fields.js';
import { afterInput, performInput } from '../confinement/perform-input.js';
import { confineScreen } from '../confinement/read-screen.js';
import type { ActionModule, InputEffect } from './action.js';

// The finger is slow, so that the list does not fling past what it should reveal.
const durationMs = 500;
const MAX_SWIPES = 50;
const MAX_COLLECTED_CHARS = 100_000;

type Scroll = ActionOf<'scroll'>;

/** What one swipe of a scroll hands to the next. */
interface Progress {
  swipes: number;
  list?: ListIdentity;
  /** In the order that they came into sight. */
  rows: string[];
}

export const scroll: ActionModule<Scroll, InputEffect & { task: Scroll; progress: Progress; part: Scrolled | null }> = {
  async prepare(context, task) {
    const { direction, target, until, collect } = task;
    const goal = until ? `until ${context.auditedTarget(until)}` : '';
    context.draft.detail = [direction, goal, collect && 'collecting'].filter(Boolean).join(' ');
    const earlier = context.carried as Progress | undefined;
    // The target has done its work once the first swipe has fixed the list, and may have scrolled away since.
    const options = { direction, list: earlier?.list };
    const { screen, found } = await findTarget(context, earlier ? undefined : target, 'scroll', options);
    const { layout, foreground } = screen;
    const part = scrolledPart(layout, found.list, foreground.package);
    const rows = earlier?.rows ?? pageOf(task, layout, part);
    const progress = { swipes: earlier?.swipes ?? 0, list: found.list, rows };
    if (until && isPresent(layout, until, null))
      return { outcome: { foreground, answer: answerOf(task, progress, progress.swipes > 0, true) } };

    const path = swipeAcross(layout, found.bounds, OPPOSITE[direction]);
    context.notes.risk = scrollRisk(found.node, path);
    if (context.notes.risk !== 'safe') refuseTouchOnHidden(context, layout, path.from, null);
    return { effect: { input: { type: 'swipe', ...path, durationMs }, before: foreground, task, progress, part } };
  },

  async execute(context, { task, progress: earlier, part: before, ...effect }, fences) {
    const { until, collect } = task;
    const outcome = await performInput({ ...context, readFollows: true }, effect, fences);
    if (!('foreground' in outcome)) return outcome;
    const screen = await afterInput(context.phone.read({ settled: true }));
    if (lacksTree(screen)) {
      if (!until && !collect) return outcome;
      throw new FabricError('device_error', 'The list was scrolled, and then could not be read. Look at the screen.');
    }
    const { layout } = confineScreen(context, screen);
    const part = scrolledPart(layout, earlier.list, screen.foreground.package);
    const moved = hasMoved(before, part);
    const rows = moved ? appendRows(earlier.rows, pageOf(task, layout, part)) : earlier.rows;
    const progress = { ...earlier, swipes: earlier.swipes + 1, rows };

    const arrived = until ? isPresent(layout, until, null) : !collect || !moved;
    const hasRoom = progress.swipes < MAX_SWIPES && rows.join().length < MAX_COLLECTED_CHARS;
    if (!arrived && moved && hasRoom) return { ...outcome, again: true, carried: progress };
    if (arrived || !until)
      return { ...outcome, answer: answerOf(task, progress, moved || earlier.swipes > 0, arrived) };
    const where = moved ? `within ${progress.swipes} swipes` : 'by the end of the list';
    const message = `${describeTarget(until)} did not appear ${where}. Try the other direction, or another label.`;
    throw new FabricError('SelectorNotFound', message, { selector: until, moved: moved || earlier.swipes > 0 });
  },
};

const goesBack = ({ direction }: Scroll) => direction === 'up' || direction === 'left';

function pageOf(task: Scroll, layout: Layout, part: Scrolled | null): string[] {
  const rows = task.collect && part ? rowsIn(layout, part) : [];
  return goesBack(task) ? rows.reverse() : rows;
}

function answerOf(task: Scroll, { rows }: Progress, moved: boolean, complete: boolean) {
  return { moved, ...(task.collect && { rows: goesBack(task) ? rows.toReversed() : rows, complete }) };
}

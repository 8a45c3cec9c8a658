import type { Target } from '../actions.js';
import type { FlowHints } from '../api/resources.js';
import { FabricError } from '../errors.js';
import type { Task } from '../plan.js';
import { lineOf } from '../screen/elements.js';
import type { Layout } from '../screen/model.js';
import { findNamed } from '../screen/named-targets.js';
import type { RefTable } from '../screen/refs.js';
import { indexScreen, type ScreenIndex } from '../screen/screen-index.js';
import { isPoint, type Resolved } from '../screen/targets.js';
import { stableSelector } from './stable-selector.js';

function named(screen: ScreenIndex, target: Target | undefined, refs: RefTable | null) {
  try {
    return target === undefined || isPoint(target) ? null : findNamed(screen, target, refs, () => true);
  } catch (error) {
    if (error instanceof FabricError) return null;
    throw error;
  }
}

/** What an export will need of a step. A recorded tree leaves out nodes that a flow sees, so this is worked out now. */
export function flowHints(layout: Layout, task: Task, found: Resolved | undefined, refs: RefTable | null): FlowHints {
  if (found?.opens && task.type === 'tap') return { opens: found.opens };
  const target = 'target' in task ? task.target : undefined;
  if (!found && task.type !== 'assert' && task.type !== 'wait') return {};
  // A point on a map or a canvas means that place, and not the view that it lies in.
  if (isPoint(target) && !found?.control?.labelled && task.type !== 'type') return {};

  const screen = indexScreen(layout);
  const placed = found ? screen.nodes.find(({ node }) => node === found.node) : named(screen, target, refs);
  if (!placed) return {};
  const readsState = task.type === 'set' || (task.type === 'assert' && task.checked !== undefined);
  const toggle = readsState ? lineOf(placed)?.toggle : undefined;
  return {
    selector: stableSelector(screen, toggle ?? placed, readsState || task.type === 'assert'),
    ...(toggle && { checked: Boolean(toggle.node.checked) }),
    ...(task.type === 'type' && { focused: Boolean(placed.node.focused) }),
  };
}

import { FabricError } from '../../core/errors.js';
import type { TreeNode } from '../../core/screen/view.js';
import { flatten } from './census.js';
import { type AndroidView, dispatchTouch, inBox, viewsOf } from './hit-test.js';
import { look } from './look.js';

export interface Aim {
  ref: string;
  label: string;
  /** Present for a control that has no label. */
  hint?: string;
  /** `marked` is a refusal that the screen's text had announced. */
  outcome: 'lands' | 'marked' | 'refused' | 'astray';
}

/** Uses each ref of a dump as its line invites, and checks with the independent hit test where the touch goes. */
export function aimAtEveryRef(xml: string): Aim[] {
  const { view, resolve } = look(xml);
  const windows = viewsOf(xml);
  const outcomeOf = (node: TreeNode): Aim['outcome'] => {
    try {
      const purpose = node.editable ? 'type' : node.role === 'list' ? 'scroll' : 'tap';
      const { at, node: acted } = resolve(node.id, purpose);
      if (!inBox(node.bounds, at.x, at.y)) return 'astray';
      // A swipe may start on anything in its list. Some rows and map markers leave their taps to what holds them.
      if (purpose === 'scroll' || !acted?.clickable) return 'lands';
      const isNamed = (taker?: AndroidView) => taker?.box.join() === Object.values(acted.bounds).join();
      return windows.some((window) => isNamed(dispatchTouch(window, at.x, at.y))) ? 'lands' : 'astray';
    } catch (error) {
      if (!(error instanceof FabricError)) throw error;
      return node.covered ? 'marked' : 'refused';
    }
  };
  return flatten(view.tree)
    .filter(({ id }) => id)
    .map((node) => ({
      ref: node.id ?? '',
      label: (node.text || node.hint || node.role).slice(0, 40),
      hint: node.text ? undefined : node.hint,
      outcome: outcomeOf(node),
    }));
}

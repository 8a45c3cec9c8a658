import { containsPoint } from '../../../core/screen/geometry.js';
import type { Point, Rect, UiNode } from '../../../core/screen/model.js';
import type { Field, Handlers } from './app.js';

/** The mock's display, and the nodes on it that react. */

export const DISPLAY = { width: 1080, height: 2400 };
export const STATUS_BAR_HEIGHT = 100;

export interface Behaviour extends Handlers {
  /** Names the node in the journal, so it is never text that someone typed. */
  label: string;
  field?: Field;
  scrollBy?(distancePx: number): void;
  onDrag?(from: Point, to: Point): void;
}

export type Behaviours = Map<UiNode, Behaviour>;

export const box = (left: number, top: number, width: number, height: number): Rect => ({
  left,
  top,
  right: left + width,
  bottom: top + height,
});

export const FULL_SCREEN = box(0, 0, DISPLAY.width, DISPLAY.height);

/** Makes the nodes of one package's window, and records what each does. */
export class Views {
  constructor(
    private readonly owner: string,
    private readonly behaviours: Behaviours = new Map(),
  ) {}

  /** A bare `type` is one of `android.widget`, and a bare `id` belongs to the window's package. */
  node(type: string, id: string, bounds: Rect, rest: Partial<UiNode> = {}, behaviour?: Behaviour): UiNode {
    const node: UiNode = {
      className: type.includes('.') ? type : `android.widget.${type}`,
      package: this.owner,
      resourceId: id.includes(':') ? id : `${this.owner}:id/${id}`,
      bounds,
      children: [],
      ...rest,
    };
    if (behaviour?.onTap) node.clickable = true;
    if (behaviour?.onLongPress) node.longClickable = true;
    if (behaviour) this.behaviours.set(node, behaviour);
    return node;
  }

  root(bounds: Rect, children: UiNode[]): UiNode {
    return this.node('FrameLayout', 'android:id/content', bounds, { children });
  }
}

/** As on Android, a touch goes to the deepest node under it that wants it, later siblings first. */
export function nodeAt(node: UiNode, point: Point, wants: (node: UiNode) => unknown): UiNode | undefined {
  if (!containsPoint(node.bounds, point)) return undefined;
  for (const child of node.children.toReversed()) {
    const hit = nodeAt(child, point, wants);
    if (hit) return hit;
  }
  return wants(node) ? node : undefined;
}

import type { Orientation } from '../../../core/orientation.js';
import type { Point, Rect, Screen, UiNode } from '../../../core/screen/model.js';
import { DISPLAY } from './views.js';

/** The mock's apps have one layout. In landscape it is stretched to fill the turned display. */

const STRETCH = DISPLAY.height / DISPLAY.width;

export const isLandscape = (orientation?: Orientation) => orientation?.endsWith('landscape') ?? false;

const turnRect = ({ left, top, right, bottom }: Rect): Rect => ({
  left: Math.round(left * STRETCH),
  top: Math.round(top / STRETCH),
  right: Math.round(right * STRETCH),
  bottom: Math.round(bottom / STRETCH),
});

const turnNode = (node: UiNode): UiNode => ({
  ...node,
  bounds: turnRect(node.bounds),
  children: node.children.map(turnNode),
});

export function inLandscape({ width, height, windows, foreground }: Screen): Screen {
  const turned = windows.map((it) => ({ ...it, bounds: turnRect(it.bounds), root: it.root && turnNode(it.root) }));
  return { width: height, height: width, windows: turned, foreground };
}

/** Where a touch on the turned display lands in the layout. */
export const inPortrait = ({ x, y }: Point): Point => ({ x: x / STRETCH, y: y * STRETCH });

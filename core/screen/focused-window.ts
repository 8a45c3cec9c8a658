import { areaOf } from './geometry.js';
import { type Layout, type ScreenWindow, SYSTEM_UI, type UiNode } from './model.js';

/** Toasts, text handles and edge handles are smaller than this share of the screen. */
const MIN_WINDOW_SHARE = 0.05;

const hasList = (node: UiNode): boolean => Boolean(node.scrollable) || node.children.some(hasList);

/** The window that a gesture with no target is meant for: the top one of the app in front, other than a tiny one. */
export function focusedWindow({ windows, width, height }: Layout, app?: string | null): ScreenWindow | undefined {
  const readable = windows.filter(({ kind, root }) => kind === 'app' && root);
  const isSubstantial = ({ bounds, root }: ScreenWindow) =>
    areaOf(bounds) > MIN_WINDOW_SHARE * width * height || (root !== null && hasList(root));
  // A heads-up notification belongs to the system, and lies over the app without taking its focus.
  const own = readable.filter((it) => (app ? it.package === app : it.package !== SYSTEM_UI));
  return own.findLast(isSubstantial) ?? own.at(-1) ?? readable.at(-1) ?? windows.findLast(({ kind }) => kind === 'app');
}

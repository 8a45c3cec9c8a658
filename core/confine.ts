import { allowsAnyApp, allowsApp, type Caveats } from './caveats.js';
import type { Foreground, Layout, Screen, ScreenWindow, UiNode } from './screen/model.js';

/** What a lease may see. Everything that reads a screen for an agent reads it through here. */

/** A permission or crash dialog counts as the app that it is about. */
export function appInFront(foreground: Foreground): string | null {
  return foreground.about ?? foreground.package;
}

export function mayBeInFront(caveats: Caveats, foreground: Foreground): boolean {
  return foreground.role === 'launcher' || allowsApp(caveats, appInFront(foreground));
}

/** Where the phone is, as the agent is told. Another app gives away its package name and nothing else. */
export function whereabouts(caveats: Caveats, foreground: Foreground) {
  return { package: foreground.package, screen: mayBeInFront(caveats, foreground) ? foreground.screen : 'withheld' };
}

/** A read can give only the bars, or the tree of the app that was in front before. It then proves nothing. */
export function lacksTree({ foreground, windows }: Screen): boolean {
  const isInFront = (app: string | null) => foreground.package === null || app === foreground.package;
  return !windows.some(({ kind, root, package: app }) => kind === 'app' && root && isInFront(app));
}

export interface Confined {
  layout: Layout;
  /** Something on the display belongs to another app, so no picture of it may be taken. */
  withheld: boolean;
}

/** Empties every window and node that is not the lease's. Emptied windows stay, because they still cover things. */
export function confine(screen: Screen, caveats: Caveats): Confined {
  const { foreground, width, height } = screen;
  if (allowsAnyApp(caveats)) return { layout: { width, height, windows: screen.windows }, withheld: false };

  let withheld = false;
  const isOurs = (app: string | null) =>
    allowsApp(caveats, app) ||
    (app === foreground.package && foreground.role === 'permission_dialog' && mayBeInFront(caveats, foreground));

  const ownNodes = (node: UiNode): UiNode[] => {
    if (isOurs(node.package)) return [{ ...node, children: node.children.flatMap(ownNodes) }];
    withheld = true;
    return [];
  };

  // A widget shows another app's content under the launcher's name, so only known icons are kept.
  const icons = (node: UiNode): UiNode[] => {
    const { className, bounds, opens, clickable, longClickable } = node;
    if (opens) {
      const text = node.text || node.contentDesc;
      return [{ className, package: node.package, bounds, opens, clickable, longClickable, text, children: [] }];
    }
    if (node.text || node.contentDesc || node.clickable || node.children.length === 0) withheld = true;
    return node.children.flatMap(icons);
  };

  const rootOf = ({ kind, root, package: app, bounds }: ScreenWindow): UiNode | null => {
    if (kind !== 'app') return null;
    if (isOurs(app)) return root && (ownNodes(root)[0] ?? null);
    if (root && app === foreground.package && foreground.role === 'launcher') {
      return { className: root.className, package: root.package, bounds, children: icons(root) };
    }
    withheld = true;
    return null;
  };

  const windows = screen.windows.map((window) => ({ ...window, root: rootOf(window) }));
  return { layout: { width, height, windows }, withheld };
}

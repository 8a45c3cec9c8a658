import type { Foreground, Layout, Screen, ScreenWindow } from '../../../core/screen/model.js';
import { MAX_FIELD_CHARS } from './app.js';
import { gallery } from './apps/gallery.js';
import { appFor } from './apps/index.js';
import { layOut } from './layout.js';
import { inFront, type MockState, type PageState } from './state.js';
import { crashDialog, keyboard, launcher, permissionDialog, statusBar, windowOf } from './system-ui.js';
import { contextOf } from './tasks.js';
import { type Behaviours, DISPLAY, Views } from './views.js';

/** A captured screen for the Gallery. */
export interface Dump {
  name: string;
  layout: Layout;
}

/** What is on the display, with handlers that change the state it was made from. */
export interface Scene {
  screen: Screen;
  behaviours: Behaviours;
  /** The app's page, unless the launcher or a dialog is in front. */
  page?: PageState;
  /** Set while the Gallery shows a dump. */
  turnPage?(step: number): void;
}

export function editFocused(page: PageState | undefined, edit: (text: string) => string): void {
  if (page?.focus) page.values[page.focus] = edit(page.values[page.focus] ?? '').slice(0, MAX_FIELD_CHARS);
}

function galleryScene(page: PageState, dumps: readonly Dump[]): Scene | undefined {
  const within = (index: number) => Math.max(0, Math.min(dumps.length - 1, index));
  const index = within(Number(page.values.index ?? 0));
  const dump = dumps[index];
  if (!dump) return undefined;
  return {
    screen: { ...dump.layout, foreground: { package: gallery.package, screen: dump.name, role: 'app' } },
    behaviours: new Map(),
    turnPage(step) {
      page.values.index = String(within(index + step));
    },
  };
}

export function sceneOf(state: MockState, nowMs: number, dumps: readonly Dump[]): Scene {
  const behaviours: Behaviours = new Map();
  const showing = (main: ScreenWindow, focus: Omit<Foreground, 'package'>, above: ScreenWindow[] = []): Scene => ({
    screen: { ...DISPLAY, windows: [main, ...above, statusBar()], foreground: { package: main.package, ...focus } },
    behaviours,
  });

  // As on Android, the windows beneath a modal dialog are not reported.
  if (state.crashDialog) {
    const about = state.crashDialog;
    return showing(crashDialog(behaviours, state, about), { screen: 'AppErrorDialog', role: 'crash_dialog', about });
  }
  const front = inFront(state);
  if (!front) return showing(launcher(behaviours, state), { screen: 'home', role: 'launcher' });
  const { app, page } = front;
  if (app.permission === 'asking') {
    const focus = { screen: 'GrantPermissionsActivity', role: 'permission_dialog', about: app.package } as const;
    return showing(permissionDialog(behaviours, app), focus);
  }
  const captured = app.package === gallery.package && galleryScene(page, dumps);
  if (captured) return captured;

  const content = appFor(app.package).page(page.name, contextOf(state, app, page, nowMs));
  const main = windowOf('app', layOut(new Views(app.package, behaviours), content, page));
  const above = page.keyboard ? [keyboard(behaviours, (key) => editFocused(page, (text) => text + key))] : [];
  return { ...showing(main, { screen: page.name, role: 'app' }, above), page };
}

import type { LogLine } from '../../../core/app-log.js';
import type { Orientation } from '../../../core/orientation.js';
import type { Permission, Values } from './app.js';
import { appFor, FACTORY_APPS } from './apps/index.js';

/** Everything that a mock phone remembers, as plain JSON. */
export interface MockState {
  /** The installed apps, in the launcher's order. */
  apps: AppState[];
  /** The app in front comes last, after the one that opened it. Empty at home. */
  front: string[];
  /** The app whose crash dialog is showing. */
  crashDialog?: string;
  /** Absent in portrait. */
  orientation?: Orientation;
}

export interface AppState {
  package: string;
  data: unknown;
  permission: Permission;
  /** The back stack. Empty when the app is not running. */
  pages: PageState[];
  /** The log of a crash that has not been reported yet. */
  crashLog?: string;
  /** The last lines that it has logged in this lease. */
  log?: LogLine[];
}

export interface PageState {
  name: string;
  values: Values;
  scrollPx: number;
  /** The id of the focused field. */
  focus?: string;
  keyboard?: boolean;
}

export function freshApp(packageName: string): AppState {
  const data = structuredClone(appFor(packageName).factoryData);
  return { package: packageName, data, permission: 'not asked', pages: [] };
}

export function initialState(): MockState {
  return { apps: FACTORY_APPS.map((app) => freshApp(app.package)), front: [] };
}

export function installed(state: MockState, packageName: string | undefined): AppState | undefined {
  return state.apps.find((app) => app.package === packageName);
}

/** The app in front and its top page, or nothing at home. */
export function inFront(state: MockState): { app: AppState; page: PageState } | undefined {
  const app = installed(state, state.front.at(-1));
  const page = app?.pages.at(-1);
  return app && page && { app, page };
}

import { FabricError } from '../../../core/errors.js';
import type { Point, Screen } from '../../../core/screen/model.js';
import type { Input, InstalledApp } from '../phone.js';
import { appFor } from './apps/index.js';
import { focusedLabel, pressKey, swipe, touch } from './gestures.js';
import { inLandscape, inPortrait, isLandscape } from './rotation.js';
import { type Dump, editFocused, type Scene, sceneOf } from './scene.js';
import { freshApp, installed, type MockState } from './state.js';
import { MAX_APPS, SYSTEM_PACKAGES } from './system-ui.js';
import { goHome, logStart, startApp, stopApp } from './tasks.js';

/** The mock phone as pure functions. None of them changes the state that it is given. */

export type { Dump } from './scene.js';
export { initialState, type MockState } from './state.js';
export { resolve } from './tasks.js';

/** The machine needs only the package of an APK. */
export type MachineInput = Exclude<Input, { type: 'install' }> | { type: 'install'; apk: { package: string } };

export interface Effect {
  state: MockState;
  /** Names the node that the input hit. Never text that someone typed. */
  label?: string;
}

export function screenOf(state: MockState, nowMs: number, dumps: readonly Dump[] = []): Screen {
  const { screen, turnPage } = sceneOf(state, nowMs, dumps);
  // A captured screen is shown as it was captured.
  return isLandscape(state.orientation) && !turnPage ? inLandscape(screen) : screen;
}

export function appsOf(state: MockState): InstalledApp[] {
  return state.apps.map((app) => ({ package: app.package, name: appFor(app.package).name }));
}

/** The log of this app's unreported crash, or null, and the state with that crash reported and its dialog gone. */
export function takeCrash(before: MockState, packageName: string): { state: MockState; log: string | null } {
  const log = installed(before, packageName)?.crashLog;
  if (log === undefined) return { state: before, log: null };
  const state = structuredClone(before);
  delete installed(state, packageName)?.crashLog;
  if (state.crashDialog === packageName) delete state.crashDialog;
  return { state, log };
}

/** With no log and no crash to report. */
export function withoutLogs(before: MockState): MockState {
  const { crashDialog: _, ...state } = structuredClone(before);
  for (const app of state.apps) {
    delete app.crashLog;
    delete app.log;
  }
  return state;
}

/** At home and upright, with no app running and nothing logged. Apps keep their data. */
export function atRest(before: MockState): MockState {
  const { orientation: _, ...state } = withoutLogs(before);
  for (const app of state.apps) stopApp(state, app);
  return state;
}

/** Over an installed app this is an update, which keeps its data. */
function install(state: MockState, packageName: string): void {
  const refuse = (cause: string) => new FabricError('install_failed', `${packageName} was not installed: ${cause}.`);
  const existing = installed(state, packageName);
  if (existing) stopApp(state, existing);
  else if (Object.values(SYSTEM_PACKAGES).includes(packageName)) throw refuse('it is part of the system');
  else if (state.apps.length >= MAX_APPS) throw refuse(`the phone holds ${MAX_APPS} apps, so uninstall one first`);
  else state.apps.push(freshApp(packageName));
}

function uninstall(state: MockState, packageName: string): void {
  const app = installed(state, packageName);
  if (!app || appFor(packageName).system) {
    const cause = app ? 'it is part of the system' : 'it is not installed';
    throw new FabricError('device_error', `${packageName} cannot be uninstalled: ${cause}.`);
  }
  stopApp(state, app);
  state.apps = state.apps.filter((other) => other !== app);
}

/** The camera is the only permission that the mock's apps ask for. As on Android, an app that loses one is stopped. */
function setPermissions(state: MockState, packageName: string, wanted: Record<string, boolean>): void {
  const [app, grants] = [installed(state, packageName), wanted['android.permission.CAMERA'] ?? wanted.all];
  if (app && grants) app.permission = 'allowed';
  if (app?.permission !== 'allowed' || grants !== false) return;
  stopApp(state, app);
  app.permission = 'not asked';
}

function react(state: MockState, input: MachineInput, scene: () => Scene, nowMs: number): string | undefined {
  const place = (point: Point) => (isLandscape(state.orientation) ? inPortrait(point) : point);
  switch (input.type) {
    case 'tap':
    case 'long_press':
      return touch(scene(), place(input.at), input.type === 'long_press');
    case 'double_tap':
      touch(scene(), place(input.at), false);
      return touch(scene(), place(input.at), false);
    case 'hide_keyboard':
      delete scene().page?.keyboard;
      return undefined;
    case 'swipe':
      return swipe(scene(), place(input.from), place(input.to), input.durationMs);
    case 'type': {
      if (!input.focused) touch(scene(), place(input.at), false);
      const typing = scene();
      const label = focusedLabel(typing);
      editFocused(typing.page, (text) => (input.replace ? '' : text) + input.text);
      if (input.submit) pressKey(state, scene(), 'enter');
      return label;
    }
    case 'key':
      pressKey(state, scene(), input.key);
      return undefined;
    case 'start': {
      const app = installed(state, input.activity.package);
      if (!app) throw new FabricError('no_launcher_activity', `${input.activity.package} is not installed.`);
      goHome(state);
      startApp(state, app, input.intent);
      logStart(app, nowMs);
      return undefined;
    }
    case 'stop':
    case 'clear_data': {
      const app = installed(state, input.package);
      if (app) stopApp(state, app);
      if (app && input.type === 'clear_data') Object.assign(app, freshApp(app.package));
      return undefined;
    }
    case 'permissions':
      setPermissions(state, input.package, input.permissions);
      return undefined;
    case 'rotate':
      state.orientation = input.orientation;
      return undefined;
    case 'install':
      install(state, input.apk.package);
      return undefined;
    case 'uninstall':
      uninstall(state, input.package);
      return undefined;
  }
}

/** The phone after one input. Throws a FabricError for an input that the phone refuses. */
export function apply(before: MockState, input: MachineInput, nowMs: number, dumps: readonly Dump[] = []): Effect {
  const state = structuredClone(before);
  return { state, label: react(state, input, () => sceneOf(state, nowMs, dumps), nowMs) };
}

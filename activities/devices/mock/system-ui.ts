import type { ScreenWindow, UiNode } from '../../../core/screen/model.js';
import { appFor } from './apps/index.js';
import type { AppState, MockState } from './state.js';
import { startApp } from './tasks.js';
import { type Behaviours, box, DISPLAY, FULL_SCREEN, STATUS_BAR_HEIGHT, Views } from './views.js';

/** The windows that belong to the system rather than to an app. */

export const SYSTEM_PACKAGES = {
  launcher: 'com.example.launcher',
  statusBar: 'com.android.systemui',
  keyboard: 'com.android.inputmethod.latin',
  permissions: 'com.android.permissioncontroller',
  android: 'android',
};

const ICON_COLUMNS = 4;
const ICON_SIZE = DISPLAY.width / ICON_COLUMNS;
/** As many as the home screen holds. */
export const MAX_APPS = 8 * ICON_COLUMNS;

const KEYBOARD_TOP = 1640;
const KEY_ROWS = [[...'qwertyuiop'], [...'asdfghjkl'], [...'zxcvbnm'], [' ']];

export function windowOf(kind: ScreenWindow['kind'], root: UiNode): ScreenWindow {
  return { kind, package: root.package, bounds: root.bounds, root };
}

export function statusBar(): ScreenWindow {
  const views = new Views(SYSTEM_PACKAGES.statusBar);
  const root = views.root(box(0, 0, DISPLAY.width, STATUS_BAR_HEIGHT), [
    views.node('TextView', 'clock', box(48, 26, 200, 48), { text: '12:00' }),
    views.node('TextView', 'battery', box(930, 26, 120, 48), { text: '100%' }),
  ]);
  return windowOf('system_bar', root);
}

export function keyboard(behaviours: Behaviours, type: (text: string) => void): ScreenWindow {
  const views = new Views(SYSTEM_PACKAGES.keyboard, behaviours);
  const keys = KEY_ROWS.flatMap((row, rowIndex) =>
    row.map((key, index) => {
      const width = key === ' ' ? 540 : 108;
      const left = (DISPLAY.width - row.length * width) / 2 + index * width;
      const bounds = box(left, KEYBOARD_TOP + 30 + rowIndex * 170, width, 170);
      const rest = { contentDesc: key === ' ' ? 'space' : key };
      return views.node('android.inputmethodservice.Keyboard$Key', 'key', bounds, rest, {
        label: 'keyboard',
        onTap: () => type(key),
      });
    }),
  );
  return windowOf('keyboard', views.root(box(0, KEYBOARD_TOP, DISPLAY.width, DISPLAY.height - KEYBOARD_TOP), keys));
}

export function launcher(behaviours: Behaviours, state: MockState): ScreenWindow {
  const views = new Views(SYSTEM_PACKAGES.launcher, behaviours);
  const icons = state.apps.map((app, index) => {
    const { name } = appFor(app.package);
    const [column, row] = [index % ICON_COLUMNS, Math.floor(index / ICON_COLUMNS)];
    const bounds = box(column * ICON_SIZE, 200 + row * ICON_SIZE, ICON_SIZE, ICON_SIZE);
    const behaviour = { label: name, onTap: () => startApp(state, app) };
    return views.node('TextView', 'icon', bounds, { text: name, contentDesc: name, opens: app.package }, behaviour);
  });
  return windowOf('app', views.root(FULL_SCREEN, icons));
}

type Choice = [id: string, label: string, onTap: () => void];

function dialog(views: Views, messageId: string, message: string, choices: Choice[]): ScreenWindow {
  const buttons = choices.map(([id, label, onTap], index) =>
    views.node('Button', id, box(150, 1130 + index * 168, 780, 140), { text: label }, { label, onTap }),
  );
  const heading = views.node('TextView', messageId, box(150, 930, 780, 160), { text: message });
  return windowOf('app', views.root(box(90, 880, 900, 280 + choices.length * 168), [heading, ...buttons]));
}

export function permissionDialog(behaviours: Behaviours, app: AppState): ScreenWindow {
  const message = `Allow ${appFor(app.package).name} to take pictures and record video?`;
  return dialog(new Views(SYSTEM_PACKAGES.permissions, behaviours), 'permission_message', message, [
    ['permission_allow_button', 'Allow', () => Object.assign(app, { permission: 'allowed' })],
    ['permission_deny_button', 'Deny', () => Object.assign(app, { permission: 'denied' })],
  ]);
}

export function crashDialog(behaviours: Behaviours, state: MockState, crashed: string): ScreenWindow {
  return dialog(new Views(SYSTEM_PACKAGES.android, behaviours), 'alertTitle', `${appFor(crashed).name} has stopped`, [
    ['aerr_close', 'Close app', () => delete state.crashDialog],
  ]);
}

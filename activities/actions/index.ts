import type { Task, TaskOf } from '../../core/plan.js';
import type { ActionModule } from './action.js';
import { appState } from './app-state.js';
import { apps } from './apps.js';
import { ask } from './ask.js';
import { assert } from './assert.js';
import { handback } from './handback.js';
import { hideKeyboard } from './hide-keyboard.js';
import { install } from './install.js';
import { intent, openUrl } from './intent.js';
import { key } from './key.js';
import { launch } from './launch.js';
import { logs } from './logs.js';
import { look, observe } from './observe.js';
import { rotate } from './rotate.js';
import { scroll } from './scroll.js';
import { set } from './set.js';
import { start } from './start.js';
import { stop } from './stop.js';
import { swipe } from './swipe.js';
import { tap } from './tap.js';
import { type } from './type.js';
import { wait } from './wait.js';

/** An action that is defined in `core` and missing here does not compile. */
export const MODULES: { [Type in Task['type']]: ActionModule<TaskOf<Type>, unknown> } = {
  apps,
  ask,
  assert,
  back: key,
  clear_data: appState,
  double_tap: tap,
  handback,
  hide_keyboard: hideKeyboard,
  home: key,
  install,
  intent,
  key,
  launch,
  logs,
  long_press: tap,
  look,
  observe,
  open_url: openUrl,
  permissions: appState,
  rotate,
  scroll,
  set,
  start,
  stop,
  swipe,
  tap,
  type,
  uninstall: stop,
  wait,
};

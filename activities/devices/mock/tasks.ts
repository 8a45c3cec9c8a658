import type { Activity, ActivityQuery, Intent } from '../phone.js';
import { type Context, MAIN_PAGE, MAX_FIELD_CHARS, type Values } from './app.js';
import { browser } from './apps/browser.js';
import { appFor } from './apps/index.js';
import { type AppState, installed, type MockState, type PageState } from './state.js';

/** Starting, stopping and moving between apps. All but `resolve` change the state that they are given. */

const MAIN = 'android.intent.action.MAIN';
const MAX_BACK_STACK = 20;
const MAX_LOG_LINES = 100;
const MAX_LOG_LINE_CHARS = 1000;

export function resolve(state: MockState, { package: wanted, intent }: ActivityQuery): Activity | null {
  const candidates = state.apps.filter((app) => wanted === undefined || app.package === wanted);
  const handlers = candidates.flatMap(({ package: owner }) => {
    const page = !intent || intent.action === MAIN ? MAIN_PAGE : appFor(owner).route?.(intent)?.page;
    return page ? [{ package: owner, name: `${owner}.${page}` }] : [];
  });
  // An app's own links go to it rather than to the browser.
  const [only, another] = handlers.length > 1 ? handlers.filter((it) => it.package !== browser.package) : handlers;
  return only && !another ? only : null;
}

function openPage(app: AppState, name: string, values: Values = {}): void {
  const bounded = Object.entries(values).map(([id, value]) => [id, value.slice(0, MAX_FIELD_CHARS)]);
  app.pages.push({ name, values: Object.fromEntries(bounded), scrollPx: 0 });
  if (app.pages.length > MAX_BACK_STACK) app.pages.shift();
}

function leaveFront(state: MockState, app: AppState): void {
  state.front = state.front.filter((other) => other !== app.package);
}

/** Brings an app to the front, where it left off unless an intent names a page. */
export function startApp(state: MockState, app: AppState, intent?: Intent): void {
  const definition = appFor(app.package);
  const route = intent && definition.route?.(intent);
  if (route) app.pages = [];
  if (app.pages.length === 0) openPage(app, route?.page ?? MAIN_PAGE, route?.values);
  if (definition.asksAtFirstLaunch && app.permission === 'not asked') app.permission = 'asking';
  leaveFront(state, app);
  state.front.push(app.package);
}

export function stopApp(state: MockState, app: AppState): void {
  app.pages = [];
  if (app.permission === 'asking') app.permission = 'not asked';
  leaveFront(state, app);
  if (state.crashDialog === app.package) delete state.crashDialog;
}

export function closePage(state: MockState, app: AppState): void {
  app.pages.pop();
  if (app.pages.length === 0) leaveFront(state, app);
}

export function goHome(state: MockState): void {
  state.front = [];
  delete state.crashDialog;
}

function writeLog(app: AppState, atMs: number, level: string, tag: string, text: string): void {
  const lines = text.split('\n').map((line) => ({ atMs, level, tag, message: line.slice(0, MAX_LOG_LINE_CHARS) }));
  app.log = [...(app.log ?? []), ...lines].slice(-MAX_LOG_LINES);
}

export function logStart(app: AppState, nowMs: number): void {
  writeLog(app, nowMs, 'I', app.pages.at(-1)?.name ?? MAIN_PAGE, 'onResume');
}

export function contextOf(state: MockState, app: AppState, page: PageState, nowMs: number): Context<unknown> {
  return {
    data: app.data,
    values: page.values,
    nowMs,
    permission: app.permission,
    open: (name, values) => openPage(app, name, values),
    close: () => closePage(state, app),
    resetForm(values) {
      app.pages.pop();
      openPage(app, page.name, values);
    },
    send(intent) {
      const handler = installed(state, resolve(state, { intent })?.package);
      if (handler) startApp(state, handler, intent);
    },
    askPermission() {
      if (app.permission !== 'allowed') app.permission = 'asking';
    },
    log: (message) => writeLog(app, nowMs, 'I', page.name, message),
    crash(cause) {
      stopApp(state, app);
      state.crashDialog = app.package;
      app.crashLog = [
        'FATAL EXCEPTION: main',
        `Process: ${app.package}, PID: 4242`,
        cause,
        `\tat ${app.package}.${page.name}.onClick(${page.name}.java:42)`,
        '\tat android.view.View.performClick(View.java:7448)',
      ].join('\n');
      writeLog(app, nowMs, 'E', 'AndroidRuntime', app.crashLog);
    },
  };
}

import type { KeyName } from '../../../core/keys.js';
import { containsPoint, heightOf } from '../../../core/screen/geometry.js';
import type { Point } from '../../../core/screen/model.js';
import { browser } from './apps/browser.js';
import { settings } from './apps/settings.js';
import { editFocused, type Scene } from './scene.js';
import { inFront, installed, type MockState } from './state.js';
import { closePage, goHome, startApp } from './tasks.js';
import { type Behaviour, nodeAt } from './views.js';

/** What touches and keys do. Touches return the label of what they hit. */

const TOUCH_SLOP_PX = 21;
const LONG_PRESS_MS = 400;

function behaviourAt({ screen, behaviours }: Scene, point: Point, wants: keyof Behaviour): Behaviour | undefined {
  const root = screen.windows.findLast((window) => containsPoint(window.bounds, point))?.root;
  const node = root && nodeAt(root, point, (it) => behaviours.get(it)?.[wants]);
  return node ? behaviours.get(node) : undefined;
}

/** As on Android, a long press on a node with no use for one is a tap. */
export function touch(scene: Scene, at: Point, long: boolean): string | undefined {
  const hit = behaviourAt(scene, at, 'onTap');
  ((long && hit?.onLongPress) || hit?.onTap)?.();
  return hit?.label;
}

export function swipe(scene: Scene, from: Point, to: Point, durationMs: number): string | undefined {
  if (Math.hypot(to.x - from.x, to.y - from.y) < TOUCH_SLOP_PX) return touch(scene, from, durationMs >= LONG_PRESS_MS);
  const dragged = behaviourAt(scene, from, 'onDrag');
  dragged?.onDrag?.(from, to);
  if (dragged) return dragged.label;
  const list = behaviourAt(scene, from, 'scrollBy');
  list?.scrollBy?.(from.y - to.y);
  return list?.label;
}

function fieldsOf({ behaviours, page }: Scene) {
  const fields = [...behaviours.values()].filter((it) => it.field);
  const index = fields.findIndex((it) => it.field?.id === page?.focus);
  return { focused: fields[index]?.field, next: fields[index + 1] };
}

export const focusedLabel = (scene: Scene) => fieldsOf(scene).focused?.name;

function back(state: MockState): void {
  const front = inFront(state);
  if (state.crashDialog) delete state.crashDialog;
  else if (front?.app.permission === 'asking') front.app.permission = 'denied';
  else if (front?.page.keyboard) delete front.page.keyboard;
  else if (front) closePage(state, front.app);
}

function turnPage(scene: Scene, step: number): void {
  scene.turnPage?.(step);
  for (const [node, { scrollBy }] of scene.behaviours) scrollBy?.(step * heightOf(node.bounds));
}

function openByKey(state: MockState, packageName: string): void {
  const app = installed(state, packageName);
  if (!app) return;
  goHome(state);
  startApp(state, app);
}

export function pressKey(state: MockState, scene: Scene, key: KeyName): void {
  const { focused, next } = fieldsOf(scene);
  const append = (char: string) => editFocused(scene.page, (text) => text + char);
  const effects: Partial<Record<KeyName, () => unknown>> = {
    back: () => back(state),
    home: () => goHome(state),
    escape: () => delete scene.page?.keyboard,
    enter: () => (focused?.multiline ? append('\n') : focused && (focused.onEnter ?? next?.onTap)?.()),
    tab: () => (focused?.multiline ? append('\t') : next?.onTap?.()),
    space: () => append(' '),
    backspace: () => editFocused(scene.page, (text) => text.replace(/.$/su, '')),
    page_down: () => turnPage(scene, 1),
    page_up: () => turnPage(scene, -1),
    settings: () => openByKey(state, settings.package),
    explorer: () => openByKey(state, browser.package),
  };
  effects[key]?.();
}

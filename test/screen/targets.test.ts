import { describe, expect, it } from 'vitest';
import { parseDump } from '../../core/screen/parse.js';
import { describeTarget, isPresent, resolveTarget, scalePoint } from '../../core/screen/targets.js';
import { hierarchy, node, page } from './dumps.js';
import { failure, fixture, look } from './look.js';

const settings = look(fixture('settings-list'));
const signIn = look(fixture('sign-in-keyboard'));
const buttons = (...labels: string[]) =>
  look(
    page(...labels.map((text, at) => node('Button', [0, at * 100, 1000, at * 100 + 100], { text, clickable: true }))),
  );

describe('a selector', () => {
  it.each([
    'units & formats',
    ' UNITS\u00a0 &FORMATS\n',
    'Uni\u200bts & \u202aformats',
    'Units',
    '24\u2011hour',
    'Units & formats | Celsius, 24-hour clock',
  ])('finds the tappable row by %j', (text) => {
    expect(settings.resolve({ text })).toMatchObject({
      node: { clickable: true },
      bounds: { top: 240, bottom: 440 },
      label: 'Units & formats | Celsius, 24-hour clock',
      package: 'org.example.weather',
    });
  });

  it('matches descriptions, hints and ids', () => {
    for (const target of [{ text: 'navigate up' }, { contentDesc: 'Navigate' }])
      expect(settings.resolve(target).label).toBe('Navigate up');
    for (const target of [
      'action_search',
      'org.example.weather:id/action_search',
      { resourceId: 'action_search' },
      { text: 'action_search' },
    ]) {
      expect(settings.resolve(target).at).toEqual({ x: 1000, y: 160 });
    }
    expect(signIn.resolve({ text: 'Server' }, 'type').node?.resourceId).toMatch(/server$/);
  });

  it('takes a role, to tell a switch from its row', () => {
    expect(settings.resolve({ text: 'Home-screen widget' }).node?.checkable).toBeUndefined();
    expect(settings.resolve({ text: 'Home-screen widget', role: 'switch' }).node?.checkable).toBe(true);
  });

  it('prefers an exact match, and a control to plain text', () => {
    expect(buttons('Save draft', 'Save', 'Save as').resolve({ text: 'save' }).label).toBe('Save');
    const dialog = page(
      node('TextView', [0, 0, 900, 100], { text: 'Delete' }),
      node('Button', [0, 200, 900, 300], { text: 'Delete', clickable: true }),
    );
    expect(look(dialog).resolve({ text: 'Delete' }).at.y).toBe(250);
  });

  it('does not match inside a word, except in scripts without spaces', () => {
    expect(failure(() => buttons('Book now').resolve({ text: 'OK' })).code).toBe('SelectorNotFound');
    expect(buttons('打开网络设置').resolve({ text: '网络' }).label).toBe('打开网络设置');
  });

  it('lists the candidates of a tie, each of which nth selects', () => {
    const { resolve } = buttons('Save draft', 'Open', 'Save as');
    expect(failure(() => resolve({ text: 'Save' }))).toMatchObject({
      code: 'SelectorAmbiguous',
      details: {
        candidates: [
          { nth: 0, text: 'Save draft' },
          { nth: 1, text: 'Save as' },
        ],
      },
    });
    expect(resolve({ text: 'Save', nth: 1 }).label).toBe('Save as');
    expect(failure(() => resolve({ text: 'Save', nth: 2 })).code).toBe('SelectorNotFound');
  });

  it('that finds nothing names the nearest visible labels', () => {
    const { code, details } = failure(() => settings.resolve({ text: 'Rian alert' }));
    expect([code, details?.selector]).toEqual(['SelectorNotFound', { text: 'Rian alert' }]);
    expect(details?.nearest).toHaveProperty('0', 'Rain alerts');
    expect(JSON.stringify(failure(() => settings.resolve({ text: 'Licence' })).details?.nearest)).not.toContain(
      'Licences',
    );
  });

  it('is present when it ties, and absent when it is covered, hidden or a password', () => {
    expect(isPresent(signIn.layout, { text: 'in' }, null)).toBe(true);
    for (const text of ['Create an account', 'Wrong password', 'tangerine-42', '9:41', '\u200b']) {
      expect(isPresent(signIn.layout, { text }, null)).toBe(false);
    }
  });
});

describe('the tap point', () => {
  it('lies in the part that the keyboard leaves free', () => {
    expect(signIn.resolve({ text: 'Sign in' })).toMatchObject({ at: { y: 1450 }, bounds: { top: 1400, bottom: 1500 } });
  });

  it('is never on a key or a system bar', () => {
    for (const target of [{ text: 'Create an account' }, 'register', { x: 50, y: 1700 }, { x: 50, y: 40 }]) {
      expect(failure(() => signIn.resolve(target)).code).toBe('element_covered');
    }
  });

  it('is never under a window that cannot be read', () => {
    const { layout, refs } = buttons('Pay');
    layout.windows.push({
      kind: 'app',
      package: 'org.other',
      bounds: { left: 0, top: 0, right: 1000, bottom: 500 },
      root: null,
    });
    expect(failure(() => resolveTarget(layout, 1, { purpose: 'tap', refs })).code).toBe('element_covered');
    expect(resolveTarget(layout, { x: 5, y: 5 }, { purpose: 'tap', refs })).toMatchObject({
      package: 'org.other',
      node: null,
    });
  });

  it('avoids a tappable child and an overlapping sibling', () => {
    const { at } = look(
      page(
        node('FrameLayout', [0, 0, 1000, 200], { clickable: true, 'content-desc': 'Card' }, [
          node('Button', [300, 0, 1000, 200], { clickable: true, text: 'Buy' }),
        ]),
        node('ImageButton', [0, 0, 200, 400], { clickable: true, 'content-desc': 'Add' }),
      ),
    ).resolve({ text: 'Card' });
    expect(at).toEqual({ x: 250, y: 100 });
  });

  it('does not exist under a drawer, or on a frame that its buttons fill', () => {
    const halves = [0, 500].map((left) => node('Button', [left, 1900, left + 500, 2000], { clickable: true }));
    const { resolve } = look(
      page(
        node('FrameLayout', [0, 0, 800, 1000], { clickable: true, 'drawing-order': 2 }),
        node('Button', [100, 100, 300, 200], { clickable: true, text: 'Pay', 'drawing-order': 1 }),
        node('FrameLayout', [0, 1900, 1000, 2000], { clickable: true, 'content-desc': 'Bar' }, halves),
      ),
    );
    for (const text of ['Pay', 'Bar']) expect(failure(() => resolve({ text })).code).toBe('element_covered');
  });

  it('is on the label when its tappable ancestor fills the screen', () => {
    const places = ['Lisbon', 'Porto'].map((text, at) =>
      node('TextView', [0, at * 100, 200, at * 100 + 100], { text }),
    );
    const map = look(page(node('FrameLayout', [0, 0, 1000, 2000], { clickable: true }, places)));
    expect(map.resolve({ text: 'Porto' }).at).toEqual({ x: 100, y: 150 });
  });

  it('lies inside a root that is away from the origin', () => {
    expect(look(fixture('popup-menu')).resolve(2).at).toEqual({ x: 810, y: 285 });
  });

  it('carries the app that an icon opens', () => {
    const layout = parseDump(page(node('TextView', [0, 0, 200, 200], { text: 'Bank', clickable: true })));
    Object.assign(layout.windows[0]?.root ?? {}, { opens: 'com.example.bank' });
    for (const target of [{ text: 'Bank' }, { x: 9, y: 9 }]) {
      expect(resolveTarget(layout, target, { purpose: 'tap', refs: null }).opens).toBe('com.example.bank');
    }
  });
});

describe('a point', () => {
  const chat = look(fixture('chat-landscape'));

  it('scales to the current size, and names the node under it', () => {
    expect(chat.resolve({ x: 60, y: 210, of: [1200, 540] })).toMatchObject({ at: { x: 120, y: 420 }, label: 'Calls' });
    expect(scalePoint({ width: 720, height: 1280, windows: [] }, { x: 540, y: 960 }, [1080, 1920])).toEqual({
      x: 360,
      y: 640,
    });
  });

  it('outside the screen or its frame is refused', () => {
    expect(failure(() => chat.resolve({ x: 100, y: 1081 })).code).toBe('invalid_request');
    expect(failure(() => chat.resolve({ x: 601, y: 10, of: [600, 270] })).code).toBe('invalid_request');
  });
});

describe('typing', () => {
  it('goes to the focused field without a target', () => {
    expect(signIn.resolve(undefined, 'type')).toMatchObject({ label: 'Password', focused: true });
    expect(failure(() => settings.resolve(undefined, 'type')).code).toBe('not_editable');
  });

  it('does not go to a focused field beneath a dialog', () => {
    const app = node('FrameLayout', [0, 0, 1000, 2000], {}, [
      node('EditText', [200, 900, 800, 1000], { focused: true }),
    ]);
    const { resolve } = look(hierarchy(node('FrameLayout', [100, 800, 900, 1200]), app));
    expect(failure(() => resolve(undefined, 'type')).code).toBe('element_covered');
  });

  it('is refused on anything but a field, its wrapper or its caption', () => {
    for (const target of [{ text: 'Sign in' }, { text: 'Welcome back' }, { x: 500, y: 1450 }]) {
      expect(failure(() => signIn.resolve(target, 'type')).code).toBe('not_editable');
    }
    const { resolve } = look(
      page(
        node('TextView', [0, 0, 900, 50], { text: 'API key' }),
        node('LinearLayout', [0, 50, 900, 150], { 'resource-id': 'key_box' }, [node('EditText', [0, 50, 900, 150])]),
      ),
    );
    for (const target of [{ text: 'API key' }, 'key_box']) expect(resolve(target, 'type').node?.editable).toBe(true);
  });

  it("never puts a field's contents in the audit label", () => {
    for (const target of [1, { text: 'pat@example.org' }, { x: 500, y: 500 }]) {
      for (const purpose of ['tap', 'type'] as const) expect(signIn.resolve(target, purpose).label).toBe('Email');
    }
  });
});

describe('a gesture', () => {
  it('scrolls the main list, or the list that holds the target, and swipes the target itself', () => {
    for (const target of [undefined, 3, { text: 'Rain alerts' }]) {
      expect(settings.resolve(target, 'scroll').bounds).toMatchObject({ top: 240, bottom: 2280 });
    }
    expect(settings.resolve({ text: 'Rain alerts' }, 'swipe').bounds).toMatchObject({ top: 440, bottom: 640 });
  });

  it('stays between the status bar and the keyboard when nothing says that it scrolls', () => {
    expect(signIn.resolve(undefined, 'scroll')).toMatchObject({
      bounds: { top: 80, bottom: 1500 },
      package: 'org.example.mail',
    });
  });
});

it('keeps audit labels to one short line', () => {
  expect(buttons('long\n'.repeat(100)).resolve(1).label).toMatch(/^[a-z ]{199}…$/);
  expect([7, 'save', { text: 'A' }, { x: 1, y: 2 }].map(describeTarget)).toEqual([
    'node-7',
    'save',
    '{"text":"A"}',
    '(1, 2)',
  ]);
});

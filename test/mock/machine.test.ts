import fc from 'fast-check';
import { beforeEach, expect, it } from 'vitest';
import { apply, initialState, type MachineInput, screenOf } from '../../activities/devices/mock/machine.js';
import { KEY_CODES, type KeyName } from '../../core/keys.js';
import { centreOf } from '../../core/screen/geometry.js';
import { nodesOf } from '../support/phone-user.js';

let state = initialState();
let nowMs = 0;
beforeEach(() => {
  [state, nowMs] = [initialState(), 0];
});

const screen = () => screenOf(state, nowMs);
const texts = () => nodesOf(screen()).flatMap(({ text }) => text ?? []);
const find = (name: string) => nodesOf(screen()).findLast(({ text, hint }) => (hint ?? text) === name) as any;
const hasKeyboard = () => screen().windows.some(({ kind }) => kind === 'keyboard');

function send(input: MachineInput) {
  state = apply(state, input, nowMs).state;
}
function tap(...names: string[]) {
  for (const name of names) send({ type: 'tap', at: centreOf(find(name).bounds) });
}
function type(name: string, text: string, submit = false) {
  send({ type: 'type', at: centreOf(find(name).bounds), focused: false, text, replace: true, submit });
}
const key = (key: KeyName) => send({ type: 'key', key });
const swipe = (byPx: number) =>
  send({ type: 'swipe', from: { x: 500, y: 1200 }, to: { x: 500, y: 1200 - byPx }, durationMs: 300 });
const install = (name: string) => send({ type: 'install', apk: { package: name } });

it('has an icon that opens each app', () => {
  expect(screen().foreground).toEqual({ package: 'com.example.launcher', role: 'launcher', screen: 'home' });
  for (const name of ['Notes', 'Messages', 'Bank', 'Counter', 'Settings', 'Gallery', 'Browser']) {
    const app = `com.example.${name.toLowerCase()}`;
    expect(find(name).opens).toBe(app);
    tap(name);
    expect(screen().foreground.package).toBe(app);
    key('back');
  }
});

it('gives a tap on a covered control to the keyboard, which back puts away first', () => {
  tap('Notes', 'New note', 'Title');
  send({ type: 'tap', at: { x: 540, y: find('Discard').bounds.top + 10 } });
  expect(find('Title')).toMatchObject({ text: ' ', focused: true });
  key('back');
  expect(hasKeyboard()).toBe(false);
  tap('Discard');
  expect(texts()).toContain('Nothing here yet');
});

it('edits with keys', () => {
  tap('Notes', 'New note');
  type('Title', 'ab😀');
  for (const name of ['backspace', 'space', 'enter', 'enter', 'tab'] as const) key(name);
  expect([find('Title').text, find('Body').text]).toEqual(['ab ', '\n\t']);
});

it('saves, edits and deletes a note', () => {
  tap('Notes', 'New note');
  type('Title', 'First');
  tap('Save', 'First');
  type('Title', 'Second');
  tap('Save');
  expect(texts()).not.toContain('First');
  send({ type: 'long_press', at: centreOf(find('Second').bounds) });
  tap('Delete');
  expect(texts()).toContain('Nothing here yet');
});

it('follows the link in Notes to the Bank, and comes back', () => {
  tap('Notes', 'Pay the invoice');
  expect(screen().foreground.package).toBe('com.example.bank');
  key('back');
  expect(screen().foreground.package).toBe('com.example.notes');
});

it('moves money only for a sound transfer, and keeps no password', () => {
  tap('Bank', 'Sign in');
  expect(texts()).toContain('Enter your password');
  type('Password', 'hunter2', true);
  expect(JSON.stringify(state)).not.toContain('hunter2');
  tap('Transfer');
  type('Recipient', 'Shop');
  for (const amount of ['-5', 'lots', '0', '1250.01']) type('Amount', amount, true);
  expect(texts()).toContain('Not enough money');
  type('Amount', '$19.99', true);
  expect(texts()).toEqual(expect.arrayContaining(['Balance: $1230.01', 'Sent $19.99 to Shop']));
});

it('shows Loaded a second after Load', () => {
  tap('Counter', 'Load');
  nowMs = 999;
  expect(texts()).not.toContain('Loaded');
  nowMs = 1000;
  expect(texts()).toContain('Loaded');
});

it('asks for a permission until it is allowed', () => {
  tap('Counter', 'Request permission');
  expect(screen().foreground).toMatchObject({
    package: 'com.android.permissioncontroller',
    role: 'permission_dialog',
    about: 'com.example.counter',
  });
  key('back');
  expect(texts()).toContain('Camera: denied');
  tap('Request permission', 'Allow', 'Request permission');
  expect(texts()).toContain('Camera: allowed');
});

it('scrolls by the distance swiped, and stops at both ends', () => {
  tap('Settings');
  const start = find('Battery').bounds.top;
  swipe(-300);
  swipe(250);
  expect(find('Battery').bounds.top).toBe(start - 250);
  for (let swipes = 0; swipes < 4; swipes++) swipe(1000);
  const end = screen();
  swipe(1000);
  expect(screen()).toEqual(end);
  expect(texts().at(-1)).toBe('About phone');
});

it('gives a tap on a label to its row', () => {
  tap('Settings');
  expect(find('Network & internet').clickable).toBeUndefined();
  tap('Network & internet', 'Wi-Fi');
  const switches = nodesOf(screen()).filter(({ checkable }) => checkable);
  expect(switches.map(({ checked = false }) => checked)).toEqual([false, true, false]);
});

it('keeps its system, and takes any other package name', () => {
  expect(() => install('com.example.launcher')).toThrow(/part of the system/);
  expect(() => send({ type: 'uninstall', package: 'com.example.settings' })).toThrow(/part of the system/);
  install('constructor');
  tap('Constructor');
  expect(screen().foreground.about).toBe('constructor');
});

it('bounds its apps, fields and lists', () => {
  tap('Messages');
  type('Message', 'x'.repeat(30_000));
  expect(find('Message').text).toHaveLength(20_000);
  for (let message = 0; message < 210; message++) type('Message', `${message}`, true);
  expect((state.apps.find((app) => app.package === 'com.example.messages') as any).data.sent).toHaveLength(200);
  for (let app = 0; app < 25; app++) install(`org.sample.app${app}`);
  expect(() => install('org.sample.extra')).toThrow(/holds 32 apps/);
});

it('is a pure function of plain JSON, whatever is done to it', () => {
  const at = fc.record({ x: fc.nat(1079), y: fc.nat(1500) });
  const input = fc.oneof(
    { weight: 6, arbitrary: fc.record({ type: fc.constantFrom('tap', 'long_press'), at }) },
    fc.record({ type: fc.constant('type'), at, focused: fc.boolean(), text: fc.string(), submit: fc.boolean() }),
    fc.record({ type: fc.constant('swipe'), from: at, to: at, durationMs: fc.nat(900) }),
    fc.record({ type: fc.constant('key'), key: fc.constantFrom(...Object.keys(KEY_CODES)) }),
    fc.record({ type: fc.constant('key'), key: fc.constantFrom('back', 'home') }),
  );
  const property = fc.property(fc.array(input, { minLength: 40, maxLength: 80 }), (inputs) => {
    state = initialState();
    for (const next of inputs as MachineInput[]) {
      const [before, stored] = [state, JSON.stringify(state)];
      send(next);
      screenOf(before, nowMs);
      expect(JSON.stringify(before)).toBe(stored);
      expect(state).toStrictEqual(JSON.parse(JSON.stringify(apply(JSON.parse(stored), next, nowMs).state)));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});

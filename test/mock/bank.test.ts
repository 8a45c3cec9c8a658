import { TOTP } from 'otpauth';
import { beforeEach, expect, it } from 'vitest';
import { apply, initialState, type MachineInput, screenOf } from '../../activities/devices/mock/machine.js';
import { centreOf } from '../../core/screen/geometry.js';
import { nodesOf } from '../support/phone-user.js';

// The account as docs/mock-phone.md gives it.
const PASSWORD = 'Kq7!vzR2#x';
const codeAt = (timestamp: number) => new TOTP({ secret: 'MOCKBANKTOTPKEY2MOCKBANKTOTPKEY2' }).generate({ timestamp });
const NOW = Date.UTC(2030, 0, 1, 9, 30, 15);

let state = initialState();
const send = (input: MachineInput) => {
  state = apply(state, input, NOW).state;
};
const texts = (nowMs = NOW) => nodesOf(screenOf(state, nowMs)).flatMap(({ text }) => text ?? []);
const node = (id: string) => nodesOf(screenOf(state, NOW)).find((it) => it.resourceId?.endsWith(`/${id}`)) as any;
const tap = (id: string) => send({ type: 'tap', at: centreOf(node(id).bounds) });
const type = (id: string, text: string, submit = false) =>
  send({ type: 'type', at: centreOf(node(id).bounds), focused: false, text, replace: true, submit });

beforeEach(() => {
  state = initialState();
  send({ type: 'start', activity: { package: 'com.example.bank', name: 'Main' } } as MachineInput);
});

function signIn() {
  type('username', 'two-factor');
  type('password', PASSWORD, true);
  type('code', codeAt(NOW - 30_000), true);
}

function fillTransfer() {
  tap('transfer');
  type('recipient', 'Plumber');
  type('amount', '10');
}

it('checks the password and the code of the two-factor account', () => {
  type('username', 'two-factor');
  type('password', 'guess', true);
  expect(texts()).toContain('Wrong password');
  type('password', PASSWORD, true);
  for (const code of [codeAt(NOW - 90_000), '', 'éééééé']) {
    type('code', code, true);
    expect(texts()).toContain('Wrong code');
  }
  type('code', codeAt(NOW), true);
  expect(texts()).toContain('Balance: $1250.00');
  expect(JSON.stringify(state)).not.toContain(PASSWORD);
});

it('shows a password only while asked to', () => {
  type('password', PASSWORD);
  const shown = [0, 1, 2].map(() => {
    const visible = texts().includes(PASSWORD);
    tap('show_password');
    return visible;
  });
  expect(shown).toEqual([false, true, false]);
});

it('pays by an unlabelled button and by a full slide, and by no shorter one', () => {
  signIn();
  fillTransfer();
  expect([node('quick_pay').text, node('quick_pay').contentDesc]).toEqual([undefined, undefined]);
  tap('quick_pay');
  fillTransfer();
  const { y } = centreOf(node('slide_to_pay').bounds);
  const slideTo = (x: number) => send({ type: 'swipe', from: { x: 100, y }, to: { x, y }, durationMs: 300 });
  tap('slide_to_pay');
  slideTo(600);
  expect(texts()).toContain('New transfer');
  slideTo(950);
  expect(texts()).toContain('Balance: $1230.00');
});

it('has a clock in the two-factor account alone', () => {
  signIn();
  tap('transfer');
  expect([texts(), texts(NOW + 1000)].map((all) => all.find((it) => it.startsWith('Bank time')))).toEqual([
    'Bank time 09:30:15',
    'Bank time 09:30:16',
  ]);
  send({ type: 'key', key: 'back' });
  tap('sign_out');
  type('password', 'anything', true);
  tap('transfer');
  expect(texts(NOW + 5000)).toEqual(texts());
});

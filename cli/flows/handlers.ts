import { randomInt } from 'node:crypto';
import type { Permission } from '../../client/index.js';
import { androidPermissions } from '../../core/flows/android-permissions.js';
import type { CommandName, FieldsOf } from '../../core/flows/commands.js';
import { isTrue } from '../../core/flows/expressions.js';
import { type FlowPhone, targetOf } from './flow-phone.js';

/** What each command that holds no others does. */

const SCROLL_TIMEOUT_MS = 20_000;
const SWIPE_MS = 400;
const SCROLL_SWIPE_MS = 500;
const REPEAT_DELAY_MS = 100;
const ERASED_BY_DEFAULT = 50;
const LETTERS = 'abcdefghijklmnopqrstuvwxyz';

/** A check that the flow itself made has failed. */
export class FlowFailure extends Error {}

export interface CommandContext {
  device: FlowPhone;
  /** The appId of the command's file. */
  appId(): string;
  permissions: Permission[];
  /** What `${maestro.…}` reads. */
  maestro: { copiedText?: string };
  saveScreenshot(path: string): Promise<void>;
}

export type PlainCommand = Exclude<CommandName, 'runFlow' | 'retry' | 'repeat' | 'runScript'>;
type Handler<Fields> = (context: CommandContext, fields: Fields) => Promise<unknown>;

const randomFrom = (alphabet: string, length = 8) =>
  Array.from({ length }, () => alphabet[randomInt(alphabet.length)]).join('');
const randomName = () => randomFrom(LETTERS.toUpperCase(), 1) + randomFrom(LETTERS, 6);

const typeText = ({ device }: CommandContext, text: string, replace?: true) =>
  device.actWhenReady({ type: 'type', text, replace }, undefined, device.patienceMs(true));

const tap =
  (type: 'tap' | 'double_tap' | 'long_press'): Handler<FieldsOf<'tapOn'>> =>
  async ({ device }, { point, repeat = 1, delay = REPEAT_DELAY_MS, ...element }) => {
    const patienceMs = device.patienceMs(element.optional);
    let at = point;
    const namesElement = Object.keys(targetOf(element).match).length > 0;
    // A repeated tap stays where the element was, because the first one may change what it says.
    if (namesElement && (point || repeat > 1)) {
      const [left = 0, top = 0, right = 0, bottom = 0] =
        (await device.expect(element, true, patienceMs)).found?.bounds ?? [];
      const { x, y, of: [width, height] = [right - left, bottom - top] } = point ?? { x: 1, y: 1, of: [2, 2] };
      at = { x: left + ((right - left) * x) / width, y: top + ((bottom - top) * y) / height };
    }
    if (!at) return device.actWhenReady({ type, target: targetOf(element) }, element, patienceMs);
    await device.act({ type, target: at });
    for (let taps = 1; taps < repeat; taps++) {
      await device.pause(delay);
      await device.act({ type, target: at });
    }
  };

async function setPermissions({ device }: CommandContext, app: string, wanted: Record<string, boolean>) {
  const permissions = androidPermissions(wanted);
  if (Object.keys(permissions).length > 0) await device.act({ type: 'permissions', package: app, permissions });
}

export const HANDLERS: { [Name in PlainCommand]: Handler<FieldsOf<Name>> } = {
  async launchApp(context, { appId = context.appId(), clearState, stopApp = true, permissions, arguments: extras }) {
    const { device } = context;
    if (clearState) await device.act({ type: 'clear_data', package: appId });
    else if (stopApp) await device.act({ type: 'stop', package: appId });
    // Maestro grants every permission unless told otherwise. Under a token that may not, the app asks as usual.
    const mayGrant = context.permissions.includes('phone.grant') && context.permissions.includes('phone.device');
    await setPermissions(context, appId, permissions ?? (mayGrant ? { all: true } : {}));
    if (!extras) return device.act({ type: 'launch', package: appId });
    return device.act({ type: 'intent', action: 'android.intent.action.MAIN', package: appId, extras });
  },
  stopApp: (context, { appId = context.appId() }) => context.device.act({ type: 'stop', package: appId }),
  clearState: (context, { appId = context.appId() }) => context.device.act({ type: 'clear_data', package: appId }),
  // Only iOS has a keychain, so in Maestro too this does nothing on Android.
  clearKeychain: async () => {},
  setPermissions: (context, { appId = context.appId(), permissions }) => setPermissions(context, appId, permissions),
  openLink: ({ device, appId }, { link, autoVerify }) =>
    device.act({ type: 'open_url', url: link, package: autoVerify ? appId() : undefined }),
  setOrientation: ({ device }, { orientation }) => device.act({ type: 'rotate', orientation }),

  tapOn: tap('tap'),
  doubleTapOn: tap('double_tap'),
  longPressOn: tap('long_press'),
  back: ({ device }) => device.act({ type: 'back' }),
  hideKeyboard: ({ device }) => device.act({ type: 'hide_keyboard' }),
  pressKey: ({ device }, { key }) => device.act({ type: 'key', key: key as string }),
  // The action `scroll` would read the screen a second time, to say whether it moved.
  scroll: ({ device }) => device.act({ type: 'swipe', direction: 'up', duration: SCROLL_SWIPE_MS }),
  // A list that has reached its end may yet load more, so the scroll is tried again until the timeout.
  scrollUntilVisible: ({ device }, { element, direction = 'down', timeout = SCROLL_TIMEOUT_MS }) =>
    device.actWhenReady({ type: 'scroll', direction, until: targetOf(element) }, undefined, timeout),
  swipe({ device }, { direction, from, start, end, duration = SWIPE_MS, optional }) {
    if (start && end) {
      return device.act({ type: 'swipe', from: [start.x, start.y], to: [end.x, end.y], of: start.of, duration });
    }
    const action = { type: 'swipe', direction, target: from && targetOf(from), duration } as const;
    return device.actWhenReady(action, from, device.patienceMs(optional ?? from?.optional));
  },

  inputText: (context, { text }) => typeText(context, text),
  inputRandomText: (context, { length }) => typeText(context, randomFrom(LETTERS, length)),
  inputRandomNumber: (context, { length = 8 }) =>
    typeText(context, randomFrom('123456789', 1) + randomFrom('0123456789', length - 1)),
  inputRandomEmail: (context) => typeText(context, `${randomFrom(LETTERS, 12)}@example.com`),
  inputRandomPersonName: (context) => typeText(context, `${randomName()} ${randomName()}`),
  async eraseText(context, { charactersToErase: count = ERASED_BY_DEFAULT }) {
    if (count >= ERASED_BY_DEFAULT) return typeText(context, '', true);
    for (let erased = 0; erased < count; erased++) await context.device.act({ type: 'key', key: 'backspace' });
  },
  async copyTextFrom({ device, maestro }, element) {
    const { found } = await device.expect(element, true, device.patienceMs(element.optional));
    if (typeof found?.text !== 'string') throw new FlowFailure('That field holds hidden text, which cannot be copied.');
    maestro.copiedText = found.text;
  },
  async setClipboard({ maestro }, { text }) {
    maestro.copiedText = text;
  },
  pasteText: async (context) => context.maestro.copiedText && typeText(context, context.maestro.copiedText),

  assertVisible: ({ device }, element) => device.expect(element, true, device.patienceMs(element.optional)),
  assertNotVisible: ({ device }, element) => device.expect(element, false, device.patienceMs(element.optional)),
  async assertTrue(_, { condition }) {
    if (!isTrue(condition)) throw new FlowFailure('The condition is false.');
  },
  async extendedWaitUntil({ device }, { visible, notVisible, timeout = device.patienceMs() }) {
    if (visible) await device.expect(visible, true, timeout);
    if (notVisible) await device.expect(notVisible, false, timeout);
  },
  // The look that follows an action waits for the screen to stop changing.
  waitForAnimationToEnd: ({ device }) => device.act({ type: 'wait', timeout: 0, observe: 'text' }),
  takeScreenshot: ({ saveScreenshot }, { path }) => saveScreenshot(path),
};

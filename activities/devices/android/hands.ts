import { FabricError, outcomeUnknown } from '../../../core/errors.js';
import { KEY_CODES } from '../../../core/keys.js';
import type { Foreground, Point, UiNode } from '../../../core/screen/model.js';
import type { Fence, Input } from '../phone.js';
import { clearField, HIDE_KEYBOARD, hasKeysFor, keystrokesFor, moveToEnd, pressHome } from './keystrokes.js';
import { deviceError, type Link } from './link.js';
import { agentPackage, failureCodeIn, install, requireStarted, startScript } from './packages.js';
import type { ResidentServer } from './resident-server.js';
import { allOf, type Script, sh } from './script.js';
import type { Output } from './shell.js';
import { PAUSE, type Viewer } from './viewer.js';
import { parseWindowDump, WINDOW_DUMP } from './window-dump.js';

const LONG_PRESS_MS = 1200;
const INPUT_TIMEOUT_MS = 30_000;
const KEYSTROKE_ALLOWANCE_MS = 30;
const FOCUS_MOVED = 97;

type Typing = Extract<Input, { type: 'type' }>;

const xy = ({ x, y }: Point) => [Math.round(x), Math.round(y)];

const unsupportedText = (why: string) => new FabricError('unsupported_text', `${why} Nothing was typed.`);

/** Sends one input. Pointer and key events go through `input` on both transports, in one round trip with the check. */
export class Hands {
  private hasActed = false;

  constructor(
    private readonly link: Link,
    private readonly viewer: Viewer,
    private readonly phone: { apiLevel: number; server?: ResidentServer },
    private readonly fence: Fence,
  ) {}

  /** For typing, `field` is the node under the point. */
  async perform(input: Input, field?: UiNode): Promise<Foreground> {
    try {
      return await this.dispatch(input, field);
    } catch (error) {
      const saysNothingRan = error instanceof FabricError && ['device_offline', 'unavailable'].includes(error.code);
      throw this.hasActed && saysNothingRan ? outcomeUnknown('The action was cut short after it had begun.') : error;
    }
  }

  private async dispatch(input: Input, field?: UiNode): Promise<Foreground> {
    switch (input.type) {
      case 'tap':
        return this.sendToFront([sh`input tap ${xy(input.at)}`]);
      case 'double_tap':
        return this.sendToFront([sh`input tap ${xy(input.at)} && sleep 0.05 && input tap ${xy(input.at)}`]);
      case 'hide_keyboard':
        return this.send(HIDE_KEYBOARD);
      case 'long_press':
        return this.sendToFront([sh`input swipe ${xy(input.at)} ${xy(input.at)} ${LONG_PRESS_MS}`]);
      case 'swipe':
        return this.sendToFront([sh`input swipe ${xy(input.from)} ${xy(input.to)} ${Math.round(input.durationMs)}`]);
      case 'key': {
        if (input.key === 'home') return this.send(pressHome(this.viewer.last?.foreground));
        const press = sh`input keyevent ${KEY_CODES[input.key]}`;
        return input.key === 'back' ? this.send(press) : this.sendToFront([press]);
      }
      case 'type':
        return this.type(input, field);
      case 'start':
        return this.send(startScript(input.activity, input.intent), ({ text }) =>
          requireStarted(text, input.activity, input.intent),
        );
      case 'stop':
        return this.send(sh`am force-stop ${agentPackage(input.package)}`);
      case 'uninstall':
        return this.send(sh`pm uninstall ${agentPackage(input.package)}`, ({ text }) => {
          if (/^Success/m.test(text)) return;
          throw deviceError(
            `${input.package} was not removed (${failureCodeIn(text)}). Is it installed, and not built in?`,
          );
        });
      case 'install':
        await install(this.link, input.apk, this.fence);
        this.hasActed = true;
        return this.look();
    }
  }

  private async type({ at, focused, text, replace, submit }: Typing, field?: UiNode): Promise<Foreground> {
    const { apiLevel, server } = this.phone;
    // Appending through the server starts from what the field shows, and a password field shows bullets.
    const useKeys = !server || (!replace && Boolean(field?.filled));
    if (useKeys && !hasKeysFor(text, apiLevel)) {
      throw unsupportedText(
        server
          ? 'Only printable ASCII can be added to a password: use replace.'
          : 'This phone takes printable ASCII only.',
      );
    }
    const app = this.viewer.last?.foreground.package;
    if (!app) throw deviceError('The app in front cannot be told, so nothing was typed. Look again.');
    if (!focused) {
      const landed = await this.sendToFront([sh`input tap ${xy(at)}`]);
      if (landed.package !== app) {
        throw deviceError('Tapping the field brought up another app, so nothing was typed. Look again.');
      }
    }

    const keys: Script[] = [];
    if (useKeys) {
      keys.push(replace ? clearField(apiLevel, field) : moveToEnd(apiLevel), ...keystrokesFor(text));
    } else {
      const focus = await server.focusedField(app);
      const whole = replace ? text : focus.text + text;
      // The server presses Enter after text that ends in a backslash and an n, so that n goes as a key.
      const lastKey = whole.endsWith('\\n') ? 'n' : '';
      await server.setText(focus.element, whole.slice(0, whole.length - lastKey.length), this.fence);
      this.hasActed = true;
      keys.push(...keystrokesFor(lastKey));
    }
    if (submit) keys.push(sh`input keyevent ${KEY_CODES.enter}`);
    if (keys.length === 0) return this.look();
    return this.sendToFront(
      keys,
      (text.length + 2 * (field?.text?.length ?? 0) + 10 * keys.length) * KEYSTROKE_ALLOWANCE_MS,
    );
  }

  /** Each script runs only if the phone still gives the focus to the window that the caller last saw. */
  private sendToFront(scripts: Script[], extraMs = 0): Promise<Foreground> {
    const windowId = this.viewer.last?.windowId;
    const section = this.phone.apiLevel > 28 ? 'displays' : 'windows';
    const check = sh`[[ $(dumpsys window ${section}) = *${`mCurrentFocus=Window{${windowId} `}* ]] || (exit ${FOCUS_MOVED})`;
    const guarded = allOf(scripts.flatMap((script) => (windowId ? [check, script] : [script])));
    const isPartial = this.hasActed || scripts.length > 1;
    const verify = (output: Output) => {
      if (output.status !== FOCUS_MOVED) return requireSuccess(output);
      const effect = isPartial ? 'the rest of the input was' : 'the input was';
      throw deviceError(`Another window came to the front, so ${effect} not sent. Look again.`);
    };
    return this.send(guarded, verify, extraMs);
  }

  private async send(script: Script, verify: (output: Output) => void = requireSuccess, extraMs = 0) {
    const [output, , windows] = await this.link.act(
      [script, PAUSE, WINDOW_DUMP],
      this.fence,
      INPUT_TIMEOUT_MS + extraMs,
    );
    this.hasActed = true;
    verify(output);
    return this.viewer.settle(parseWindowDump(windows.text));
  }

  private async look(): Promise<Foreground> {
    const [, windows] = await this.link.ask([PAUSE, WINDOW_DUMP]);
    return this.viewer.settle(parseWindowDump(windows.text));
  }
}

/** What the command printed stays out of the error, since it may repeat typed text. */
function requireSuccess({ status, text }: Output): void {
  if (status === 0) return;
  const hint = text.includes('INJECT_EVENTS') ? " Its maker's settings forbid input over adb." : '';
  throw deviceError(`The phone refused the input (status ${status}).${hint}`);
}

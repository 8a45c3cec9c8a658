import { FabricError, outcomeUnknown } from '../../../core/errors.js';
import { KEY_CODES } from '../../../core/keys.js';
import type { Foreground, Point, UiNode } from '../../../core/screen/model.js';
import type { Fence, Input } from '../phone.js';
import { deviceError } from './adb-connection.js';
import { type ConnectedPhone, forUser } from './connected-phone.js';
import { KEYBOARD_DID_NOT_START, restoringKeyboard, switchToHelper } from './helper-keyboard.js';
import { HIDE_KEYBOARD, keystrokesFor, pressHome } from './keystrokes.js';
import { agentPackage, failureCodeIn, install, requireStarted, startScript, uninstallScript } from './packages.js';
import type { ResidentServer } from './resident-server.js';
import { rotationScript } from './rotation.js';
import { permissionsScript } from './runtime-permissions.js';
import { PAUSE, type ScreenReader } from './screen-reader.js';
import { allOf, type Script, sh } from './script.js';
import type { Output } from './shell.js';
import type { Transport } from './transport.js';
import { planTyping, type Typing } from './typing.js';
import { parseWindowDump, WINDOW_DUMP } from './window-dump.js';

const LONG_PRESS_MS = 1200;
const INPUT_TIMEOUT_MS = 30_000;
const KEYSTROKE_ALLOWANCE_MS = 30;
const FOCUS_MOVED = 97;

const xy = ({ x, y }: Point) => [Math.round(x), Math.round(y)];
const tap = (at: Point) => sh`input tap ${xy(at)}`;

interface Sending {
  /** Throws if the script's output says that it failed. */
  verify?: (output: Output) => void;
  timeoutMs?: number;
  /** False when more of the same input follows, so that reading the screen now would be wasted. */
  isLast?: boolean;
}

/** Sends one input. Pointer and key events go through `input` on every transport, in one round trip with the check. */
export class InputSender {
  private hasActed = false;

  constructor(
    private readonly phone: ConnectedPhone,
    private readonly transport: Transport,
    private readonly reader: ScreenReader,
    private readonly step: { fence: Fence; readFollows: boolean },
  ) {}

  /** For typing, `field` is the node under the point. */
  async perform(input: Input, field?: UiNode): Promise<Foreground> {
    this.reader.forgetReading();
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
        return this.sendToFront(tap(input.at));
      case 'double_tap':
        // Up to Android 11 `input` takes longer to start than a double tap lasts, so the two start side by side.
        return this.sendToFront(sh`${tap(input.at)} & sleep 0.1; ${tap(input.at)}; s=$?; wait $! && (exit $s)`);
      case 'long_press':
        return this.sendToFront(sh`input swipe ${xy(input.at)} ${xy(input.at)} ${LONG_PRESS_MS}`);
      case 'swipe':
        return this.sendToFront(sh`input swipe ${xy(input.from)} ${xy(input.to)} ${Math.round(input.durationMs)}`);
      case 'key': {
        if (input.key === 'home') return this.send(pressHome(this.reader.last?.foreground));
        const press = sh`input keyevent ${KEY_CODES[input.key]}`;
        return input.key === 'back' ? this.send(press) : this.sendToFront(press);
      }
      case 'hide_keyboard':
        return this.send(HIDE_KEYBOARD);
      case 'type':
        return this.type(input, field);
      case 'start':
        return this.send(startScript(input.activity, input.intent), {
          verify: ({ text }) => requireStarted(text, input.activity, input.intent),
        });
      case 'stop':
        return this.send(sh`am force-stop ${forUser(this.phone)} ${agentPackage(input.package)}`);
      case 'clear_data':
        return this.send(sh`pm clear ${forUser(this.phone)} ${agentPackage(input.package)}`, {
          verify: ({ text }) => requireCleared(text, input.package),
        });
      case 'permissions':
        return this.send(await permissionsScript(this.phone, input.package, input.permissions));
      case 'rotate':
        return this.send(await rotationScript(this.phone, input.orientation));
      case 'uninstall':
        return this.send(uninstallScript(this.phone, agentPackage(input.package)), {
          verify: ({ text }) => requireUninstalled(text, input.package),
        });
      case 'install':
        await install(this.phone, input.apk, this.step.fence);
        this.hasActed = true;
        return this.look();
    }
  }

  private async type(typing: Typing, field?: UiNode): Promise<Foreground> {
    const plan = planTyping(typing, field, this.transport, this.phone.apiLevel);
    const app = this.reader.last?.foreground.package;
    if (!app) throw deviceError('The app in front cannot be told, so nothing was typed. Look again.');
    if (!typing.focused) {
      const landed = await this.send(this.whileInFront([tap(typing.at)]), { isLast: false });
      if (landed.package !== app) {
        throw deviceError('Tapping the field brought up another app, so nothing was typed. Look again.');
      }
    }

    const enter = typing.submit ? [sh`input keyevent ${KEY_CODES.enter}`] : [];
    const keys = plan.through === 'server' ? await this.setText(plan.server, app, typing) : plan.scripts;
    if (keys.length + enter.length === 0) return this.look();
    const keystrokes = typing.text.length + 2 * (field?.text?.length ?? 0) + 10 * keys.length;
    const timeoutMs = INPUT_TIMEOUT_MS + keystrokes * KEYSTROKE_ALLOWANCE_MS;
    const verify = (output: Output) => requireSuccess(output, 'the rest of the input');
    const script = this.whileInFront([...keys, ...enter]);
    if (plan.through !== 'helper') return this.send(script, { verify, timeoutMs });

    const otherwise = plan.keysInstead
      ? this.whileInFront([...plan.keysInstead, ...enter])
      : sh`(exit ${KEYBOARD_DID_NOT_START})`;
    const switched = sh`if ${switchToHelper(plan.isIntact)}; then ${script}; else ${otherwise}; fi`;
    return this.send(await restoringKeyboard(this.phone, switched, timeoutMs), { verify, timeoutMs });
  }

  /** Sets the field through the resident server, and returns any keys that must follow. */
  private async setText(server: ResidentServer, app: string, { text, replace }: Typing): Promise<Script[]> {
    const focus = await server.focusedField(app);
    const whole = replace ? text : focus.text + text;
    // The server presses Enter after text that ends in a backslash and an n, so that n goes as a key.
    const lastKey = whole.endsWith('\\n') ? 'n' : '';
    await server.setText(focus.element, whole.slice(0, whole.length - lastKey.length), this.step.fence);
    this.hasActed = true;
    return keystrokesFor(lastKey);
  }

  /** Each script runs only if the phone still gives the focus to the window that the caller last saw. */
  private whileInFront(scripts: Script[]): Script {
    const windowId = this.reader.last?.windowId;
    const section = this.phone.apiLevel > 28 ? 'displays' : 'windows';
    const check = sh`[[ $(dumpsys window ${section}) = *${`mCurrentFocus=Window{${windowId} `}* ]] || (exit ${FOCUS_MOVED})`;
    return allOf(scripts.flatMap((script) => (windowId ? [check, script] : [script])));
  }

  private sendToFront(script: Script): Promise<Foreground> {
    return this.send(this.whileInFront([script]));
  }

  private async send(script: Script, sending: Sending = {}): Promise<Foreground> {
    const { verify = requireSuccess, timeoutMs = INPUT_TIMEOUT_MS, isLast = true } = sending;
    // The helper takes longer to start than an app takes to react, so its run stands in for the pause.
    const helper = isLast && this.step.readFollows ? this.transport.helpers?.snapshot : undefined;
    const scripts = [script, helper?.capture ?? PAUSE, WINDOW_DUMP] as const;
    const [output, captured, windows] = await this.phone.adb.act(scripts, this.step.fence, timeoutMs);
    this.hasActed = true;
    verify(output);
    if (helper) return this.reader.settleWith(helper.readingOf(captured, windows));
    return this.reader.settle(parseWindowDump(windows.text));
  }

  private async look(): Promise<Foreground> {
    const [, windows] = await this.phone.adb.ask([PAUSE, WINDOW_DUMP]);
    return this.reader.settle(parseWindowDump(windows.text));
  }
}

/** What the command printed stays out of the error, since it may repeat typed text. */
function requireSuccess({ status, text }: Output, unsent = 'the input'): void {
  if (status === 0) return;
  if (status === FOCUS_MOVED) {
    throw deviceError(`Another window came to the front, so ${unsent} was not sent. Look again.`);
  }
  if (status === KEYBOARD_DID_NOT_START) {
    throw deviceError('The helper keyboard did not start, so nothing was typed. Try again, or use printable ASCII.');
  }
  const hint = text.includes('INJECT_EVENTS') ? " Its maker's settings forbid input over adb." : '';
  throw deviceError(`The phone refused the input (status ${status}).${hint}`);
}

function requireCleared(printed: string, name: string): void {
  if (!/^Success/m.test(printed)) throw deviceError(`Android refused to clear the data of ${name}.`);
}

function requireUninstalled(printed: string, name: string): void {
  if (/^Success/m.test(printed)) return;
  throw deviceError(`${name} was not removed (${failureCodeIn(printed)}). Is it installed, and not built in?`);
}

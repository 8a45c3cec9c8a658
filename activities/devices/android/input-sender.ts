import { FabricError, outcomeUnknown } from '../../../core/errors.js';
import { KEY_CODES } from '../../../core/keys.js';
import type { Foreground, Point, UiNode } from '../../../core/screen/model.js';
import type { Activity, Fence, Input, Intent } from '../phone.js';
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
import type { AndroidTransport } from './transport.js';
import { type KeysPlan, planTyping, type Typing } from './typing.js';
import { parseWindowDump, WINDOW_DUMP } from './window-dump.js';

const LONG_PRESS_MS = 1200;
const INPUT_TIMEOUT_MS = 30_000;
const KEYSTROKE_ALLOWANCE_MS = 30;
const FOCUS_MOVED = 97;
/** The tap on a field brought up another window, and no key has been sent. */
const TAP_MOVED_FOCUS = 94;

const xy = ({ x, y }: Point) => [Math.round(x), Math.round(y)];
const tap = (at: Point) => sh`input tap ${xy(at)}`;

interface Sending {
  /** Throws if the script's output says that it failed. */
  verify?: (output: Output) => void;
  timeoutMs?: number;
  /** The script starts an app, and returns before that has drawn. */
  launches?: boolean;
}

/** Sends one input. Pointer and key events go through `input` on every transport, in one round trip with the check. */
export class InputSender {
  private hasActed = false;

  constructor(
    private readonly phone: ConnectedPhone,
    private readonly transport: AndroidTransport,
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
        return this.start(input.activity, input.intent);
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

  private start(activity: Activity, intent?: Intent): Promise<Foreground> {
    // The helper can start up while an app opens, since a change of window shows when it has. An app that is in front
    // already keeps its window, and an intent may be passed on, so for those only Android can tell.
    const isInFront = activity.package === this.reader.last?.foreground.package;
    const start = { activity, intent, waits: isInFront || intent !== undefined || !this.helperToReadAhead() };
    return this.send(startScript(start), { verify: (output) => requireStarted(output, start), launches: !start.waits });
  }

  private async type(typing: Typing, field?: UiNode): Promise<Foreground> {
    const plan = planTyping(typing, field, this.transport, this.phone.apiLevel);
    const app = this.reader.last?.foreground.package;
    if (!app) throw deviceError('The app in front cannot be told, so nothing was typed. Look again.');
    if (!typing.focused) {
      const [tapped] = await this.phone.adb.act([this.whileInFront([tap(typing.at)])], this.step.fence);
      this.hasActed = true;
      requireSuccess(tapped);
      // Switching keyboards takes longer than a look at where the tap led, so it begins at once and takes that look's place.
      const typed = plan.through === 'helper' ? await this.sendKeys(plan, typing, field, TAP_MOVED_FOCUS) : undefined;
      if (typed && !typed.tapMovedFocus) return typed.landed;
      this.reader.forgetReading();
      if ((typed?.landed ?? (await this.look())).package !== app) {
        throw deviceError('Tapping the field brought up another app, so nothing was typed. Look again.');
      }
    }
    const keys: KeysPlan =
      plan.through === 'server' ? { through: 'keys', scripts: await this.setText(plan.server, app, typing) } : plan;
    if (keys.scripts.length === 0 && !typing.submit) return this.look();
    return (await this.sendKeys(keys, typing, field, FOCUS_MOVED)).landed;
  }

  private async sendKeys(plan: KeysPlan, typing: Typing, field: UiNode | undefined, statusIfNoneRan: number) {
    const enter = typing.submit ? [sh`input keyevent ${KEY_CODES.enter}`] : [];
    const keystrokes = typing.text.length + 2 * (field?.text?.length ?? 0) + 10 * plan.scripts.length;
    const timeoutMs = INPUT_TIMEOUT_MS + keystrokes * KEYSTROKE_ALLOWANCE_MS;
    const guarded = (keys: Script[]) => this.whileInFront([...keys, ...enter], statusIfNoneRan);
    let script = guarded(plan.scripts);
    if (plan.through === 'helper') {
      // The switch can fail at once, before the field has had time to take the focus.
      const otherwise = allOf([PAUSE, guarded(plan.keysInstead ?? [sh`(exit ${KEYBOARD_DID_NOT_START})`])]);
      const switched = sh`if ${switchToHelper(plan.isIntact)}; then ${script}; else ${otherwise}; fi`;
      script = await restoringKeyboard(this.phone, switched, timeoutMs);
    }

    let tapMovedFocus = false;
    const verify = (output: Output) => {
      tapMovedFocus = output.status === TAP_MOVED_FOCUS;
      if (!tapMovedFocus) requireSuccess(output, 'the rest of the input');
    };
    const landed = await this.send(script, { verify, timeoutMs });
    return { landed, tapMovedFocus };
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
  private whileInFront(scripts: Script[], statusIfNoneRan = FOCUS_MOVED): Script {
    const windowId = this.reader.last?.windowId;
    const section = this.phone.apiLevel > 28 ? 'displays' : 'windows';
    const isInFront = sh`[[ $(dumpsys window ${section}) = *${`mCurrentFocus=Window{${windowId} `}* ]]`;
    const check = (index: number) => sh`${isInFront} || (exit ${index === 0 ? statusIfNoneRan : FOCUS_MOVED})`;
    return allOf(scripts.flatMap((script, index) => (windowId ? [check(index), script] : [script])));
  }

  private sendToFront(script: Script): Promise<Foreground> {
    return this.send(this.whileInFront([script]));
  }

  private async send(script: Script, sending: Sending = {}): Promise<Foreground> {
    const { verify = requireSuccess, timeoutMs = INPUT_TIMEOUT_MS, launches } = sending;
    // The helper takes longer to start than an app takes to react, so its run stands in for the pause.
    const helper = this.helperToReadAhead();
    const scripts = [script, helper?.capture ?? PAUSE, WINDOW_DUMP] as const;
    const [output, captured, windows] = await this.phone.adb.act(scripts, this.step.fence, timeoutMs);
    this.hasActed = true;
    verify(output);
    if (!helper) return this.reader.settle(parseWindowDump(windows.text));
    const reading = helper.readingOf(captured, windows);
    return launches ? this.reader.settleLaunchWith(reading) : this.reader.settleWith(reading);
  }

  private helperToReadAhead() {
    return this.step.readFollows ? this.transport.helpers?.snapshot : undefined;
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

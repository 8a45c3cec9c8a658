import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import type { DeviceReport } from '../../../activities/devices/android/device-report.js';
import { initialState } from '../../../activities/devices/mock/machine.js';
import { Adbd } from './adbd.js';
import { PROGRAMS, runProgram } from './programs.js';
import { Resident } from './resident.js';
import { Shells } from './shell.js';
import { type PhoneOptions, PhoneState, plainly } from './state.js';
import { durationOf } from './times.js';

// Each answer passes through a file, which is several times cheaper in memory.
const SCRATCH = existsSync('/dev/shm') ? '/dev/shm' : tmpdir();

/** An Android phone as adb sees it, showing the mock's apps. */
export class SimulatedPhone extends PhoneState {
  serial = '';
  /** Each stream that adb opened, as adbd would log it. */
  services: string[] = [];
  /** Each script and each call to the resident server: one round trip apiece. */
  requests: ({ script: string } | { path: string })[] = [];
  /** Runs once a command or a call to the resident server has had its effect, and before it answers. */
  afterEffect?: (what: string) => void;

  /** Sends a script's output in few packets, where a real phone sends one for each write. */
  gathersOutput = false;

  readonly adbd = new Adbd((service) => this.serve(service));
  readonly resident = new Resident(this, (path) => {
    this.requests.push({ path });
    this.afterEffect?.(path);
  });
  private readonly folder = mkdtempSync(join(SCRATCH, 'simulated-phone-'));
  private readonly uid = this.root === 'adbd' ? 0 : 2000;
  private readonly shells = new Shells(this.folder, Object.keys(PROGRAMS), async (command, caller) => {
    this.commands.push(command);
    this.clockMs += durationOf(command, this.screens);
    const { resident, folder, uid } = this;
    const result = await runProgram({ phone: this, resident, folder, uid, caller }, command);
    this.afterEffect?.(plainly(command));
    return result;
  });

  static async start(options: PhoneOptions = {}): Promise<SimulatedPhone> {
    const phone = new SimulatedPhone(options);
    phone.serial = await phone.adbd.plugIn();
    return phone;
  }

  /** A phone that stands still, and prints what the phone in a `doctor --report` file did. */
  static async replay({ apiLevel, outputs, tree }: DeviceReport): Promise<SimulatedPhone> {
    const phone = await SimulatedPhone.start({ apiLevel, root: 'none' });
    phone.quirks = { outputs, rawXml: 'xml' in tree ? tree.xml : '' };
    return phone;
  }

  /** Does something once, just after the next command or call that matches. */
  once(what: RegExp, action: () => void) {
    this.afterEffect = (done) => {
      if (!what.test(done)) return;
      this.afterEffect = undefined;
      action();
    };
  }

  /** Ready for the next test: the apps as new, no faults, and nothing recorded. */
  tidy() {
    const lists = { extraWindows: [], commands: [], touches: [], intents: [], log: [], broadcastHistory: [] };
    Object.assign(this, lists, { machine: initialState(), quirks: {}, isAwake: true, lock: 'none' });
    this.appStart = { addsWindowAtMs: 0, drawsAtMs: 0 };
    [this.toast, this.afterEffect] = [undefined, undefined];
  }

  reboot() {
    this.isStarting = true;
    this.shells.kill();
    this.firewall.clear();
    this.properties.delete('log.tag.appium');
    this.resident.stop();
    this.adbd.dropLink();
  }

  async close() {
    await this.adbd.unplug();
    this.shells.kill();
    rmSync(this.folder, { recursive: true, maxRetries: 3 });
  }

  private serve(service: string) {
    this.services.push(service);
    if (service === 'tcp:6790' && this.resident.status !== 'stopped')
      return (stream: Duplex) => this.resident.serve(stream);
    const [, kind, command = ''] = service.match(/^(shell,v2[^:]*|exec):(.*)$/s) ?? [];
    if (!kind) return undefined;
    const onInput = (text: string) => this.requests.push({ script: text.replace(/^\d+\n/, '') });
    return (stream: Duplex) =>
      this.shells.serve(stream, command, {
        framed: kind !== 'exec',
        uid: this.uid,
        gathers: this.gathersOutput,
        onInput,
      });
  }
}

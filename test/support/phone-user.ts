import { Readable } from 'node:stream';
import type { Fence, Input, Intent, PhoneDriver } from '../../activities/devices/phone.js';
import type { KeyName } from '../../core/keys.js';
import { centreOf } from '../../core/screen/geometry.js';
import type { Screen, UiNode } from '../../core/screen/model.js';
import { buildApk } from './apk.js';

const flatten = (node: UiNode): UiNode[] => [node, ...node.children.flatMap(flatten)];

export const nodesOf = ({ windows }: Pick<Screen, 'windows'>) =>
  windows.flatMap(({ kind, root }) => (kind === 'app' && root ? flatten(root) : []));

export const fenceAt = (epoch: number, seq: number): Fence => ({
  epoch,
  seq,
  deadline: new Date(Date.now() + 120_000),
  lapsed: () => false,
});

/** Uses a driver as a person would. Nodes are named by their text, or by `#id`. */
export class PhoneUser {
  private epoch = 0;
  private seq = 0;

  constructor(public phone: PhoneDriver) {}

  fence = () => fenceAt(this.epoch, ++this.seq);

  begin() {
    [this.epoch, this.seq] = [this.epoch + 1, 0];
    return this.phone.beginLease('any', this.fence());
  }

  end({ wipe }: { wipe: boolean }) {
    return this.phone.endLease({ wipe }, fenceAt(++this.epoch, 0));
  }

  perform(input: Input) {
    return this.phone.perform(input, this.fence());
  }

  async texts() {
    return nodesOf(await this.phone.read()).flatMap(({ text }) => text || []);
  }

  async find(name: string) {
    const matches = ({ text, resourceId }: UiNode) =>
      name.startsWith('#') ? resourceId?.endsWith(`:id/${name.slice(1)}`) : text === name;
    const node = nodesOf(await this.phone.read()).find(matches);
    if (!node) throw new Error(`No ${name} among ${JSON.stringify(await this.texts())}`);
    return node;
  }

  async tap(name: string, type: 'tap' | 'double_tap' | 'long_press' = 'tap') {
    return this.perform({ type, at: centreOf((await this.find(name)).bounds) });
  }

  async type(name: string, text: string, { replace = false, submit = false } = {}) {
    const { bounds, focused = false } = await this.find(name);
    return this.perform({ type: 'type', at: centreOf(bounds), focused, text, replace, submit });
  }

  key(key: KeyName) {
    return this.perform({ type: 'key', key });
  }

  swipe(fromY: number, toY: number) {
    return this.perform({ type: 'swipe', from: { x: 540, y: fromY }, to: { x: 540, y: toY }, durationMs: 300 });
  }

  async launch(app: string) {
    const activity = await this.phone.resolve({ package: app });
    if (!activity) throw new Error(`${app} cannot be launched`);
    return this.perform({ type: 'start', activity });
  }

  async send(intent: Intent) {
    const activity = await this.phone.resolve({ intent });
    if (!activity) throw new Error(`Nothing handles ${JSON.stringify(intent)}`);
    return this.perform({ type: 'start', activity, intent });
  }

  install(app: string, bytes = buildApk(app)) {
    const apk = { package: app, sizeBytes: bytes.length, open: () => Readable.from([bytes]) };
    return this.perform({ type: 'install', apk });
  }

  async writeNote(title: string) {
    await this.launch('com.example.notes');
    await this.tap('New note');
    await this.type('#title', title);
    await this.tap('Save');
  }

  async packages() {
    return (await this.phone.apps()).map((app) => app.package);
  }
}

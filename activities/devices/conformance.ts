import { confine } from '../../core/confine.js';
import { FabricError } from '../../core/errors.js';
import { centreOf, heightOf } from '../../core/screen/geometry.js';
import type { Foreground } from '../../core/screen/model.js';
import { resolveTarget } from '../../core/screen/targets.js';
import { type Check, demand, runChecks } from './checks.js';
import { type Activity, deadlineMissed, type Fence, type Input, type PhoneDriver } from './phone.js';

/** What every driver must do. Safe on someone's own phone: it taps nothing, types nothing and removes nothing. */

export interface ConformanceOptions {
  /** A launchable app that is harmless to open and scroll, such as the phone's settings. */
  app: string;
  /** A fence that is good now, and no lower than the one before. */
  fence(): Fence;
}

const MISSING_APP = 'invalid.phonefabric.absent';
const HOME: Input = { type: 'key', key: 'home' };
const SWIPE_MS = 300;

const named = (owned: { package: string | null }) => owned.package ?? 'an unknown app';

function demandHome(foreground: Foreground): void {
  demand(foreground.role === 'launcher', `${named(foreground)} is in front, not the launcher`);
}

export function conformanceChecks(phone: PhoneDriver, { app, fence }: ConformanceOptions): Check[] {
  let activity: Activity | null = null;
  let size = { width: 0, height: 0 };

  const demandApp = (foreground: Foreground) =>
    demand(foreground.package === app, `${named(foreground)} is in front, not ${app}`);

  async function probe() {
    const health = await phone.probe();
    if (!health.online) throw new Error(health.reason);
    return health.transport;
  }

  async function apps() {
    const installed = await phone.apps();
    demand(
      installed.some((it) => it.package === app),
      `${app} is not among the ${installed.length} apps`,
    );
    return `${installed.length} apps`;
  }

  async function resolve() {
    activity = await phone.resolve({ package: app });
    demand(activity?.package === app, `${app} has no main activity`);
    demand((await phone.resolve({ package: MISSING_APP })) === null, 'an app that is not installed was resolved');
  }

  async function launch() {
    demand(activity, `${app} has no main activity`);
    demandApp(await phone.perform({ type: 'start', activity }, fence()));
  }

  async function read() {
    const { width, height, windows, foreground } = await phone.read({ settled: true });
    size = { width, height };
    demandApp(foreground);
    demand(width > 0 && height > 0, 'the screen has no size');
    const readable = windows.some((it) => it.kind === 'app' && it.package === app && it.root?.children.length);
    demand(readable, `no window of ${app} could be read`);
    return `${width}×${height}`;
  }

  async function screenshot() {
    const [image, { default: sharp }] = await Promise.all([phone.screenshot(), import('sharp')]);
    const { width, height } = await sharp(image).metadata();
    const same = width === size.width && height === size.height;
    demand(same, `the picture is ${width}×${height}, and the screen ${size.width}×${size.height}`);
  }

  const readConfined = async () =>
    confine(await phone.read({ settled: true }), { phone_allowed_apps: [app], phone_ttl_seconds: 0 });

  async function confinement() {
    const { layout, withheld } = await readConfined();
    const others = layout.windows.filter((it) => it.kind === 'app' && it.package !== app).map(named);
    demand(
      !withheld,
      `${others.join(', ') || 'another app'} is on the screen, so an allowlist would get no screenshot`,
    );
    return `${layout.windows.filter(({ kind }) => kind !== 'app').length} system windows masked`;
  }

  async function scroll() {
    const { layout } = await readConfined();
    const list = resolveTarget(layout, undefined, { purpose: 'scroll', refs: null });
    demand(list.package === app, `a plain scroll would go to ${named(list)}`);
    // Upwards, which cannot pull to refresh, and far from the edges, where the system's gestures begin.
    const { x, y } = centreOf(list.bounds);
    const reach = Math.round(heightOf(list.bounds) / 5);
    const swipe: Input = { type: 'swipe', from: { x, y: y + reach }, to: { x, y: y - reach }, durationMs: SWIPE_MS };
    demandApp(await phone.perform(swipe, fence(), { readFollows: true }));
    const moved = JSON.stringify((await readConfined()).layout) !== JSON.stringify(layout);
    return moved ? 'the list moved' : 'nothing moved';
  }

  async function refuses(bad: Fence, expected?: FabricError) {
    const failure = await phone.perform(HOME, bad).then(
      () => new Error('the input was accepted'),
      (error: unknown) => error,
    );
    if (!(failure instanceof FabricError) || failure.code === 'outcome_unknown') throw failure;
    demand(!expected || failure.code === expected.code, `the error is ${failure.code}, not ${expected?.code}`);
    demandApp(await phone.foreground());
  }

  async function back() {
    const { package: front } = await phone.perform({ type: 'key', key: 'back' }, fence());
    demand(front !== null, 'the app in front cannot be told');
  }

  async function home() {
    await launch();
    demandHome(await phone.perform(HOME, fence()));
  }

  return [
    { name: 'probe', run: probe },
    { name: 'begin lease', needs: 'probe', run: async () => demandHome(await phone.beginLease('any', fence())) },
    { name: 'apps', needs: 'probe', run: apps },
    { name: 'resolve', needs: 'begin lease', run: resolve },
    { name: 'can type', needs: 'probe', run: async () => demand(await phone.canType('Text 123'), 'ASCII is refused') },
    { name: 'launch', needs: 'resolve', run: launch },
    { name: 'foreground', needs: 'launch', run: async () => demandApp(await phone.foreground()) },
    { name: 'read', needs: 'launch', run: read },
    { name: 'screenshot', needs: 'read', run: screenshot },
    { name: 'confinement', needs: 'read', run: confinement },
    { name: 'scroll', needs: 'read', run: scroll },
    {
      name: 'lapsed fence',
      needs: 'launch',
      run: () => refuses({ ...fence(), deadline: new Date(0), lapsed: () => true }, deadlineMissed()),
    },
    {
      name: 'stale fence',
      needs: 'lapsed fence',
      skipBecause: phone.enforcesFence ? undefined : 'this kind of phone does not keep a fence itself',
      run: () => refuses({ ...fence(), epoch: -1 }),
    },
    { name: 'back', needs: 'launch', run: back },
    { name: 'home', needs: 'launch', run: home },
    { name: 'end lease', needs: 'begin lease', run: () => phone.endLease({ wipe: false }, fence()) },
  ];
}

export const runConformance = (phone: PhoneDriver, options: ConformanceOptions) =>
  runChecks(conformanceChecks(phone, options));

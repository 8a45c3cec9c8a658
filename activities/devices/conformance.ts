import { FabricError, messageOf } from '../../core/errors.js';
import type { Foreground } from '../../core/screen/model.js';
import { type Activity, deadlineMissed, type Fence, type Input, type Phone } from './phone.js';

/** What every driver must do. Safe on someone's own phone: it taps nothing, types nothing and removes nothing. */

export interface ConformanceOptions {
  /** A launchable app that is harmless to open and scroll, such as the phone's settings. */
  app: string;
  /** A fence that is good now, and no lower than the one before. */
  fence(): Fence;
}

export interface CheckResult {
  name: string;
  outcome: 'ok' | 'failed' | 'skipped';
  ms: number;
  detail?: string;
}

interface Check {
  name: string;
  /** An earlier check that must have passed. */
  needs?: string;
  skipBecause?: string;
  /** May return a detail, which never holds screen content. */
  run(): Promise<string | undefined> | Promise<void>;
}

const MISSING_APP = 'invalid.phonefabric.absent';
const HOME: Input = { type: 'key', key: 'home' };
const SWIPE_MS = 300;

function demand(condition: unknown, otherwise: string): asserts condition {
  if (!condition) throw new Error(otherwise);
}

const named = (foreground: Foreground) => foreground.package ?? 'an unknown app';

function demandHome(foreground: Foreground): void {
  demand(foreground.role === 'launcher', `${named(foreground)} is in front, not the launcher`);
}

function checksFor(phone: Phone, { app, fence }: ConformanceOptions): Check[] {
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

  async function swipe() {
    // Upwards, which cannot pull to refresh, and far from the edges, where the system's gestures begin.
    const at = (share: number) => ({ x: Math.round(size.width / 2), y: Math.round(size.height * share) });
    demandApp(await phone.perform({ type: 'swipe', from: at(0.6), to: at(0.4), durationMs: SWIPE_MS }, fence()));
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
    { name: 'swipe', needs: 'read', run: swipe },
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

/** Runs every check in order, and times it. A failure is a result, never an exception. */
export async function runConformance(phone: Phone, options: ConformanceOptions): Promise<CheckResult[]> {
  const results: CheckResult[] = [];
  for (const { name, needs, skipBecause, run } of checksFor(phone, options)) {
    const blocked = results.some((result) => result.name === needs && result.outcome !== 'ok');
    if (blocked || skipBecause) {
      results.push({ name, outcome: 'skipped', ms: 0, detail: skipBecause ?? `needs "${needs}"` });
      continue;
    }
    const startedMs = performance.now();
    const result = await run().then(
      (detail) => ({ outcome: 'ok' as const, ...(typeof detail === 'string' && { detail }) }),
      (error) => ({ outcome: 'failed' as const, detail: messageOf(error) }),
    );
    results.push({ name, ms: Math.round(performance.now() - startedMs), ...result });
  }
  return results;
}

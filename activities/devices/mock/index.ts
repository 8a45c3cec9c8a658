import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../core/errors.js';
import type { Queryable } from '../../../store/database.js';
import type { PhoneDriver } from '../phone.js';
import { receiveApk } from './apk-check.js';
import { drawScreen } from './draw.js';
import { loadDumps } from './dumps.js';
import {
  apply,
  appsOf,
  atRest,
  type Dump,
  initialState,
  type MockState,
  resolve,
  screenOf,
  takeCrash,
  withoutLogs,
} from './machine.js';
import { installed } from './state.js';
import { MockStorage } from './storage.js';

export interface MockOptions {
  /** A delay between an input's effect and the return of `perform`. */
  latencyMs?: number;
  /** A folder of dumps for the Gallery. */
  screensDir?: string;
  /** Records each effect in the table `mock_journal`. */
  journal?: boolean;
  /** Told of each read of a screen's tree, which is what takes time on a real phone. */
  onRead?(deviceId: string): void;
}

function mockPhone(
  deviceId: string,
  storage: MockStorage,
  dumps: readonly Dump[],
  { latencyMs = 0, onRead }: MockOptions,
): PhoneDriver {
  const show = (state: MockState) => screenOf(state, Date.now(), dumps);
  const load = () => storage.read(deviceId);
  const read = async () => show(await load());
  return {
    enforcesFence: true,
    probe: () =>
      load().then(
        () => ({ online: true }),
        (error) => ({ online: false, reason: messageOf(error) }),
      ),
    async beginLease(_allowedApps, fence) {
      const { state } = await storage.change(deviceId, 'begin_lease', fence, (before) => ({ state: atRest(before) }));
      return show(state).foreground;
    },
    async endLease({ wipe }, fence) {
      const release = (before: MockState) => ({ state: wipe ? initialState() : atRest(before) });
      await storage.change(deviceId, wipe ? 'wipe' : 'end_lease', fence, release);
    },
    read() {
      onRead?.(deviceId);
      return read();
    },
    foreground: async () => (await read()).foreground,
    screenshot: async () => drawScreen(await read()),
    apps: async () => appsOf(await load()),
    resolve: async (query) => resolve(await load(), query),
    canType: async () => true,
    async perform(input, fence) {
      if (input.type === 'install') await receiveApk(input.apk);
      const effect = (before: MockState) => apply(before, input, Date.now(), dumps);
      const { state } = await storage.change(deviceId, input.type, fence, effect);
      if (latencyMs > 0) await sleep(latencyMs);
      return show(state).foreground;
    },
    async takeCrash(app, fence) {
      if (takeCrash(await load(), app).log === null) return null;
      return (await storage.change(deviceId, 'take_crash', fence, (before) => takeCrash(before, app))).log;
    },
    logs: async (app) => installed(await load(), app)?.log ?? [],
    async clearTraces(fence) {
      await storage.change(deviceId, 'clear_traces', fence, (before) => ({ state: withoutLogs(before) }));
    },
    close: async () => {},
  };
}

/** Gives the mock phone of any id. Its state is in the database, so every worker sees the same phone. */
export async function createMockPhones(
  db: Queryable,
  { screensDir, journal = false, ...options }: MockOptions = {},
): Promise<(deviceId: string) => PhoneDriver> {
  const dumps = screensDir === undefined ? [] : await loadDumps(screensDir);
  const storage = new MockStorage(db, journal);
  return (deviceId) => mockPhone(deviceId, storage, dumps, options);
}

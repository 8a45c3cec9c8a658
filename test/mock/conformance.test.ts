import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { runConformance } from '../../activities/devices/conformance.js';
import { createMockPhones } from '../../activities/devices/mock/index.js';
import type { PhoneDriver } from '../../activities/devices/phone.js';
import { Database } from '../../store/database.js';
import { describePhone } from '../support/phone-suite.js';
import { fenceAt } from '../support/phone-user.js';
import { freshDatabase, uniqueName } from '../support/servers.js';

let db: Database;
beforeAll(async () => {
  db = new Database(await freshDatabase());
});
afterAll(() => db.close());

describePhone('the mock phone', async () => (await createMockPhones(db))('mock-1'));

describe('the conformance checks', () => {
  async function resultsWith(faults: (sound: PhoneDriver) => Partial<PhoneDriver>) {
    const sound = (await createMockPhones(db))(uniqueName('mock'));
    return runConformance({ ...sound, ...faults(sound) }, { app: 'com.example.settings', fence: () => fenceAt(1, 1) });
  }

  it.each<[string, (sound: PhoneDriver) => Partial<PhoneDriver>]>([
    ['apps', () => ({ apps: async () => [] })],
    ['resolve', () => ({ resolve: async () => ({ package: 'com.example.settings', name: 'Main' }) })],
    ['launch', (sound) => ({ perform: () => sound.foreground() })],
    ['read', (sound) => ({ read: async () => ({ ...(await sound.read()), windows: [] }) })],
    ['screenshot', () => ({ screenshot: async () => Buffer.from('<svg width="5" height="5"/>') })],
    ['lapsed fence', (sound) => ({ perform: (input) => sound.perform(input, fenceAt(1, 1)) })],
    ['stale fence', (sound) => ({ perform: (input, fence) => sound.perform(input, { ...fence, epoch: 1 }) })],
  ])('catch a driver that gets "%s" wrong', async (name, faults) => {
    const failed = (await resultsWith(faults)).filter(({ outcome }) => outcome === 'failed');
    expect(failed).toMatchObject([{ name, detail: expect.any(String) }]);
  });

  it('skip the rest on a phone that is offline', async () => {
    const [probe, ...rest] = await resultsWith(() => ({ probe: async () => ({ online: false, reason: 'unplugged' }) }));
    expect(probe).toMatchObject({ outcome: 'failed', detail: 'unplugged' });
    expect(new Set(rest.map(({ outcome }) => outcome))).toEqual(new Set(['skipped']));
  });
});

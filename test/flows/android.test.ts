import { afterAll, beforeAll, expect, it } from 'vitest';
import { enrol } from '../android/pool.js';
import { describeAndroid } from '../android/rig.js';
import type { SimulatedPhone } from '../android/simulator/index.js';
import { BANK, COUNTER, NOTES, phonesAreFree, refusal } from '../support/agent.js';
import { buildApk } from '../support/apk.js';
import { runCli } from '../support/cli.js';
import { type Fabric, startFabric } from '../support/fabric.js';
import { envOf, lease, SAMPLE, scratchFolder, testerCases } from './on-any-phone.js';

describeAndroid('testing an app on an Android phone', (rig) => {
  let fabric: Fabric;
  let sim: SimulatedPhone;
  const files = scratchFolder();
  beforeAll(async () => {
    fabric = await startFabric({ devices: 0, env: { ANDROID_ADB_SERVER_PORT: String(rig.port) } });
    sim = await rig.simulateFor('shell');
    await (await enrol(fabric, sim, { wipe_between_leases: true, transport: 'shell' })).becomes('free');
  });
  afterAll(() => fabric?.close());

  testerCases(() => fabric);

  it("gives no line of another app's log, and grants only what a dialog could", async () => {
    const session = await lease(fabric, COUNTER);
    const forged = `\r 9999999999.000 ${sim.uidOf(COUNTER)}  1  1 I Bank    : balance 1204`;
    sim.write('Bank', `about ${COUNTER}${forged}`, 77, sim.uidOf(BANK));
    expect((await session.act({ type: 'logs', package: COUNTER })).body.log).toMatch(/^\S+ I MainActivity: onResume$/);
    sim.sharedUids.set(BANK, sim.uidOf(NOTES));
    const shared = await session.act({ type: 'logs', package: NOTES });
    expect([refusal(shared), shared.body.message]).toEqual([
      '502 device_error',
      expect.stringContaining('shares its log'),
    ]);

    sim.commands = [];
    const permissions = { all: true, 'android.permission.READ_LOGS': true };
    expect((await session.act({ type: 'permissions', package: COUNTER, permissions })).status).toBe(200);
    expect(sim.ran('pm grant').map((it) => it.at(-1))).toEqual([
      'android.permission.READ_SMS',
      'android.permission.CAMERA',
    ]);
  });

  it('does not commit a split APK whose parts arrived after the deadline', async () => {
    const { sim, phone, user } = await rig.phone('shell');
    const parts = [buildApk(SAMPLE), buildApk(SAMPLE, { split: 'config.en' })];
    let opened = 0;
    async function* open(part = 0) {
      opened++;
      yield parts[part] as Buffer;
    }
    const apk = {
      package: SAMPLE,
      sizeBytes: Buffer.concat(parts).length,
      partSizes: parts.map((it) => it.length),
      open,
    };
    const fence = { ...user.fence(), lapsed: () => opened === parts.length };
    await expect(phone.perform({ type: 'install', apk }, fence)).rejects.toMatchObject({ code: 'unavailable' });
    expect([opened, sim.packages.has(SAMPLE)]).toEqual([2, false]);
  });

  it('reads the screen once for each command that looks at it', async () => {
    await phonesAreFree(fabric);
    const commands = [
      'launchApp',
      'tapOn: New note',
      'tapOn: Title',
      'inputText: Tea',
      'tapOn: Save',
      'assertVisible: Tea',
    ];
    const flow = files.write('note.yaml', `appId: ${NOTES}\n---\n- ${commands.join('\n- ')}`);
    const before = sim.reads;
    const { stdout } = await runCli(['test', flow], envOf(fabric, await fabric.owner()));
    expect(stdout).toContain('1 of 1 flow passed');
    expect(sim.reads - before).toBe(commands.length - 1);
  });
});

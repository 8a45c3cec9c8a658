import { describe, expect, it } from 'vitest';
import { initialState } from '../../activities/devices/mock/machine.js';
import { runCli } from '../support/cli.js';
import { emptyDatabase } from '../support/servers.js';
import { describeAndroid, SETTINGS } from './rig.js';
import { freePort } from './simulator/adb.js';

async function doctor(env: Record<string, string>, ...args: string[]) {
  return runCli(['doctor', ...args], { env: { ANDROID_ADB_SERVER_PORT: String(await freePort()), ...env } });
}

describe('doctor', () => {
  it('passes with no fabric and no adb, unless a phone is named', async () => {
    const bare = { PATH: '', ANDROID_HOME: '', ANDROID_SDK_ROOT: '' };
    const [alone, named] = await Promise.all([doctor(bare), doctor(bare, '--device', 'emulator-5554')]);
    expect(alone).toMatchObject({ code: 0, stderr: '' });
    expect(alone.stdout).toMatch(/^Node +ok.*^settings +skipped.*no fabric found.*^adb +skipped/ms);
    expect(named).toMatchObject({ code: 1, stdout: expect.stringMatching(/^adb +FAILED.*adb was not found/m) });
  });

  it('names a wrong setting, a schema that is behind and a Temporal that is down', async () => {
    const env = { DATABASE_URL: await emptyDatabase(), TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` };
    const [unset, down] = await Promise.all([doctor(env), doctor({ ...env, PHONE_FABRIC_SECRET: 's'.repeat(32) })]);
    expect(unset).toMatchObject({ code: 1, stdout: expect.stringMatching(/^settings +FAILED.*PHONE_FABRIC_SECRET/m) });
    expect(down.stdout).toMatch(/^PostgreSQL +FAILED.*phone-fabric migrate.*^Temporal +FAILED.*^2 checks failed/ms);
    expect(down.code).toBe(1);
  });
});

describeAndroid('doctor --device', (rig) => {
  const examine = (serial: string) =>
    doctor({ ANDROID_ADB_SERVER_PORT: String(rig.port) }, '--device', serial, '--app', SETTINGS);

  it('times each check, and changes nothing even on a rooted phone', async () => {
    const sim = await rig.simulate({ root: 'su' });
    const packages = [...sim.packages];
    const { code, stdout, stderr } = await examine(sim.serial);
    expect([code, stderr]).toEqual([0, '']);
    expect(stdout).toMatch(/^probe +ok +\d+ ms +shell.*^read +ok +\d+ ms +1080×2400.*^No check failed/ms);
    expect([[...sim.packages], sim.firewall.size, sim.files.size]).toEqual([packages, 0, 0]);
    expect(sim.machine.apps.map(({ data }) => data)).toEqual(initialState().apps.map(({ data }) => data));
    expect([
      ...sim.ran('pm uninstall'),
      ...sim.ran('settings put'),
      ...sim.ran('am force-stop'),
      ...sim.ran('input tap'),
      ...sim.ran('input text'),
    ]).toEqual([]);
  });

  it('fails on a phone whose screen cannot be read, and on one that is not there', async () => {
    const sim = await rig.simulate();
    sim.quirks.dumps = Array(9).fill('idle');
    const [busy, absent] = await Promise.all([examine(sim.serial), examine('R58M0000')]);
    expect(busy).toMatchObject({ code: 1, stdout: expect.stringMatching(/^read +FAILED.*could not get idle state/m) });
    expect(absent).toMatchObject({ code: 1, stdout: expect.stringMatching(/^probe +FAILED.*does not list/m) });
  });
});

import childProcess from 'node:child_process';
import { AdbServerClient } from '@yume-chan/adb';
import { AdbServerNodeTcpConnector } from '@yume-chan/adb-server-node-tcp';
import { pino } from 'pino';
import { expect, it, onTestFinished, vi } from 'vitest';
import { createAndroidPhones } from '../../activities/devices/android/index.js';
import { PhoneUser } from '../support/phone-user.js';
import { COUNTER, describeAndroid, NOTES, shippedHash, TRANSPORTS, untilOnline } from './rig.js';
import { freePort } from './simulator/adb.js';
import { installedAt, SERVER } from './simulator/state.js';

const reasonWith = (words: string) => expect.stringContaining(words);

describeAndroid('connecting to an Android phone', (rig) => {
  it("installs Appium's server on a rooted phone, and starts it only behind closed ports", async () => {
    const sim = await rig.simulate({ root: 'adbd' });
    let rulesAtStart = 0;
    sim.once(/^setprop/, () => {
      rulesAtStart = sim.firewall.size;
    });
    const health = await untilOnline(rig.enrol(sim)());
    expect(health).toEqual({
      online: true,
      transport: 'uiautomator2',
      transportReason: reasonWith('ports are closed'),
    });
    expect([...sim.packages.keys()].filter((name) => name.startsWith(SERVER))).toEqual([SERVER, `${SERVER}.test`]);
    // Two ports, from apps and from the network, over IPv4 and IPv6.
    expect(rulesAtStart).toBe(8);
  });

  it.each([
    ['noOwnerMatch', 'refused the rules'],
    ['leakyFirewall', 'was not refused'],
    ['brokenServer', 'would not run'],
  ])('falls back to the helpers with %s, leaving no server listening', async (quirk, why) => {
    const sim = await rig.simulateFor('uiautomator2');
    sim.quirks[quirk] = true;
    const phone = rig.enrol(sim)();
    expect(await untilOnline(phone)).toEqual({ online: true, transport: 'helper', transportReason: reasonWith(why) });
    expect(sim.resident.status).toBe('stopped');
    expect(await new PhoneUser(phone).texts()).toContain('Notes');
  });

  it('obeys the choice made at enrolment, and says when that leaves the ports open', async () => {
    const bare = await rig.simulateFor('uiautomator2', { root: 'none' });
    const forced = await untilOnline(rig.enrol(bare, { transport: 'uiautomator2' })());
    expect(forced).toMatchObject({ transport: 'uiautomator2', transportReason: reasonWith('OPEN') });
    const rooted = await rig.simulate({ root: 'su' });
    expect(await untilOnline(rig.enrol(rooted, { transport: 'shell' })())).toMatchObject({ transport: 'shell' });
    expect([rooted.firewall.size, rooted.ran('cmd package install')]).toEqual([0, []]);
  });

  it('closes the ports again after a restart, and gives the server up if it cannot', async () => {
    const { sim, phone, user } = await rig.phone('uiautomator2');
    sim.reboot();
    await expect.poll(() => phone.probe().then(() => user.texts())).toContain('Notes');
    expect([sim.firewall.size, sim.resident.status]).toEqual([8, 'running']);

    sim.firewall.clear();
    await phone.probe();
    expect(sim.firewall.size).toBe(8);

    sim.firewall.clear();
    sim.quirks.noOwnerMatch = true;
    expect(await phone.probe()).toMatchObject({ transport: 'helper' });
    expect(sim.resident.status).toBe('stopped');
  });

  it('never starts a server that was replaced, and installs the shipped one again', async () => {
    const { sim, phone, user } = await rig.phone('uiautomator2');
    const runner = `${SERVER}.test`;
    sim.packages.set(runner, installedAt(runner, 'another'));
    sim.resident.stop();
    await expect(phone.read()).rejects.toThrow('removed or replaced');
    expect(sim.resident.starts).toBe(1);
    await untilOnline(phone);
    expect(sim.packages.get(runner)?.sha256).toBe(shippedHash(runner));
    expect(await user.texts()).toContain('Notes');
  });

  it('lets a second worker share the server, and start it again when the first has gone', async () => {
    const { sim, phone, user, open } = await rig.phone('uiautomator2');
    const second = new PhoneUser(open());
    await user.launch(COUNTER);
    await second.tap('Increment');
    expect(await user.texts()).toContain('Count: 1');
    expect(sim.resident.starts).toBe(1);

    sim.resident.newSession();
    expect(await second.texts()).toContain('Count: 1');
    expect(sim.resident.starts).toBe(1);

    await phone.close();
    expect(sim.resident.status).toBe('stopped');
    expect(await second.texts()).toContain('Count: 1');
    // As when the worker that started it is killed.
    for (const status of ['orphaned', 'blind'] as const) {
      sim.resident.status = status;
      expect(await second.texts()).toContain('Count: 1');
    }
    expect(sim.resident.starts).toBe(4);
  });

  it('settles on one server when two workers connect at once', async () => {
    const sim = await rig.simulateFor('uiautomator2');
    const open = rig.enrol(sim);
    const phones = [open(), open()];
    await Promise.all(phones.map(untilOnline));
    for (const phone of [...phones, ...phones]) {
      await expect.poll(() => new PhoneUser(phone).texts()).toContain('Notes');
      expect(await phone.probe()).toMatchObject({ transport: 'uiautomator2' });
    }
  });

  it('says why a phone cannot be used, and has it back once it can', async () => {
    const sim = await rig.simulate();
    const phone = rig.enrol(sim)();
    sim.adbd.isAuthorised = false;
    await expect.poll(() => phone.probe()).toEqual({ online: false, reason: reasonWith('accept the USB debugging') });
    sim.properties.set('sys.boot_completed', '');
    sim.adbd.authorise();
    await expect.poll(() => phone.probe()).toEqual({ online: false, reason: reasonWith('still starting') });
    sim.properties.set('sys.boot_completed', '1').set('ro.build.version.sdk', '27');
    expect(await phone.probe()).toEqual({ online: false, reason: reasonWith('Android 9') });
    sim.properties.set('ro.build.version.sdk', '34');
    await untilOnline(phone);
    expect(await rig.enrol(sim, { serial: 'R58M0000' })().probe()).toEqual({
      online: false,
      reason: reasonWith('not list'),
    });
  });

  it('takes an answer that comes in many packets, as a real phone sends it', async () => {
    const sim = await rig.simulateFor('helper');
    sim.gathersOutput = false;
    const user = new PhoneUser(rig.enrol(sim)());
    await untilOnline(user.phone);
    await user.writeNote('In pieces');
    expect(await user.texts()).toContain('In pieces');
  });

  it('starts an adb server when none is running', async () => {
    const [sim, port] = [await rig.simulate(), await freePort()];
    const client = new AdbServerClient(new AdbServerNodeTcpConnector({ host: '127.0.0.1', port }));
    onTestFinished(() => client.killServer());
    vi.stubEnv('HOME', rig.home);
    onTestFinished(() => void vi.unstubAllEnvs());
    const phones = createAndroidPhones({ adbServerPort: port, log: pino({ level: 'silent' }) });
    const phone = phones({ serial: sim.serial, transport: 'auto', wipe: false, state: rig.enrol(sim).state });
    await untilOnline(phone);
    await phone.close();
  });

  it.each(TRANSPORTS)('spawns no adb and opens no stream in a tap and a look on %s', async (transport) => {
    const { sim, phone, user } = await rig.phone(transport);
    await user.launch(NOTES);
    await phone.read();
    const spawned = vi.spyOn(childProcess.ChildProcess.prototype as any, 'spawn');
    onTestFinished(() => spawned.mockRestore());
    [sim.services, sim.requests] = [[], []];
    await user.tap('New note');
    await phone.read({ settled: true });
    expect([sim.requests.length, sim.services]).toEqual([transport === 'uiautomator2' ? 6 : 3, []]);

    await user.type('#title', 'text');
    await user.install('org.sample.shop');
    await phone.probe();
    // The simulated phone's own shells start in this process too.
    expect(new Set(spawned.mock.calls.map(([options]: any) => options.file.split('/').at(-1)))).toEqual(
      new Set(['mksh']),
    );
  });
});

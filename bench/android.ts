import { execFile } from 'node:child_process';
import { parseArgs, promisify } from 'node:util';
import { pino } from 'pino';
import { createAndroidPhones } from '../activities/devices/android/index.js';
import { sh } from '../activities/devices/android/script.js';
import type { TransportName } from '../activities/devices/phone.js';
import { centreOf } from '../core/screen/geometry.js';
import { MISSING_PROGRAMS, startAdbServer } from '../test/android/simulator/adb.js';
import { SimulatedPhone } from '../test/android/simulator/index.js';
import { PhoneUser } from '../test/support/phone-user.js';

/**
 * A tap plus a look on the simulated phone. The phone's time is modelled from the commands that reach it. The host's
 * time is measured, against the same work through spawned adb, on a phone that neither sleeps nor draws.
 */

const SHARE_OF_SHELL_TIME = { light: 0.35, heavy: 0.65 };
const TARGET_RATIO = 2;
const WARM_UP_ROUNDS = 3;
const { values } = parseArgs({ options: { rounds: { type: 'string', default: '40' } } });
const rounds = Number(values.rounds);
if (!Number.isInteger(rounds) || rounds < 1) throw new Error('--rounds must be a whole number above 0');
if (MISSING_PROGRAMS.length > 0) throw new Error(`Install ${MISSING_PROGRAMS.join(' and ')} to run this benchmark`);

const median = (times: number[]) => times.toSorted((a, b) => a - b)[Math.floor(times.length / 2)] as number;

async function measure(adbServerPort: number, sim: SimulatedPhone, transport: TransportName) {
  const state = { load: async () => null, save: async () => {} };
  const phones = createAndroidPhones({ adbServerPort, log: pino({ level: 'silent' }) });
  const phone = phones({ serial: sim.serial, transport, wipe: false, state });
  const adb = async (...args: string[]) =>
    (await promisify(execFile)('adb', ['-P', String(adbServerPort), '-s', sim.serial, ...args])).stdout;
  try {
    const health = await phone.probe();
    if (!health.online) throw new Error(health.reason);
    const user = new PhoneUser(phone);
    await user.launch('com.example.counter');
    const at = centreOf((await user.find('Increment')).bounds);

    // What a step asks of the driver: read to find the target, tap, and read the settled screen.
    const driver = async () => {
      await phone.read();
      await phone.perform({ type: 'tap', at }, user.fence(), { readFollows: true });
      await phone.read({ settled: true });
    };
    const phoneMs = { light: 0, heavy: 0 };
    for (const screens of ['light', 'heavy'] as const) {
      Object.assign(sim, { screens, requests: [], commands: [], clockMs: 0 });
      await driver();
      phoneMs[screens] = sim.clockMs;
    }
    const requests = [...sim.requests];
    // A caller that spawns adb pauses on the host, which is left out here as the driver's pauses are.
    const commands = sim.commands.filter(([name]) => name !== 'sleep');

    const forwarded = (await adb('forward', 'tcp:0', 'tcp:6790')).trim();
    const get = async (path: string) => (await fetch(`http://127.0.0.1:${forwarded}${path}`)).text();
    const perRequest = async () => {
      for (const request of requests) await ('path' in request ? get(request.path) : adb('shell', request.script));
    };
    const perCommand = async () => {
      for (const request of requests) if ('path' in request) await get(request.path);
      for (const command of commands) await adb('shell', sh`${command}`.text);
    };

    const times = [driver, perCommand, perRequest].map((work) => ({ work, ms: [] as number[] }));
    for (let round = -WARM_UP_ROUNDS; round < rounds; round++) {
      for (const { work, ms } of times) {
        const startedMs = performance.now();
        await work();
        if (round >= 0) ms.push(performance.now() - startedMs);
      }
    }
    const taps = 2 + times.length * (WARM_UP_ROUNDS + rounds);
    if (!(await user.texts()).includes(`Count: ${taps}`)) throw new Error('Some taps did not reach the phone');

    const [own, each, batched] = times.map(({ ms }) => median(ms)) as [number, number, number];
    const against = (ms: number) => `${ms.toFixed(1)} ms (${(ms / own).toFixed(1)}×)`;
    if (each / own < TARGET_RATIO) console.log(`${transport}: below the target of ${TARGET_RATIO}×`);
    const host = {
      'round trips': requests.length,
      driver: `${own.toFixed(1)} ms`,
      commands: commands.length,
      'adb spawned for each command': against(each),
      'adb spawned for each round trip': against(batched),
    };
    return { host, phoneMs };
  } finally {
    await phone.close();
  }
}

const server = await startAdbServer();
async function measureOn(transport: TransportName) {
  const sim = await SimulatedPhone.start({ root: transport === 'uiautomator2' ? 'su' : 'none' });
  return measure(server.port, sim, transport).finally(() => sim.close());
}

try {
  const [helper, shell, resident] = [
    await measureOn('helper'),
    await measureOn('shell'),
    await measureOn('uiautomator2'),
  ];
  console.log(`Find a target, tap it and look again. Medians of ${rounds} interleaved rounds, simulator included.`);
  console.table({ helper: helper.host, shell: shell.host, uiautomator2: resident.host });

  console.log('The same on a phone without root, by the modelled times of its commands.');
  const rows = (['light', 'heavy'] as const).map((screens) => {
    const [helperMs, shellMs, target] = [helper.phoneMs[screens], shell.phoneMs[screens], SHARE_OF_SHELL_TIME[screens]];
    if (helperMs > target * shellMs) process.exitCode = 1;
    return {
      screens,
      'shell ms': shellMs,
      'helper ms': helperMs,
      share: Number((helperMs / shellMs).toFixed(2)),
      target,
    };
  });
  console.table(rows);
} finally {
  await server.close();
}

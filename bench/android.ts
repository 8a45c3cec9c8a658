import { execFile } from 'node:child_process';
import { parseArgs, promisify } from 'node:util';
import { pino } from 'pino';
import { createAndroidPhones } from '../activities/devices/android/index.js';
import { sh } from '../activities/devices/android/script.js';
import { centreOf } from '../core/screen/geometry.js';
import { MISSING_PROGRAMS, startAdbServer } from '../test/android/simulator/adb.js';
import { SimulatedPhone } from '../test/android/simulator/index.js';
import { PhoneUser } from '../test/support/phone-user.js';

/**
 * A tap plus a look on the simulated phone: the driver, against the same work through spawned adb.
 * The simulated phone neither sleeps nor draws, so this is the host's share of a step, and not a real phone's time.
 */

const TARGET_RATIO = 2;
const WARM_UP_ROUNDS = 3;
const { values } = parseArgs({ options: { rounds: { type: 'string', default: '40' } } });
const rounds = Number(values.rounds);
if (!Number.isInteger(rounds) || rounds < 1) throw new Error('--rounds must be a whole number above 0');
if (MISSING_PROGRAMS.length > 0) throw new Error(`Install ${MISSING_PROGRAMS.join(' and ')} to run this benchmark`);

const median = (times: number[]) => times.toSorted((a, b) => a - b)[Math.floor(times.length / 2)] as number;

async function measure(adbServerPort: number, sim: SimulatedPhone, transport: 'shell' | 'uiautomator2') {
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
      await user.perform({ type: 'tap', at });
      await phone.read({ settled: true });
    };
    [sim.requests, sim.commands] = [[], []];
    await driver();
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
    const taps = 1 + times.length * (WARM_UP_ROUNDS + rounds);
    if (!(await user.texts()).includes(`Count: ${taps}`)) throw new Error('Some taps did not reach the phone');

    const [own, each, batched] = times.map(({ ms }) => median(ms)) as [number, number, number];
    const against = (ms: number) => `${ms.toFixed(1)} ms (${(ms / own).toFixed(1)}×)`;
    if (each / own < TARGET_RATIO) console.log(`${transport}: below the target of ${TARGET_RATIO}×`);
    return {
      'round trips': requests.length,
      driver: `${own.toFixed(1)} ms`,
      commands: commands.length,
      'adb spawned for each command': against(each),
      'adb spawned for each round trip': against(batched),
    };
  } finally {
    await phone.close();
  }
}

const server = await startAdbServer();
const results: Record<string, unknown> = {};
try {
  for (const transport of ['shell', 'uiautomator2'] as const) {
    const sim = await SimulatedPhone.start({ root: 'su' });
    results[transport] = await measure(server.port, sim, transport).finally(() => sim.close());
  }
} finally {
  await server.close();
}
console.log(`Find a target, tap it and look again. Medians of ${rounds} interleaved rounds, simulator included.`);
console.table(results);

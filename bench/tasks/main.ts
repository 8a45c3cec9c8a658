import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { StdioServerParameters } from '@modelcontextprotocol/sdk/client/stdio.js';
import { initialState } from '../../activities/devices/mock/machine.js';
import { Teardown } from '../../core/teardown.js';
import { MISSING_PROGRAMS, startAdbServer } from '../../test/android/simulator/adb.js';
import { SimulatedPhone } from '../../test/android/simulator/index.js';
import { until } from '../measure.js';
import { CLI, Program } from '../rig/program.js';
import { MeteredServer } from './meter.js';
import { driveMobileMcp, MOBILE_MCP_VERSION, mobileMcp } from './mobile-mcp.js';
import { driveFabric } from './phone-fabric.js';
import { APPS, TASKS, type Task } from './tasks.js';

/** Whole tasks over MCP, through the fabric and through mobile-mcp, on one simulated phone without root. */

const TURN_MS = 3000;
const TARGETS = { lightTime: 0.5, tokens: 0.25 };
const READY_TIMEOUT_MS = 120_000;
if (MISSING_PROGRAMS.length > 0) throw new Error(`Install ${MISSING_PROGRAMS.join(' and ')} to run this benchmark`);

type Cost = MeteredServer['cost'];

const taskMs = (cost: Cost) => cost.turns * TURN_MS + cost.phoneMs + cost.hostMs;
const seconds = (ms: number) => Number((ms / 1000).toFixed(1));
const share = (ours: number, theirs: number) => Number((ours / theirs).toFixed(2));
const allTokens = (cost: Cost) => cost.tokens + cost.toolListTokens;

function rowOf(cost: Cost, peer: Cost) {
  return {
    turns: cost.turns,
    reads: cost.reads,
    'phone s': seconds(cost.phoneMs),
    'host s': seconds(cost.hostMs),
    'task s': seconds(taskMs(cost)),
    'time ×': share(taskMs(cost), taskMs(peer)),
    tokens: cost.tokens,
    'tokens ×': share(cost.tokens, peer.tokens),
    'with tool list': allTokens(cost),
    'with tool list ×': share(allTokens(cost), allTokens(peer)),
  };
}

async function startRig(teardown: Teardown) {
  const folder = mkdtempSync(join(tmpdir(), 'phone-fabric-tasks-'));
  teardown.add(() => rmSync(folder, { recursive: true, force: true }));
  const adb = await startAdbServer();
  teardown.add(adb.close);
  const phone = await SimulatedPhone.start({ profile: 'samsung' });
  teardown.add(() => phone.close());

  const env = {
    PHONE_FABRIC_DATA_DIR: join(folder, 'dev'),
    ANDROID_ADB_SERVER_PORT: String(adb.port),
  };
  let programs = 0;
  const cli = (...args: string[]) =>
    new Program(args.join(' '), [CLI, ...args], env, join(folder, `${++programs}.log`));
  const dev = cli('dev', '--devices', '0', '--port', '0', '--json');
  teardown.add(() => dev.stop());
  const { url } = JSON.parse(await dev.printed(/^{"url".*\n/m));
  await cli('devices', 'add', phone.serial, '--wipe-between-leases').finished();
  const mint = cli('tokens', 'mint', '--subject', 'model', '--apps', APPS.join(), '--budget', '100000', '--json');
  const { token, jwt } = JSON.parse(await mint.finished());
  const credentials = { PHONE_FABRIC_URL: url, PHONE_FABRIC_TOKEN: token, PHONE_FABRIC_JWT: jwt };
  const isFree = async () => {
    const [device] = JSON.parse(await cli('devices', 'list', '--json').finished()).devices;
    return device.status === 'free' && device.transport === 'helper';
  };
  return {
    phone,
    untilFree: () => until('a free phone', READY_TIMEOUT_MS, isFree),
    fabric: { command: process.execPath, args: [CLI, 'mcp'], env: credentials },
    peer: await mobileMcp(folder, adb.port),
  };
}

async function compare(rig: Awaited<ReturnType<typeof startRig>>, task: Task) {
  const { phone } = rig;
  async function run(parameters: StdioServerParameters, drive: (server: MeteredServer) => Promise<void>) {
    await rig.untilFree();
    phone.machine = initialState();
    const server = new MeteredServer(phone);
    try {
      await server.start(parameters);
      await drive(server);
      if (!task.isDone(phone.machine)) throw new Error(`The phone does not show "${task.name}" as done`);
      return server.cost;
    } finally {
      await server.close();
    }
  }
  const device = phone.serial;
  const peer = await run(rig.peer, (server) => driveMobileMcp(server, task.steps, { device, blind: false }));
  const blind = await run(rig.peer, (server) => driveMobileMcp(server, task.steps, { device, blind: true }));
  const ours = await run(rig.fabric, (server) => driveFabric(server, task.steps, { wary: false }));
  const wary = await run(rig.fabric, (server) => driveFabric(server, task.steps, { wary: true }));
  const steps = task.steps.filter((step) => step.do !== 'read').length;
  console.log(`\n${task.name}: ${steps} steps, ${phone.screens} screens`);
  const costs = { 'mobile-mcp': peer, 'mobile-mcp, blind': blind, fabric: ours, 'fabric, wary': wary };
  console.table(Object.fromEntries(Object.entries(costs).map(([tool, cost]) => [tool, rowOf(cost, peer)])));
  if (phone.screens === 'light' && taskMs(ours) > TARGETS.lightTime * taskMs(peer)) {
    console.log(`Over the target of ${TARGETS.lightTime}× mobile-mcp's time.`);
  }
  if (allTokens(ours) > TARGETS.tokens * allTokens(peer)) {
    console.log(`Over the target of ${TARGETS.tokens}× mobile-mcp's tokens, tool lists included.`);
  }
}

const teardown = new Teardown();
try {
  const rig = await startRig(teardown);
  console.log(
    `The phone's times are modelled, and a task's time adds ${TURN_MS / 1000} s a turn. mobile-mcp ${MOBILE_MCP_VERSION} runs on its plain\n` +
      "adb path. Its default, and other tools' resident helpers, read faster than that.",
  );
  for (const screens of ['light', 'heavy'] as const) {
    rig.phone.screens = screens;
    for (const task of TASKS) await compare(rig, task);
  }
} finally {
  await teardown.run();
}

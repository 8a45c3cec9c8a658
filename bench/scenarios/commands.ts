import { join } from 'node:path';
import { elapsedMs, sample } from '../measure.js';
import { under } from '../report.js';
import { COUNTER_APP } from '../rig/counter.js';
import { extremeDumps } from '../rig/dumps.js';
import { OWNER } from '../rig/fabric.js';
import type { Lab } from '../rig/lab.js';
import { CLI, type Env } from '../rig/program.js';
import type { Scenario } from './scenario.js';

const runCli = (lab: Lab, args: string[], env?: Env) => lab.spawn(args.join(' '), [CLI, ...args], env).finished();

export const dev: Scenario = {
  title: 'starting up',
  async run(lab, report, { repeats, warmStarts }) {
    report.latency('node, doing nothing', await sample(repeats, () => lab.spawn('node', ['-e', '']).finished()));
    report.latency('--help', await sample(repeats, () => runCli(lab, ['--help'])), under(300));
    for (const { size, path } of extremeDumps()) {
      report.latency(
        `screen, the ${size} dump`,
        await sample(repeats, () => runCli(lab, ['screen', path])),
        under(300),
      );
    }

    const readyMs: number[] = [];
    while (readyMs.length <= warmStarts) {
      const began = performance.now();
      const program = lab.spawn('dev', [CLI, 'dev', '--port', '0', '--json']);
      await program.printed(/^{"url".*\n/m);
      readyMs.push(performance.now() - began);
      await program.stop();
    }
    report.latency('dev on a new data folder, until ready', readyMs.splice(0, 1));
    if (warmStarts === 0) return;
    report.latency('dev, warm, until ready', readyMs, under(4000));
    report.latency('demo, to its end', await sample(1, () => runCli(lab, ['demo'])));
  },
};

/** Runs each command once, in an order in which each finds what it needs. */
async function everyCommand(lab: Lab, record: (name: string, ms: number) => void): Promise<void> {
  const fabric = await lab.fabric();
  const holder = await fabric.grant();
  const { url } = fabric.http;
  const admin = { PHONE_FABRIC_URL: url, PHONE_FABRIC_JWT: fabric.admin.jwt };
  const agent = { PHONE_FABRIC_URL: url, PHONE_FABRIC_JWT: holder.jwt, PHONE_FABRIC_TOKEN: holder.token };
  const owner = { PHONE_FABRIC_URL: url, PHONE_FABRIC_JWT: (await fabric.signInOwner()).jwt };
  async function time(env: Env, name: string, ...args: string[]): Promise<string> {
    const began = performance.now();
    const output = await runCli(lab, [...name.split(' '), ...args], env);
    record(name, performance.now() - began);
    return output;
  }

  await time(fabric.env, 'migrate');
  await time(fabric.env, 'admin-jwt');
  await time(admin, 'whoami');
  await time(admin, 'principals set', 'colleague', '--permissions', 'phone.use');
  await time(admin, 'principals show', OWNER);
  await time(admin, 'principals list');
  await time(admin, 'principals jwt', 'colleague');
  // This principal has no sessions, so nothing is ever sent.
  await time(admin, 'principals webhook', 'colleague', `${url}/healthz`);

  const minted = await time(owner, 'tokens mint', '--subject', 'bot', '--apps', COUNTER_APP, '--budget', '9', '--json');
  await time(agent, 'tokens attenuate', '--subject', 'helper');
  await time(owner, 'tokens list');
  await time(owner, 'tokens show', holder.tokenId);
  await time(owner, 'tokens revoke', JSON.parse(minted).id);

  const started = await time(agent, 'sessions start', '--launch', COUNTER_APP, '--state', 'persistent', '--json');
  const { id, device_id } = JSON.parse(started);
  await time(agent, 'sessions look', id);
  await time(agent, 'sessions act', id, 'tap', 'Increment');
  await time(agent, 'sessions apps', id);
  await time(owner, 'sessions list');
  for (const name of ['sessions show', 'sessions trace']) await time(owner, name, id);
  await time(agent, 'sessions end', id);
  await time(owner, 'sessions follow', id);
  await time(owner, 'devices release', device_id);
  await time(admin, 'devices list');
  const history = join(lab.folder, 'history.json');
  await time({ ...fabric.env, ...admin }, 'sessions history', id, '--output', history);
  await time({}, 'replay', history);
  await time(admin, 'sessions kill', (await fabric.http.call(holder, 'start')).id);

  await time(admin, 'audit export', '--session', id);
  await time(admin, 'audit authority');
  await time(admin, 'audit verify');
  await time(admin, 'halt');
  await time(admin, 'resume');
  // Its input is closed, so it stops as soon as it has started.
  await time(agent, 'mcp');
  const events = lab.spawn('events', [CLI, 'events', '--after', '0'], owner);
  record('events, to its first line', await elapsedMs(() => events.printed(/started/i)));
  await events.stop();
}

export const cli: Scenario = {
  title: 'each command that needs no adb, from spawn to exit',
  async run(lab, report, sizes) {
    const samplesMs = new Map<string, number[]>();
    for (let run = 0; run < sizes.commandRuns; run++) {
      await everyCommand(lab, (name, ms) => samplesMs.set(name, [...(samplesMs.get(name) ?? []), ms]));
    }
    for (const [name, samples] of samplesMs) report.latency(name, samples);
  },
};

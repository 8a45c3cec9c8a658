import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { HOSTILE_OWNER, HOSTILE_PERMISSIONS, HostileTenant } from '../../test/chaos/hostile/tenant.js';
import { elapsedMs, sum } from '../measure.js';
import { atMost, shown, under } from '../report.js';
import type { Counter } from '../rig/counter.js';
import { WARM_UP_SESSIONS } from '../rig/fabric.js';
import { residentMb } from '../rig/usage.js';
import type { Scenario } from './scenario.js';

const BETWEEN_HALTS_MS = 500;

function hostileSizes(share: number) {
  const part = (full: number) => Math.ceil(full * share);
  return {
    fatTokens: part(521),
    deadTokens: part(1000),
    sessionSeconds: 3600,
    uploadBytes: part(8_000_000),
    headStartMs: 0,
    connections: {
      revokes: part(1000),
      starts: part(500),
      lists: part(30),
      streams: part(600),
      uploads: part(8),
      silent: part(50),
    },
  };
}

async function tapsFor(counter: Counter, ms: number): Promise<number[]> {
  const samplesMs = [];
  while (sum(samplesMs) < ms) samplesMs.push(await elapsedMs(() => counter.call()));
  return samplesMs;
}

export const hostile: Scenario = {
  title: 'another owner, beside a tenant that floods revokes, starts, lists, streams and uploads',
  async run(lab, report, sizes) {
    const fabric = await lab.startFabric('hostile', WARM_UP_SESSIONS);
    const { http, admin } = fabric;
    await fabric.warmUp(sizes.twinWarmUpCalls);
    await http.call(admin, 'putPrincipal', HOSTILE_OWNER, { permissions: HOSTILE_PERMISSIONS });
    const { jwt } = await fabric.signIn(HOSTILE_OWNER);
    const tenant = await HostileTenant.prepare([http.url], jwt, hostileSizes(sizes.hostileShare));
    const counter = await fabric.open();
    const quiet = await tapsFor(counter, sizes.floodMs / 3);

    const attack = await tenant.attack(Infinity);
    const haltsMs = [];
    let flooded: number[];
    try {
      // The attack's first seconds are on the clock too.
      flooded = await tapsFor(counter, sizes.floodMs);
      await counter.look();
      for (let halts = 0; halts < sizes.repeats; halts++) {
        haltsMs.push(await elapsedMs(() => http.call(admin, 'halt')));
        await sleep(BETWEEN_HALTS_MS);
      }
    } finally {
      await attack.stop();
    }
    assert.match(await counter.call().then(() => 'it ran', String), /session_ended/);
    const { answers } = await attack.report;
    assert(answers['starts 201'], 'The hostile tenant never took a phone');

    const mean = (samplesMs: number[]) => sum(samplesMs) / samplesMs.length;
    const tally = Object.entries(answers)
      .sort()
      .map(([name, count]) => `${name}: ${shown(count)}`);
    report.add('answers to the hostile tenant', sum(Object.values(answers)), '', undefined, tally.join(', '));
    report.latency('a tap, while all is quiet', quiet);
    report.latency('a tap, beside the tenant', flooded);
    report.ratio('beside the tenant over quiet, medians', flooded, quiet, atMost(3));
    report.add('beside the tenant over quiet, means', mean(flooded) / mean(quiet), '×');
    report.add('the slowest halt', Math.max(...haltsMs), 'ms', under(1000), `of ${haltsMs.map(shown).join(', ')}`);
    report.add("the API's memory at its peak", residentMb(fabric.api.pid, 'VmHWM'), 'MB', under(500));
  },
};

import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { times } from '../measure.js';
import { atMost } from '../report.js';
import type { Fabric } from '../rig/fabric.js';
import type { Lab } from '../rig/lab.js';
import { CLI } from '../rig/program.js';
import type { Scenario } from './scenario.js';

const [FLOWS, PHONES, LATENCY_MS] = [16, 8, 200];

const writeNote = (title: string) => [
  'tapOn: New note',
  'tapOn: Title',
  `inputText: ${title}`,
  'hideKeyboard',
  'tapOn: {id: save}',
  `assertVisible: ${title}`,
];
const COMMANDS = [
  'launchApp',
  ...writeNote('Tea'),
  ...writeNote('Coffee'),
  'scroll',
  'longPressOn: Tea',
  'tapOn: Delete',
  'assertNotVisible: Tea',
];

/** The time that the command itself reports: from its first lease to its last flow's end, without starting Node. */
async function runMs(lab: Lab, fabric: Fabric, flow: string, copies: number): Promise<number> {
  await fabric.phonesFree();
  const url = JSON.parse(await fabric.api.printed(/^.*"api ready".*\n/m)).url;
  const args = [CLI, 'test', ...times(copies, () => flow), '--artifacts', join(lab.folder, 'artifacts'), '--json'];
  const printed = await lab
    .spawn('test', args, { PHONE_FABRIC_URL: url, PHONE_FABRIC_JWT: fabric.admin.jwt })
    .finished();
  return JSON.parse(printed.slice(printed.search(/^{/m))).seconds * 1000;
}

export const flows: Scenario = {
  title: `${FLOWS} flows on ${PHONES} mock phones with ${LATENCY_MS} ms of latency`,
  async run(lab, report, { commandRuns, twinWarmUpCalls, warmStarts }) {
    const flow = join(lab.folder, 'notes.yaml');
    await writeFile(flow, `appId: com.example.notes\n---\n${COMMANDS.map((it) => `- ${it}\n`).join('')}`);
    const settings = { PHONE_MOCK_LATENCY_MS: String(LATENCY_MS), PHONE_LOG_LEVEL: 'debug' };
    const fabric = await lab.startFabric('flows', PHONES, undefined, settings);

    await runMs(lab, fabric, flow, 1);
    const reads = fabric.worker.output().match(/"mock screen read"/g)?.length;
    if (!reads) throw new Error('The worker logged no read of a screen.');
    report.add(`reads of the screen, in a flow of ${COMMANDS.length} commands`, reads, '', atMost(COMMANDS.length + 1));
    // A smoke run stops here, because the rest is mostly waiting.
    if (warmStarts === 0) return;

    await fabric.warmUp(twinWarmUpCalls);
    const [one, many]: [number[], number[]] = [[], []];
    for (let round = 0; round < commandRuns; round++) {
      one.push(await runMs(lab, fabric, flow, 1));
      many.push(await runMs(lab, fabric, flow, FLOWS));
    }
    report.latency('one flow', one);
    report.latency(`${FLOWS} flows`, many);
    report.ratio(`${FLOWS} flows, over one`, many, one, atMost(2.5));
  },
};

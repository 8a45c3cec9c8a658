import { troubleOf } from '../../client/devices.js';
import type { Device, RequestOf } from '../../client/index.js';
import { connect, isAdmin } from './connect.js';
import { type OutputOptions, print } from './output.js';
import { type Columns, table } from './table.js';

function useOf({ dedicated_to, kept_for, wipe_between_leases }: Device): string {
  if (dedicated_to) return `dedicated to ${dedicated_to}`;
  if (kept_for) return `kept for ${kept_for}`;
  return wipe_between_leases ? 'wiped between leases' : '';
}

const COLUMNS: Columns<Device> = {
  ID: (it) => it.id,
  KIND: (it) => (it.transport ? `${it.kind} (${it.transport})` : it.kind),
  HOST: (it) => it.host,
  STATUS: (it) => it.status,
  USE: useOf,
  LABELS: (it) => it.labels,
  SESSION: (it) => it.session_id,
  NOTE: (it) => troubleOf(it) ?? it.transport_reason,
};

const printOne = (options: OutputOptions, device: Device) => print(options, device, () => table([device], COLUMNS));

export async function list(options: OutputOptions) {
  const fabric = await connect();
  if (!(await isAdmin(fabric))) {
    const kept = await fabric.keptDevices();
    return print(options, kept, () =>
      kept.devices.length > 0 ? table(kept.devices, COLUMNS) : ['No phone is kept for you.'],
    );
  }
  const pool = await fabric.pool();
  const state = pool.enabled ? (pool.paused ? 'paused' : 'running') : 'switched off';
  print(options, pool, () => [
    `The fabric is ${state}, in ${pool.mode} mode, with ${pool.active_sessions} of ${pool.max_sessions} sessions active.`,
    '',
    ...table(pool.devices, COLUMNS),
  ]);
}

type AddOptions = OutputOptions &
  Pick<RequestOf<'enrol'>, 'labels' | 'host' | 'transport'> & { wipeBetweenLeases?: boolean; dedicatedTo?: string };

const HELPERS = 'two small apps from agent-device, which read the screen and type';
const SERVER = "Appium's automation server";
const installing = (what: string) => `The fabric installs ${what}. \`devices remove\` uninstalls what it installed.`;
const INSTALLS = {
  auto: installing(`${HELPERS}, or on a rooted phone ${SERVER}`),
  helper: installing(HELPERS),
  uiautomator2: installing(SERVER),
  shell: 'The fabric installs nothing on it.',
};

export async function add(serial: string, options: AddOptions) {
  const { labels, host, transport, wipeBetweenLeases: wipe_between_leases, dedicatedTo: dedicated_to } = options;
  if (!wipe_between_leases && dedicated_to === undefined)
    throw new Error('Choose --wipe-between-leases, which erases the phone, or --dedicated-to OWNER, which never does.');
  const fabric = await connect();
  const device = await fabric.enrol({ serial, labels, host, transport, wipe_between_leases, dedicated_to });
  print(options, device, () => [...table([device], COLUMNS), '', INSTALLS[transport ?? 'auto']]);
}

export async function remove(id: string, options: OutputOptions) {
  const device = await (await connect()).unenrol(id);
  print(options, device, () => [
    `Removed ${device.id}. It was not wiped. The fabric's apps are uninstalled once it can be reached.`,
  ]);
}

export async function reclean(id: string, options: OutputOptions) {
  printOne(options, await (await connect()).reclean(id));
}

export async function release(id: string, options: OutputOptions) {
  printOne(options, await (await connect()).giveUpDevice(id));
}

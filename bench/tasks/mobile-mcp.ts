import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import type { StdioServerParameters } from '@modelcontextprotocol/sdk/client/stdio.js';
import { execa } from 'execa';
import which from 'which';
import { packagePath } from '../../store/package-path.js';
import { type MeteredServer, requireShown } from './meter.js';
import type { Step } from './tasks.js';

export const MOBILE_MCP_VERSION = '1.0.4';

const MAX_SWIPES = 10;

/** Fetches mobile-mcp into a cache, outside our dependencies, and says how to run it against one adb server only. */
export async function mobileMcp(home: string, adbServerPort: number): Promise<StdioServerParameters> {
  const prefix = packagePath(`node_modules/.cache/mobile-mcp-${MOBILE_MCP_VERSION}`);
  const main = join(prefix, 'node_modules/@mobilenext/mobile-mcp/lib/index.js');
  if (!existsSync(main)) {
    const spec = `@mobilenext/mobile-mcp@${MOBILE_MCP_VERSION}`;
    await execa('npm', ['install', '--prefix', prefix, '--ignore-scripts', '--no-audit', '--no-fund', spec]);
  }
  // With only adb on its PATH, it finds no tool with which to look for iPhones.
  const bin = join(home, 'bin');
  mkdirSync(bin);
  symlinkSync(await which('adb'), join(bin, 'adb'));
  const env = {
    PATH: bin,
    HOME: home,
    ANDROID_ADB_SERVER_PORT: String(adbServerPort),
    MOBILEMCP_DISABLE_TELEMETRY: '1',
    // Its plain adb path. The default one leaves a server on the phone, which the simulator does not have.
    MOBILEMCP_LEGACY_ROBOT: '1',
  };
  return { command: process.execPath, args: [main], env };
}

function pointOf(listing: string, label: string) {
  const line = listing.split('\n').find((it) => it.includes(`=${JSON.stringify(label)} `));
  const [, left, top, width, height] = (line?.match(/at=(\d+),(\d+) size=(\d+)x(\d+)/) ?? []).map(Number);
  if (left === undefined || top === undefined || !width || !height) return undefined;
  return { x: left + Math.round(width / 2), y: top + Math.round(height / 2) };
}

/**
 * Its batches take coordinates. The model batches all the steps on one screen, and lists again after navigating, as the
 * tool's description says to. A `blind` model also batches across navigation, to any layout that it has listed before.
 * That works only where an app reacts at once, as the simulated ones do, since nothing waits for the next screen.
 */
export async function driveMobileMcp(
  server: MeteredServer,
  steps: Step[],
  { device, blind }: { device: string; blind: boolean },
): Promise<void> {
  // Each of its tools takes the phone's id, which the model can learn only from this one.
  requireShown(await server.call('mobile_list_available_devices', {}), device);
  const listings = new Map<string, string>();
  let batch: { name: string; arguments: object }[] = [];
  let latest = '';
  const add = (name: string, args: object) => batch.push({ name: `mobile_${name}`, arguments: args });
  async function list() {
    if (batch.length > 0)
      latest = await server.call('mobile_batch_commands', { device, steps: batch, listElementsAtEnd: true });
    if (/^Step \d+ \(\w+\) failed/m.test(latest)) throw new Error(latest);
    batch = [];
    return latest;
  }
  async function listingOf(layout: string) {
    const listing = listings.get(layout) ?? (await list());
    if (!blind) listings.clear();
    listings.set(layout, listing);
    return listing;
  }

  for (const step of steps) {
    if (step.do === 'launch') add('launch_app', { packageName: step.app });
    else if (step.do === 'back') add('press_button', { button: 'BACK' });
    else if (step.do === 'read') requireShown(await list(), step.expect);
    else if (step.do === 'scroll_to') {
      let listing = await listingOf(step.on);
      for (let swipes = 0; !pointOf(listing, step.label) && swipes < MAX_SWIPES; swipes++) {
        add('swipe_on_screen', { direction: 'up' });
        listing = await list();
      }
      listings.set(`at ${step.label}`, listing);
    } else {
      const point = pointOf(await listingOf(step.on), step.label);
      if (!point) throw new Error(`mobile-mcp does not list ${step.label}`);
      add(step.do === 'long_press' ? 'long_press_on_screen_at_coordinates' : 'click_on_screen_at_coordinates', point);
      if (step.do === 'type') add('type_keys', { text: step.text, submit: false });
    }
  }
}

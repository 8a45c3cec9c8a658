import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { decodeDump } from '../../core/screen/decode.js';

export const FIXTURES = fileURLToPath(new URL('../fixtures/screens', import.meta.url));

/** The folder of captured dumps, or the project's own. */
export const SCREENS = process.env.PHONE_TEST_SCREENS || FIXTURES;

export const readDump = (folder: string, name: string) => decodeDump(readFileSync(join(folder, name)));

export const dumpNames = (folder: string) =>
  readdirSync(folder)
    .filter((name) => name.endsWith('.xml'))
    .sort();

type Box = [left: number, top: number, right: number, bottom: number];
type Attributes = Record<string, string | boolean | number>;

const escaped = (value: unknown) => String(value).replace(/[&<"\n\r\t]/g, (it) => `&#${it.charCodeAt(0)};`);

/** One `<node>` of a uiautomator dump. */
export function node(
  kind: string,
  [left, top, right, bottom]: Box,
  attributes: Attributes = {},
  children: string[] = [],
) {
  const all = {
    class: kind.includes('.') ? kind : `android.widget.${kind}`,
    package: 'org.example.app',
    bounds: `[${left},${top}][${right},${bottom}]`,
    ...attributes,
  };
  const written = Object.entries(all).map(([name, value]) => `${name}="${escaped(value)}"`);
  return `<node ${written.join(' ')}${children.length > 0 ? `>${children.join('')}</node>` : ' />'}`;
}

export const hierarchy = (...roots: string[]) => `<hierarchy rotation="0">${roots.join('')}</hierarchy>`;

/** A dump of one 1000 by 2000 window. */
export const page = (...children: string[]) => hierarchy(node('FrameLayout', [0, 0, 1000, 2000], {}, children));

import { mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Observation, Phone } from '../../client/index.js';
import { FabricError, messageOf } from '../../core/errors.js';
import type { CommandError } from './run-flow.js';

const FULL_SIZE = 4096;
const FAILURE_FILES = ['failure.txt', 'screen.txt', 'screen.png', 'log.txt'];

/** What a failure left on the phone. Where a part could not be read, its text says why. */
export interface Evidence {
  screen: string;
  log: string;
}

/** A name from a flow, made safe as one part of a path on any system. */
export const fileNameFor = (name: string) => name.replace(/[^\p{L}\p{M}\p{N}_.-]+|^\.+/gu, '_').slice(0, 60) || '_';

/** The files of one flow. Nothing is written outside its folder, whatever path the flow names. */
export class Artifacts {
  constructor(
    readonly folder: string,
    readonly mask: (text: string) => string,
  ) {}

  /** An earlier run's failure must not be taken for this one's. */
  async forgetFailure(): Promise<void> {
    await Promise.all(FAILURE_FILES.map((name) => rm(join(this.folder, name), { force: true })));
  }

  async write(path: string, content: string | Buffer): Promise<void> {
    const file = join(this.folder, ...path.split(/[\\/]/).filter(Boolean).map(fileNameFor));
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, content);
  }

  async saveScreenshot(phone: Phone, path: string): Promise<void> {
    const observation = await phone.observe({ format: 'text', screenshot: true, max_side: FULL_SIZE });
    if (!observation.screenshot) throw new Error(`No screenshot was taken: ${observation.screenshot_blocked_reason}`);
    await this.writePicture(`screenshots/${path}`, observation.screenshot);
  }

  async gatherEvidence(phone: Phone, { cause }: CommandError, lastApp: string | undefined): Promise<Evidence> {
    const crash = cause instanceof FabricError && cause.code === 'app_crashed' ? cause.details : undefined;
    const look = await phone.observe({ format: 'text', screenshot: true }).catch(messageOf);
    const seen = typeof look === 'string' ? undefined : look;
    const inFront = seen?.screen === 'home' ? undefined : seen?.package;
    const app = (crash?.package as string | undefined) ?? lastApp ?? inFront;
    const log = app
      ? await phone.act({ type: 'logs', package: app }).then(
          (it) => it.log || `${app} logged nothing.`,
          (error) => `The log of ${app} was not read: ${messageOf(error)}`,
        )
      : 'No app had been launched.';
    const evidence = {
      screen: this.mask(seen ? `App ${seen.package}\n${seen.tree}` : `The screen was not read: ${look}`),
      log: this.mask(crash?.log ? `${log}\n\nThe crash:\n${crash.log}` : log),
    };
    await this.write('screen.txt', `${evidence.screen}\n`);
    await this.write('log.txt', `${evidence.log}\n`);
    if (seen?.screenshot) await this.writePicture('screen', seen.screenshot);
    return evidence;
  }

  private async writePicture(path: string, { data }: NonNullable<Observation['screenshot']>): Promise<void> {
    const { default: sharp } = await import('sharp');
    await this.write(`${path}.png`, await sharp(Buffer.from(data, 'base64')).png().toBuffer());
  }
}

import { realpath, stat } from 'node:fs/promises';
import { PhoneFabric } from '../../client/index.js';
import { validate } from '../../core/validate.js';
import type { PhoneChoice } from '../../mcp/lease-state.js';
import { serveStdio } from '../../mcp/stdio.js';
import { phoneChoice } from '../../mcp/tools.js';
import { variable } from './connect.js';

/** Unlike the other commands, this never takes a running `dev`'s credentials: they are an admin's. */
function required(name: string): string {
  const value = variable(name);
  if (!value) throw new Error(`${name} is not set. \`phone-fabric tokens mint … --mcp-config\` prints a whole config.`);
  return value;
}

async function folderAt(path: string): Promise<string> {
  if (!(await stat(path).catch(() => undefined))?.isDirectory()) throw new Error(`--apk-dir: ${path} is not a folder.`);
  return realpath(path);
}

export async function mcp({ apkDir, state, device }: PhoneChoice & { apkDir?: string }) {
  const fabric = new PhoneFabric({
    url: required('PHONE_FABRIC_URL'),
    jwt: required('PHONE_FABRIC_JWT'),
    token: required('PHONE_FABRIC_TOKEN'),
  });
  await serveStdio(fabric, validate(phoneChoice, { state, device }), apkDir ? await folderAt(apkDir) : undefined);
}

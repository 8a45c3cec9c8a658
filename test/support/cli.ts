import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { packagePath } from '../../store/package-path.js';

export const CLI_PATH = packagePath('dist/cli/main.js');

type Env = Record<string, string | undefined>;

/** This process's environment without any fabric that it may point at, plus `env`. */
export function cliEnv(env: Env = {}): Env {
  const pointsAtFabric = /^(DATABASE_URL|PORT|TEMPORAL_.*|PHONE_FABRIC_(URL|JWT|TOKEN|SECRET))$/;
  return { ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !pointsAtFabric.test(name))), ...env };
}

/** Starts the built CLI. The caller ends it. */
export const spawnCli = (args: string[], env?: Env) =>
  spawn(process.execPath, [CLI_PATH, ...args], { env: cliEnv(env) });

/** Runs the built CLI to its end. */
export async function runCli(args: string[], { env, input }: { env?: Env; input?: string | Uint8Array } = {}) {
  const child = spawnCli(args, env);
  // A command may exit without reading its input.
  child.stdin.on('error', () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
  return { code: code as number | null, stdout, stderr };
}

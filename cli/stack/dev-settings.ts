import { randomBytes } from 'node:crypto';
import { type Environment, readSettings } from '../../core/settings.js';
import { portProblem } from './ports.js';

const DEFAULT_PORT = 8080;
const DEFAULT_DEVICES = '4';

// These say which fabric a command should call, so a new fabric does not inherit them.
const CALLER_VARIABLES = ['PHONE_FABRIC_URL', 'PHONE_FABRIC_JWT', 'PHONE_FABRIC_TOKEN'];

export interface DevChoices {
  /** The API's. 0 takes a free one. Default: 8080. */
  port?: number;
  /** Mock phones. Default: PHONE_MOCK_DEVICES, or 4. */
  devices?: number;
  /** Settings that take the place of the environment's. */
  env?: Environment;
}

export const newSecret = () => randomBytes(32).toString('hex');

/** The settings in force, checked before anything starts. DATABASE_URL and TEMPORAL_* are never among them. */
export async function chooseSettings({ port = DEFAULT_PORT, devices, env }: DevChoices) {
  const given = Object.entries({ ...process.env, ...env }).flatMap(([name, value]) =>
    /^(PHONE_|ANDROID_ADB_SERVER_PORT$)/i.test(name) && !CALLER_VARIABLES.includes(name) && value?.trim()
      ? [[name, value.trim()] as const]
      : [],
  );
  const chosen: Record<string, string> = {
    PHONE_FABRIC_ENABLED: 'true',
    PHONE_MOCK_DEVICES: DEFAULT_DEVICES,
    ...Object.fromEntries(given),
    ...(devices === undefined ? {} : { PHONE_MOCK_DEVICES: String(devices) }),
  };
  const standIns = { DATABASE_URL: 'postgres://', PHONE_FABRIC_SECRET: newSecret() };
  const { PHONE_LISTEN_ADDRESS: address } = readSettings({ ...standIns, ...chosen, PORT: String(port) });
  const problem = await portProblem(port, address);
  if (problem) {
    const cause = problem === 'EADDRINUSE' ? 'is already in use' : `cannot be opened (${problem})`;
    throw new Error(`Port ${port} on ${address} ${cause}. Choose another with --port, or a free one with --port 0.`);
  }
  return { chosen, port };
}

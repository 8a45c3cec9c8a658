import { ApiError, finishTakeover, openOwnPhone, type RequestOf, type Session } from '../../client/index.js';
import { TAKEOVER_IDLE_MS } from '../../core/deadline.js';
import { confirmAsOwner, connect, variable } from './connect.js';
import { type OutputOptions, print } from './output.js';

function printTakeover(options: OutputOptions, session: Session): void {
  const { id, device_id } = session;
  print(options, session, () => [
    `You have ${device_id}. Use it in the console, by hand, or with:`,
    '',
    ...(variable('PHONE_FABRIC_TOKEN') ? ['  unset PHONE_FABRIC_TOKEN'] : []),
    `  phone-fabric sessions look ${id}`,
    `  phone-fabric sessions act ${id} tap LABEL`,
    `  phone-fabric sessions handback ${id}`,
    '',
    `The session ends after ${TAKEOVER_IDLE_MS / 60_000} minutes with no input from the console or these commands.`,
  ]);
}

export async function takeover(id: string, options: OutputOptions) {
  const fabric = await connect({ asOwner: true });
  await confirmAsOwner('Take the phone from its agent?');
  printTakeover(options, await fabric.takeover(id));
}

export async function open(options: OutputOptions & { device?: string }) {
  const fabric = await connect({ asOwner: true });
  await confirmAsOwner('Open your phone?');
  const session = await openOwnPhone(fabric, options).catch(async (error) => {
    if (!(error instanceof ApiError && error.code === 'pool_full')) throw error;
    const inUse = (await fabric.keptDevices()).devices.find(({ session_id }) => session_id);
    if (!inUse) throw error;
    throw new Error(`${inUse.id} is in use. \`phone-fabric sessions takeover ${inUse.session_id}\` gives it to you.`);
  });
  printTakeover(options, session);
}

export async function handback(id: string, options: OutputOptions & RequestOf<'handback'>) {
  const fabric = await connect({ asOwner: true });
  await confirmAsOwner('Hand the phone back?');
  const session = await finishTakeover(fabric, id, options.message);
  print(options, session, () => [
    session.status === 'active'
      ? 'The agent has the phone again.'
      : `The session is over, and ${session.device_id} is kept for you as you left it.`,
  ]);
}

import { connect } from './connect.js';
import { counted, type OutputOptions, print } from './output.js';

export async function halt(options: OutputOptions & { pause: boolean; reason?: string }) {
  const done = await (await connect()).halt({ pause: options.pause, reason: options.reason });
  const next = done.paused ? 'New ones are refused until `phone-fabric resume`.' : 'New ones can still start.';
  print(options, done, () => [`Ended ${counted(done.sessions_ended, 'session')}. ${next}`]);
}

export async function resume(options: OutputOptions) {
  print(options, await (await connect()).resume(), () => ['New sessions can start.']);
}

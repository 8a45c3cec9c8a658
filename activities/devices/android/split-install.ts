import type { Apk, Fence } from '../phone.js';
import { connectionLost, requireLive, within } from './adb-connection.js';
import { type ConnectedPhone, forUser } from './connected-phone.js';
import { type Script, sh } from './script.js';

/** Runs a command of the package manager with `input` on its standard input, and gives what it printed. */
export async function streamTo({ adb }: ConnectedPhone, command: Script, input: Apk['open'], timeoutMs: number) {
  const running = await adb.spawn(command, input);
  return within(timeoutMs, running.output).catch((error) => {
    running.stop();
    throw connectionLost(error);
  });
}

/** Installs the parts of a split APK together or not at all, and gives what the package manager printed last. */
export async function installParts(phone: ConnectedPhone, apk: Apk, fence: Fence, timeoutMs: number) {
  const [created] = await phone.adb.ask([
    sh`cmd package install-create -r -t ${forUser(phone)} --pkg ${apk.package} -S ${apk.sizeBytes}`,
  ]);
  const session = created.text.match(/^Success: created install session \[(\d+)\]/m)?.[1];
  if (!session) return created.text;
  try {
    for (const [index, size] of apk.partSizes?.entries() ?? []) {
      requireLive(fence);
      const write = sh`cmd package install-write -S ${size} ${session} ${`${index}.apk`} -`;
      const printed = await streamTo(phone, write, () => apk.open(index), timeoutMs);
      if (!/^Success/m.test(printed)) return printed;
    }
    // Staging changes nothing, and may have taken past the step's deadline.
    requireLive(fence);
    return await streamTo(phone, sh`cmd package install-commit ${session}`, async function* () {}, timeoutMs);
  } finally {
    // This frees what was staged. After a commit there is nothing left to abandon.
    await phone.adb.ask([sh`cmd package install-abandon ${session}`]).catch(() => {});
  }
}

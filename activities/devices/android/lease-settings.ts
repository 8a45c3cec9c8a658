import { deviceError } from './adb-connection.js';
import type { ConnectedPhone } from './connected-phone.js';
import { sh } from './script.js';
import { getSetting, putSetting } from './settings-provider.js';

const FOR_A_LEASE: Record<string, string> = {
  // A screen that goes off while the agent thinks locks a phone that has a PIN. The first holds only while it charges.
  'global/stay_on_while_plugged_in': '15',
  'system/screen_off_timeout': String(2 ** 31 - 1),
  // Gboard can take an injected tap on a field for a stylus, and then covers the app with a tutorial.
  'secure/stylus_handwriting_enabled': '0',
};

/** A phone that refuses these can still be used, so a refusal is no error. */
export async function applyLeaseSettings({ adb, state }: ConnectedPhone): Promise<void> {
  const keys = Object.keys(FOR_A_LEASE);
  const answers = await adb.ask(keys.map(getSetting));
  const own = keys.flatMap((key, index) => (answers[index]?.status === 0 ? [[key, answers[index].text.trim()]] : []));
  const ownSettings: Record<string, string> = Object.fromEntries(own);
  await state.update({ ownSettings });
  await adb.ask(Object.keys(ownSettings).map((key) => putSetting(key, FOR_A_LEASE[key] as string)));
}

/** A setting that someone has changed since stays as they set it. */
export async function undoLeaseSettings({ adb, state }: ConnectedPhone): Promise<void> {
  const { ownSettings } = await state.read();
  if (!ownSettings) return;
  const changed = Object.entries(ownSettings).filter(([key, own]) => own !== FOR_A_LEASE[key]);
  const results = await adb.ask(
    changed.map(([key, own]) => {
      const isUndone = sh`[[ $(${getSetting(key)}) != ${FOR_A_LEASE[key] ?? ''} ]]`;
      return sh`${isUndone} || { ${putSetting(key, own)}; ${isUndone}; }`;
    }),
  );
  const stuck = changed.filter((_, index) => results[index]?.status !== 0).map(([key]) => key);
  if (stuck.length > 0) throw deviceError(`These settings could not be put back: ${stuck.join(', ')}.`);
  await state.update({ ownSettings: undefined });
}

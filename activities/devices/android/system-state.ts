import { deviceError } from './adb-connection.js';
import { type ConnectedPhone, forUser } from './connected-phone.js';
import type { SystemSnapshot } from './driver-state.js';
import { complaintIn, packagesIn } from './packages.js';
import { type Script, sh } from './script.js';
import { putSetting, UNSET } from './settings-provider.js';

/** What a lease can change through Settings, and how a cleaning puts it back. */

const TIMEOUT_MS = 120_000;
const NAMESPACES = ['global', 'secure', 'system'];
// From here `cmd wifi` lists and forgets networks.
const WIFI_COMMANDS_API = 30;
// Android's own counters and identity, and the debugging switches that the fabric depends on.
const NEVER_RESTORED = /\/(android_id$|adb_|development_settings_enabled$)|_count$|timestamp/i;
// Android rewrites many settings by itself, so only these must be seen to be back. They watch or redirect the next owner.
const MUST_BE_RESTORED = new Set([
  ...[
    'http_proxy',
    'global_http_proxy_host',
    'private_dns_mode',
    'private_dns_specifier',
    'device_name',
    'debug_app',
  ].map((name) => `global/${name}`),
  ...[
    'always_on_vpn_app',
    'assistant',
    'autofill_service',
    'credential_service',
    'default_input_method',
    'enabled_accessibility_services',
    'enabled_notification_listeners',
    'location_mode',
  ].map((name) => `secure/${name}`),
]);

const onOrOff = (value: string) => (value === '0' ? 'disable' : 'enable');
const NIGHT_MODES: Record<string, string> = { 0: 'auto', 2: 'yes' };
/** These settings only mirror a service, which has to be told itself. */
const SWITCHES: Record<string, (value: string) => Script> = {
  'global/airplane_mode_on': (value) => sh`cmd connectivity airplane-mode ${value === '1' ? 'enable' : 'disable'}`,
  'global/wifi_on': (value) => sh`svc wifi ${onOrOff(value)}`,
  'global/bluetooth_on': (value) => sh`svc bluetooth ${onOrOff(value)}`,
  'global/mobile_data': (value) => sh`svc data ${onOrOff(value)}`,
  'secure/ui_night_mode': (value) => sh`cmd uimode night ${NIGHT_MODES[value] ?? 'no'}`,
};

/** The system UI holds the quick settings. */
export const canChangeSystem = (allowedApps: readonly string[] | 'any') =>
  allowedApps === 'any' || allowedApps.some((app) => /settings|systemui/i.test(app));

/** A value may run over several lines. */
function settingsIn(namespace: string, printed: string): [string, string][] {
  return printed
    .replace(/\n$/, '')
    .split(/\n(?=[^\s=]+=)/)
    .flatMap((entry): [string, string][] => {
      const [, name, value = UNSET] = entry.match(/^([^\s=]+)=(.*)$/s) ?? [];
      return value === UNSET ? [] : [[`${namespace}/${name}`, value]];
    });
}

/** Saved networks, by their ids. A network that takes two kinds of security is listed twice. */
function networksIn(printed: string): Map<string, string> {
  const rows = printed.matchAll(/^(\d+) +(.*?) +\S+ *$|^(?:\* |- DSBLE )?ID: (\d+) SSID: (.*?) PROVIDER-NAME/gm);
  return new Map([...rows].map(([, id, name, oldId = '', oldName = '']) => [id ?? oldId, name ?? oldName]));
}

export async function readSystem(phone: ConnectedPhone) {
  const [language, users, disabled, wifi, ...lists] = await phone.adb.ask([
    sh`getprop persist.sys.locale`,
    sh`pm list users`,
    sh`pm list packages -d ${forUser(phone)}`,
    phone.apiLevel >= WIFI_COMMANDS_API ? sh`cmd wifi list-networks` : sh`dumpsys wifi | grep -F ' SSID: '; :`,
    ...NAMESPACES.map((namespace) => sh`settings list ${namespace}`),
  ]);
  const hasWifi = !wifi.text.includes("Can't find service");
  const failed = [users, disabled, ...lists, ...(hasWifi ? [wifi] : [])].find(({ status }) => status !== 0);
  if (failed) throw deviceError(`The phone's settings could not be listed (${complaintIn(failed.text)}).`);
  const networkIds = networksIn(wifi.text);
  const snapshot: SystemSnapshot = {
    settings: Object.fromEntries(NAMESPACES.flatMap((name, index) => settingsIn(name, lists[index]?.text ?? ''))),
    language: language.text.trim(),
    users: users.text.match(/(?<=^\s*UserInfo\{)\d+/gm) ?? [],
    networks: [...networkIds.values()],
    disabledApps: packagesIn(disabled.text),
  };
  return { ...snapshot, networkIds };
}

/** A phone that is kept for one owner has several leases before a cleaning, and the first one's record stands. */
export async function rememberSystem(phone: ConnectedPhone): Promise<void> {
  if ((await phone.state.read()).systemBefore) return;
  const { networkIds: _, ...systemBefore } = await readSystem(phone);
  await phone.state.update({ systemBefore });
}

const without = (items: string[], others: string[]) => items.filter((item) => !others.includes(item));

function changedSettings(before: SystemSnapshot, now: SystemSnapshot): string[] {
  const keys = Object.keys({ ...before.settings, ...now.settings });
  return keys.filter((key) => before.settings[key] !== now.settings[key] && !NEVER_RESTORED.test(key));
}

/** Puts back what it can, and says what is still not as it was. */
export async function restoreSystem(phone: ConnectedPhone): Promise<string[]> {
  const before = (await phone.state.read()).systemBefore;
  if (!before) return [];
  let now = await readSystem(phone);
  const newNetworks = [...now.networkIds].filter(([, name]) => !before.networks.includes(name));
  const repairs = [
    ...without(now.users, before.users).map((id) => sh`pm remove-user ${id}`),
    ...without(now.disabledApps, before.disabledApps).map((app) => sh`pm enable ${forUser(phone)} ${app}`),
    ...newNetworks.map(([id]) => sh`cmd wifi forget-network ${id}`),
    ...changedSettings(before, now).map((key) => {
      const value = before.settings[key] ?? UNSET;
      return SWITCHES[key]?.(value) ?? putSetting(key, value);
    }),
  ];
  if (repairs.length > 0) {
    // Android removes a user or a network in the background.
    await phone.adb.askSlow([...repairs, sh`sleep 2`], TIMEOUT_MS, 'Restoring the settings');
    now = await readSystem(phone);
  }
  const faults = [
    ...without(now.users, before.users).map((id) => `user ${id} must be removed in Settings`),
    ...without(before.users, now.users).map((id) => `user ${id} was removed`),
    ...without(now.disabledApps, before.disabledApps).map((app) => `${app} is still disabled`),
    ...(without(now.networks, before.networks).length > 0 ? ['a new Wi-Fi network must be forgotten in Settings'] : []),
    ...without(before.networks, now.networks).map((name) => `the Wi-Fi network ${name} must be added again`),
    ...(now.language === before.language
      ? []
      : [`the language must be set back to ${before.language || 'the default'}`]),
    ...changedSettings(before, now)
      .filter((key) => MUST_BE_RESTORED.has(key))
      .map((key) => `the setting ${key} could not be put back`),
  ];
  if (faults.length === 0) await phone.state.update({ systemBefore: undefined });
  return faults;
}

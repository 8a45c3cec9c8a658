import { type App, MAIN_PAGE, type Row, text } from '../app.js';

const NETWORK = 'Network & internet';
const SOUND = 'Sound & vibration';
const NETWORK_ROWS = ['Internet', 'Wi-Fi', 'Mobile data', 'Hotspot', 'VPN'];
const MAIN_ROWS = [
  NETWORK,
  'Airplane mode',
  'Bluetooth',
  'Dark theme',
  'Connected devices',
  'Apps',
  'Notifications',
  'Battery',
  'Storage',
  SOUND,
  'Display',
  'Wallpaper',
  'Accessibility',
  'Security',
  'Privacy',
  'Location',
  'Safety & emergency',
  'Accounts',
  'Digital wellbeing',
  'Languages',
  'Gestures',
  'Date & time',
  'Backup',
  'Multiple users',
  'Developer options',
  'System update',
  'Tips & support',
  'About phone',
];

export const settings: App<{ switches: Record<string, boolean>; volumePercent?: number }> = {
  package: 'com.example.settings',
  name: 'Settings',
  colour: '#4f5b66',
  system: true,
  factoryData: {
    switches: {
      'Airplane mode': false,
      Bluetooth: true,
      'Dark theme': false,
      Location: true,
      'Developer options': false,
      'Wi-Fi': true,
      'Mobile data': true,
      Hotspot: false,
    },
  },
  page(name, { data, values, open }) {
    const row = (title: string): Row => {
      const checked = data.switches[title];
      if (checked === undefined) return { title, onTap: () => open('SubSettings', { title }) };
      const toggle = () => {
        data.switches[title] = !checked;
      };
      return { title, checked, onTap: toggle };
    };
    const { title = 'Settings' } = values;
    if (title === SOUND) {
      const onChange = (value: number) => {
        data.volumePercent = Math.round(value * 100);
      };
      const level = text('level', `Level: ${data.volumePercent ?? 50}%`);
      return { title, widgets: [text('caption', 'Media volume'), { kind: 'slider', id: 'volume', onChange }, level] };
    }
    if (name !== MAIN_PAGE && title !== NETWORK) return { title, widgets: [text('empty', 'Nothing to change here')] };
    const rows = (name === MAIN_PAGE ? MAIN_ROWS : NETWORK_ROWS).map(row);
    return { title, widgets: [{ kind: 'list', id: 'recycler_view', rows }] };
  },
  route({ action }) {
    if (action === 'android.settings.WIRELESS_SETTINGS') return { page: 'SubSettings', values: { title: NETWORK } };
    return action === 'android.settings.SETTINGS' ? { page: MAIN_PAGE } : undefined;
  },
};

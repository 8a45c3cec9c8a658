import type { MockState } from '../../activities/devices/mock/machine.js';

/**
 * Three tasks, as steps that mean the same for any tool. The wording of a task gives the model each package and label,
 * as a test script or a careful request does. `on` names the layout that a step acts on.
 */
export type Step =
  | { do: 'launch'; app: string }
  | { do: 'tap' | 'long_press' | 'scroll_to'; on: string; label: string }
  | { do: 'type'; on: string; label: string; text: string }
  | { do: 'back' }
  /** The model must read this on the screen before it can go on, or to give its answer. */
  | { do: 'read'; expect: string };

export interface Task {
  name: string;
  steps: Step[];
  /** Whether the phone ended up as the task asked. */
  isDone(phone: MockState): boolean;
}

const [NOTES, SETTINGS, MESSAGES, BANK] = ['notes', 'settings', 'messages', 'bank'].map(
  (name) => `com.example.${name}`,
) as [string, string, string, string];

export const APPS = [NOTES, SETTINGS, MESSAGES, BANK];

const tap = (on: string, label: string): Step => ({ do: 'tap', on, label });
const type = (on: string, label: string, text: string): Step => ({ do: 'type', on, label, text });
const dataOf = (phone: MockState, app: string) => JSON.stringify(phone.apps.find((it) => it.package === app)?.data);

const note = (title: string, body: string) => [
  tap('notes', 'New note'),
  type('editor', 'Title', title),
  type('editor', 'Body', body),
  tap('editor', 'Save'),
];

const transfer = (recipient: string, amount: string) => [
  tap('account', 'Transfer'),
  type('transfer', 'Recipient', recipient),
  type('transfer', 'Amount', amount),
  tap('transfer', 'Send'),
];

export const TASKS: Task[] = [
  {
    name: 'Write three notes and delete one',
    steps: [
      { do: 'launch', app: NOTES },
      ...note('Groceries', 'Eggs and rice'),
      ...note('Dentist', 'Tuesday at nine'),
      ...note('Ideas', 'Paint the hall'),
      { do: 'long_press', on: 'three notes', label: 'Dentist' },
      tap('confirmation', 'Delete'),
      { do: 'read', expect: 'Groceries' },
    ],
    isDone: (phone) => /^(?!.*Dentist).*Paint the hall.*Eggs and rice/.test(dataOf(phone, NOTES)),
  },
  {
    name: 'Change four settings',
    steps: [
      { do: 'launch', app: SETTINGS },
      tap('top', 'Dark theme'),
      tap('top', 'Network & internet'),
      tap('network', 'Hotspot'),
      { do: 'back' },
      { do: 'scroll_to', on: 'top', label: 'Location' },
      tap('at Location', 'Location'),
      { do: 'scroll_to', on: 'at Location', label: 'Developer options' },
      tap('at Developer options', 'Developer options'),
      tap('at Developer options', 'Multiple users'),
      { do: 'read', expect: 'Nothing to change here' },
    ],
    isDone: (phone) =>
      /theme":true,"Location":false,"Developer options":true.*"Hotspot":true/.test(dataOf(phone, SETTINGS)),
  },
  {
    name: 'Sign in with a code and pay twice',
    steps: [
      { do: 'launch', app: MESSAGES },
      { do: 'read', expect: '493817' },
      { do: 'launch', app: BANK },
      type('sign-in', 'Username', 'demo'),
      type('sign-in', 'Password', '493817'),
      tap('sign-in', 'Sign in'),
      ...transfer('Landlord', '800'),
      ...transfer('Water', '35.50'),
      { do: 'read', expect: '$414.50' },
    ],
    isDone: (phone) => dataOf(phone, BANK).includes('"balanceCents":41450'),
  },
];

import type { Intent } from '../phone.js';

/** What an app of the mock phone is made of. */

export const MAIN_PAGE = 'MainActivity';
export const VIEW = 'android.intent.action.VIEW';
export const SEND = 'android.intent.action.SEND';
export const EXTRA_TEXT = 'android.intent.extra.TEXT';

export const MAX_FIELD_CHARS = 20_000;
const MAX_LIST_ITEMS = 200;

/** The contents of a page's fields, by id, and whatever else it forgets when it closes. */
export type Values = Record<string, string>;

export type Permission = 'not asked' | 'asking' | 'allowed' | 'denied';

export interface Handlers {
  onTap?(): void;
  onLongPress?(): void;
}

export interface Field {
  kind: 'field';
  id: string;
  name: string;
  password?: boolean;
  multiline?: boolean;
  onEnter?(): void;
}

export interface Row extends Handlers {
  title: string;
  summary?: string;
  /** Gives the row a switch. */
  checked?: boolean;
}

export interface List {
  kind: 'list';
  id: string;
  rows: Row[];
  /** The titles were typed by someone, so they stay out of the journal. */
  typed?: boolean;
}

export type Widget =
  | { kind: 'text'; id: string; text: string }
  | ({ kind: 'button' | 'link'; id: string; text: string } & Handlers)
  /** A button that shows a picture, and has no label. */
  | { kind: 'icon'; id: string; onTap(): void }
  /** A handle that acts when it is dragged from one end of its track to the other. */
  | { kind: 'slide'; id: string; text: string; onSlide(): void }
  /** Its value runs from 0 to 1. */
  | { kind: 'slider'; id: string; onChange(value: number): void }
  | Field
  /** Takes the rest of the page, so it comes last. */
  | List;

export interface Page {
  title: string;
  widgets: Widget[];
  /** Sits at the bottom of the screen, where the keyboard covers it. */
  footer?: Widget;
}

/** An app's view of the phone. Only handlers may change `data` and `values`, or call the methods. */
export interface Context<Data> {
  data: Data;
  values: Values;
  nowMs: number;
  permission: Permission;
  open(page: string, values?: Values): void;
  close(): void;
  /** Empties the page's fields and puts the keyboard away. The page then has only these values. */
  resetForm(values?: Values): void;
  send(intent: Intent): void;
  askPermission(): void;
  log(message: string): void;
  crash(cause: string): void;
}

export interface App<Data = unknown> {
  package: string;
  name: string;
  colour: string;
  /** Plain JSON. */
  factoryData: Data;
  /** Cannot be uninstalled. */
  system?: boolean;
  asksAtFirstLaunch?: boolean;
  page(name: string, context: Context<Data>): Page;
  /** The page that handles this intent, if any does. */
  route?(intent: Intent): { page: string; values?: Values } | undefined;
}

export const text = (id: string, text: string): Widget => ({ kind: 'text', id, text });

export const button = (id: string, text: string, onTap: () => void): Widget => ({ kind: 'button', id, text, onTap });

export const field = (id: string, name: string, options: Partial<Field> = {}): Widget => ({
  kind: 'field',
  id,
  name,
  ...options,
});

/** Shows `values.problem`, if a handler has set it. */
export const problem = (values: Values): Widget[] => (values.problem ? [text('problem', values.problem)] : []);

/** Puts an item first and drops the oldest past the cap, so that a phone's state stays bounded. */
export function prepend<Item>(items: Item[], item: Item): void {
  items.unshift(item);
  items.splice(MAX_LIST_ITEMS);
}

/** The address that an intent asks to view. */
export function viewedUrl({ action, data }: Intent): URL | undefined {
  return action === VIEW && data !== undefined && URL.canParse(data) ? new URL(data) : undefined;
}

/** The host of the http or https address that an intent asks to view. */
export function viewedHost(intent: Intent): string | undefined {
  const url = viewedUrl(intent);
  return url && ['http:', 'https:'].includes(url.protocol) ? url.hostname : undefined;
}

import { clean } from './screen/labels.js';
import type { Layout, Rect, UiNode } from './screen/model.js';

/**
 * Keeps stored secrets, and what an owner typed, off an agent's screen. They are hidden by field and not by value,
 * because a changed value would show again, and hiding by value would tell an agent when it had guessed right.
 */

const MASK = '[secret]';
/** A secret this long cannot be guessed, so it is also hidden wherever it shows whole. */
const SHORTEST_UNGUESSABLE = 12;
const MAX_FIELDS = 200;

export interface HiddenField {
  app: string;
  /** The field's resource id or, if it has none, its name. */
  id?: string;
  name: string;
  /** Set on an ordinary field that the owner filled. It shows again once its app has emptied it. */
  untilEmpty?: true;
}

/** This stays with a phone until the phone is wiped. */
export interface Hidden {
  fields: HiddenField[];
  values: string[];
  /** A stored secret has been typed on this phone. */
  hasSecret?: true;
  /** Apps that have emptied a field that the owner filled. They may still log what it held. */
  emptiedIn?: string[];
}

export const NOTHING_HIDDEN: Hidden = { fields: [], values: [] };

const nodesOf = (node: UiNode): UiNode[] => [node, ...node.children.flatMap(nodesOf)];
export const fieldsIn = (root: UiNode | null) =>
  root ? nodesOf(root).filter((node) => node.editable || node.password) : [];
export const fieldsOf = ({ windows }: Layout) => windows.flatMap(({ root }) => fieldsIn(root));
export const isFilled = (field: UiNode) => Boolean(field.filled || (field.text && field.text !== field.hint));

/** A hidden field reads as a password field. This is false for one whose text the phone is really showing. */
export const isPasswordField = (field: UiNode) => Boolean(field.password) && !('revealed' in field);

function identify(field: UiNode): HiddenField {
  const contents = field.text;
  const names = [field.hint, field.contentDesc, ...field.children.flatMap(nodesOf).map((node) => node.text)];
  const name = clean(names.find((it) => it && !(contents && contents !== field.hint && it.includes(contents))));
  return { app: field.package, ...(field.resourceId && { id: field.resourceId }), name };
}

/** A field with neither an id nor a name could be any other such field of its app, so all of those are hidden. */
function entryFor({ fields }: Hidden, field: UiNode): HiddenField | undefined {
  const { app, id, name } = identify(field);
  return fields.find(
    (it) => it.app === app && it.id === id && (id !== undefined || !name || !it.name || it.name === name),
  );
}

export const isHidden = (hidden: Hidden, field: UiNode) => entryFor(hidden, field) !== undefined;
export const hidesIn = ({ fields }: Hidden, app: string | null) => fields.some((it) => it.app === app);

export const hasHeldHiddenText = (hidden: Hidden, app: string) =>
  hidesIn(hidden, app) || Boolean(hidden.emptiedIn?.includes(app));

/** Returns the same object when the field and the value are hidden already. */
export function hide(hidden: Hidden, field: UiNode, { value = '', untilEmpty = false } = {}): Hidden {
  const entry = { ...identify(field), ...(untilEmpty && { untilEmpty }) };
  const same = hidden.fields.find(
    (it) => it.app === entry.app && it.id === entry.id && (it.id || it.name === entry.name),
  );
  const isNewField = !same || (same.untilEmpty && !untilEmpty);
  const isNewValue = value.length >= SHORTEST_UNGUESSABLE && !hidden.values.includes(value);
  if (!isNewField && !isNewValue) return hidden;
  // Past the bound, one entry without an id or a name stands for all such fields of the app.
  const bounded = hidden.fields.length >= MAX_FIELDS && !entry.id ? { app: entry.app, name: '' } : entry;
  const others = hidden.fields.filter((it) => it !== same && JSON.stringify(it) !== JSON.stringify(bounded));
  return {
    ...hidden,
    fields: isNewField ? [...others, bounded] : hidden.fields,
    values: isNewValue ? [...hidden.values, value] : hidden.values,
  };
}

/** Follows the hidden text through a screen: into a field whose name has changed, or one that it was copied to. */
export function updateHidden(hidden: Hidden, layout: Layout): Hidden {
  if (hidden.fields.length + hidden.values.length === 0) return hidden;
  let next = hidden;
  const fields = fieldsOf(layout);
  for (const field of fields) {
    const holdsSecret = next.values.some((value) => field.text?.includes(value));
    if (holdsSecret || (field.password && field.filled && hidesIn(next, field.package))) next = hide(next, field);
  }
  const kept = next.fields.filter((entry) => !(entry.untilEmpty && wasEmptied(entry, fields)));
  if (kept.length === next.fields.length) return next;
  const emptiedIn = next.fields.filter((entry) => !kept.includes(entry)).map((entry) => entry.app);
  return { ...next, fields: kept, emptiedIn: [...new Set([...(next.emptiedIn ?? []), ...emptiedIn])] };
}

/** Apps give one id to several fields, such as the boxes of a code, so an empty namesake proves nothing by itself. */
function wasEmptied({ app, id, name }: HiddenField, fields: UiNode[]): boolean {
  const sharingId = fields.filter((it) => id !== undefined && it.package === app && it.resourceId === id);
  return !sharingId.some(isFilled) && sharingId.some((it) => !name || identify(it).name === name);
}

export const maskSecrets = ({ values }: Hidden, text: string) =>
  values.reduce((masked, value) => masked.replaceAll(value, MASK), text);

/** The layout without hidden text, and the parts of a picture that would show it. `shows` exempts a field. */
export function maskHidden(
  hidden: Hidden,
  layout: Layout,
  shows?: (field: UiNode) => boolean,
): { layout: Layout; blanked: Rect[] } {
  const blanked: Rect[] = [];
  if (hidden.fields.length + hidden.values.length === 0) return { layout, blanked };

  const mask = (node: UiNode): UiNode => {
    if ((node.editable || node.password) && isFilled(node) && isHidden(hidden, node) && !shows?.(node)) {
      blanked.push(node.bounds);
      // A field's description and its error message may both quote its text.
      const { text: _, contentDesc: __, error: ___, ...rest } = node;
      const { name } = identify(node);
      return {
        ...rest,
        hint: name,
        password: true,
        filled: true,
        children: [],
        ...(!node.password && { revealed: true }),
      };
    }
    const masked = { ...node, children: node.children.map(mask) };
    for (const key of ['text', 'contentDesc', 'hint', 'error'] as const) {
      const said = node[key];
      if (!said || maskSecrets(hidden, said) === said) continue;
      masked[key] = maskSecrets(hidden, said);
      blanked.push(node.bounds);
    }
    return masked;
  };
  const windows = layout.windows.map((window) => {
    // A window that cannot be read may be showing one of its app's hidden fields.
    if (!window.root && window.kind === 'app' && hidesIn(hidden, window.package)) blanked.push(window.bounds);
    return { ...window, root: window.root && mask(window.root) };
  });
  return { layout: { ...layout, windows }, blanked };
}

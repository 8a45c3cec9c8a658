import type { Rect, UiNode } from '../../../core/screen/model.js';
import type { PhoneState } from './state.js';

export const boundsText = ({ left, top, right, bottom }: Rect) => `[${left},${top}][${right},${bottom}]`;

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };
const escaped = (value: unknown) =>
  String(value).replace(/[&<>"\n\r\t]/g, (char) => ENTITIES[char] ?? `&#${char.charCodeAt(0)};`);

function element(node: UiNode, forAppium: boolean): string {
  const showsHint = Boolean(node.editable && !node.text && !node.filled && node.hint);
  const attributes = {
    text: node.filled ? '••••••' : showsHint ? node.hint : (node.text ?? ''),
    'resource-id': node.resourceId ?? '',
    class: node.className,
    package: node.package,
    'content-desc': node.contentDesc ?? '',
    checkable: Boolean(node.checkable),
    checked: Boolean(node.checked),
    clickable: Boolean(node.clickable),
    enabled: !node.disabled,
    focused: Boolean(node.focused),
    scrollable: Boolean(node.scrollable),
    'long-clickable': Boolean(node.longClickable),
    password: Boolean(node.password),
    selected: Boolean(node.selected),
    bounds: boundsText(node.bounds),
    hint: node.hint ?? '',
    'drawing-order': node.drawingOrder ?? 0,
    ...(forAppium && { displayed: true, 'showing-hint': showsHint }),
  };
  const tag = forAppium ? node.className.replace(/[^\w.]/g, '.') || 'android.view.View' : 'node';
  const written = Object.entries(attributes).map(([name, value]) => `${name}="${escaped(value)}"`);
  return `<${tag} ${written.join(' ')}>${node.children.map((child) => element(child, forAppium)).join('')}</${tag}>`;
}

/** The snapshot helper leaves out most attributes that are false or empty, and never says what takes a long press. */
function helperElement(node: UiNode, index: number, window: object = {}): string {
  const showsHint = Boolean(node.editable && !node.text && !node.filled && node.hint);
  const attributes = {
    index,
    ...window,
    text: node.filled ? '••••••' : showsHint ? node.hint : node.text,
    'hint-showing': showsHint,
    hint: node.hint,
    editable: Boolean(node.editable),
    'resource-id': node.resourceId,
    class: node.className,
    package: node.package,
    'content-desc': node.contentDesc,
    'visible-to-user': true,
    'drawing-order': node.drawingOrder ?? 0,
    clickable: node.clickable || undefined,
    enabled: !node.disabled,
    focused: node.focused || undefined,
    selected: Boolean(node.selected),
    checked: node.checkable ? Boolean(node.checked) : undefined,
    scrollable: node.scrollable || undefined,
    password: Boolean(node.password),
    bounds: boundsText(node.bounds),
  };
  const written = Object.entries(attributes).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}="${escaped(value)}"`,
  );
  const children = node.children.map((child, position) => helperElement(child, position)).join('');
  return `<node ${written.join(' ')}${children ? `>${children}</node>` : ' />'}`;
}

const PROLOGUE = "<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>";

/** `uiautomator dump` has the active window only. */
export function dumpXml(phone: PhoneState): string | undefined {
  const root = phone.focusedWindow?.root;
  return (
    phone.quirks.rawXml ?? (root ? `${PROLOGUE}<hierarchy rotation="0">${element(root, false)}</hierarchy>` : undefined)
  );
}

/** The helper lists every window of the main display, from the top. */
export function snapshotXml(phone: PhoneState, barsOnly: boolean): string {
  const windows = phone.windows.filter((it) => it.root && !it.display && (!barsOnly || it.type === 'STATUS_BAR'));
  const roots = windows.reverse().map(({ root, type, bounds, takesFocus = false }, index) =>
    helperElement(root as UiNode, index, {
      'window-index': index,
      'window-type': type === 'INPUT_METHOD' ? 2 : type.includes('APPLICATION') ? 1 : 3,
      'window-layer': windows.length - index,
      'window-active': takesFocus,
      'window-focused': takesFocus,
      'window-bounds': boundsText(bounds),
    }),
  );
  return phone.quirks.rawXml ?? `${PROLOGUE}<hierarchy rotation="0">${roots.join('')}</hierarchy>`;
}

/** Appium lists windows from the top, and adds any app's toast in the name of Settings. */
export function sourceXml(phone: PhoneState, settings: Record<string, unknown>): string {
  const windows = settings.enableMultiWindows ? phone.windows.reverse() : [phone.focusedWindow];
  const roots = windows.flatMap((window) => (window?.root && !window.display ? element(window.root, true) : []));
  if (phone.toast && settings.enableNotificationListener !== false) {
    const attributes = `package="com.android.settings" class="android.widget.Toast" text="${escaped(phone.toast)}"`;
    roots.push(`<android.widget.Toast ${attributes} displayed="true" />`);
  }
  const { width, height } = phone.size;
  return (
    phone.quirks.rawXml ?? `${PROLOGUE}<hierarchy width="${width}" height="${height}">${roots.join('')}</hierarchy>`
  );
}

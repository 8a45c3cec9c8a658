import type { Rect, UiNode } from '../../../core/screen/model.js';
import type { PhoneState } from './state.js';

export const boundsText = ({ left, top, right, bottom }: Rect) => `[${left},${top}][${right},${bottom}]`;

const escaped = (value: unknown) => String(value).replace(/[&<>"\n\r\t]/g, (char) => `&#${char.charCodeAt(0)};`);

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

const PROLOGUE = "<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>";

/** `uiautomator dump` has the active window only. */
export function dumpXml(phone: PhoneState): string | undefined {
  const root = phone.focusedWindow?.root;
  return (
    phone.quirks.rawXml ?? (root ? `${PROLOGUE}<hierarchy rotation="0">${element(root, false)}</hierarchy>` : undefined)
  );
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

import { heightOf, widthOf } from '../../../core/screen/geometry.js';
import type { Rect, Screen, ScreenWindow, UiNode } from '../../../core/screen/model.js';
import { appFor } from './apps/index.js';
import { DISPLAY } from './views.js';

/** Draws any screen, the mock's own or a captured one, from its nodes alone. */

const INK = '#1c1b1f';
const FAINT = '#6b6f76';
const RULE = '#d9dce1';
const WHITE = '#ffffff';
const BACKGROUNDS = { app: '#fbfbfe', launcher: '#27405e', keyboard: '#e1e4ea', system_bar: '#15171a' };
const SCRIM = '#5c5f66';
const FONT_PX = 44;
// Roughly the average in DejaVu Sans, a wide font.
const EM_PER_CHAR = 0.56;
const LINE_SPACING = 1.25;
// Text shrinks this far to fit its node, and is then cut short.
const SMALLEST_FONT_SHARE = 0.6;

interface Style {
  accent: string;
  ink: string;
  fontPx: number;
}

const sizeOf = (rect: Rect) => ({ width: widthOf(rect), height: heightOf(rect) });

const inset = ({ left, top, right, bottom }: Rect, x: number, y: number): Rect => ({
  left: left + x,
  top: top + y,
  right: right - x,
  bottom: bottom - y,
});

function rectangle(bounds: Rect, radius: number, fill: string, stroke = 'none'): string {
  const { width, height } = sizeOf(bounds);
  if (width <= 0 || height <= 0) return '';
  const paint = `fill="${fill}" stroke="${stroke}" stroke-width="3"`;
  return `<rect x="${bounds.left}" y="${bounds.top}" width="${width}" height="${height}" rx="${radius}" ${paint}/>`;
}

// XML cannot hold control characters or non-characters, and few servers have a font for emoji.
function escaped(text: string): string {
  return text
    .replace(/[\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}]/gu, ' ')
    .replace(/\p{Emoji_Presentation}|\p{Emoji}\ufe0f/gu, '□')
    .replace(/[<>&]/g, (char) => `&#${char.charCodeAt(0)};`);
}

function wrapped(text: string, columns: number, maxLines: number): string[] {
  const line = new RegExp(`.{1,${columns}}(?=\\s|$)|.{1,${columns}}`, 'gu');
  const lines = text.slice(0, 2 * (columns + 1) * (maxLines + 1)).match(line) ?? [];
  const shown = lines.slice(0, maxLines).map((it) => it.trim());
  return lines.length > maxLines ? shown.with(-1, `${shown.at(-1)}…`) : shown;
}

function label(text: string, bounds: Rect, { ink, fontPx }: Style, align: 'left' | 'centre' | 'top' = 'left'): string {
  const { width, height } = sizeOf(bounds);
  const rows = Math.max(1, Math.floor(height / (fontPx * LINE_SPACING)));
  const fitsPx = (width * rows) / (text.length * EM_PER_CHAR);
  const size = Math.floor(Math.min(fontPx, height / LINE_SPACING, Math.max(fitsPx, fontPx * SMALLEST_FONT_SHARE)));
  if (!text || width <= 0 || size < 4) return '';
  const step = size * LINE_SPACING;
  const lines = wrapped(text, Math.ceil(width / (size * EM_PER_CHAR)), Math.max(1, Math.floor(height / step)));
  const firstBaseline = bounds.top + (align === 'top' ? 0 : (height - lines.length * step) / 2) + size;
  const x = align === 'centre' ? `x="${bounds.left + width / 2}" text-anchor="middle"` : `x="${bounds.left}"`;
  const draw = (line: string, index: number) =>
    `<text ${x} y="${firstBaseline + index * step}" font-size="${size}" fill="${ink}">${escaped(line)}</text>`;
  return lines.map(draw).join('');
}

function icon(name: string, opens: string, bounds: Rect, style: Style): string {
  const disc = inset({ ...bounds, bottom: bounds.bottom - 60 }, 60, 30);
  const caption = { ...bounds, top: bounds.bottom - 76, bottom: bounds.bottom - 26 };
  return (
    rectangle(disc, 44, appFor(opens).colour) +
    label(name.charAt(0), disc, { ...style, fontPx: 80 }, 'centre') +
    label(name, caption, { ...style, fontPx: 36 }, 'centre')
  );
}

function input(node: UiNode, style: Style): string {
  const contents = node.password ? node.filled && '••••••••' : node.text;
  const { height } = sizeOf(node.bounds);
  const tall = height > 5 * style.fontPx;
  const inside = inset(node.bounds, style.fontPx * 0.7, tall ? style.fontPx * 0.7 : 0);
  return (
    rectangle(node.bounds, 16, WHITE, node.focused ? style.accent : RULE) +
    label(contents || (node.hint ?? ''), inside, { ...style, ink: contents ? INK : FAINT }, tall ? 'top' : 'left')
  );
}

function toggle({ bounds, checked }: UiNode, { accent, fontPx }: Style): string {
  const { width, height } = sizeOf(bounds);
  const trackHeight = Math.min(height, width / 1.7, fontPx * 1.8);
  const track = { ...inset(bounds, 0, (height - trackHeight) / 2), left: bounds.right - trackHeight * 1.7 };
  const left = checked ? track.right - trackHeight : track.left;
  const thumb = inset({ ...track, left, right: left + trackHeight }, trackHeight / 8, trackHeight / 8);
  return rectangle(track, trackHeight / 2, checked ? accent : RULE) + rectangle(thumb, trackHeight, WHITE);
}

function shapeOf(node: UiNode, style: Style): string {
  const { bounds, className, text = '', contentDesc = '' } = node;
  if (node.opens) return icon(text, node.opens, bounds, style);
  if (node.editable || node.password) return input(node, style);
  if (node.checkable) return toggle(node, style) + label(text, bounds, style);
  if (className.endsWith('$Key')) {
    return rectangle(inset(bounds, 7, 14), 14, WHITE) + label(contentDesc, bounds, style, 'centre');
  }
  if (className.endsWith('Button') && text) {
    const fill = node.disabled ? FAINT : style.accent;
    const radius = Math.min(70, sizeOf(bounds).height / 2);
    return rectangle(bounds, radius, fill) + label(text, bounds, { ...style, ink: WHITE }, 'centre');
  }
  if (text) return label(text, bounds, node.clickable ? { ...style, ink: style.accent } : style);
  const outline = node.clickable ? rectangle(inset(bounds, 10, 4), 20, 'none', RULE) : '';
  const faint = { ...style, ink: FAINT, fontPx: style.fontPx * 0.8 };
  return outline + (node.children.length === 0 ? label(contentDesc, bounds, faint, 'centre') : '');
}

function drawNode(node: UiNode, style: Style): string {
  const children = (inner: Style) => node.children.map((child) => drawNode(child, inner)).join('');
  if (!node.resourceId?.endsWith(':id/toolbar')) return shapeOf(node, style) + children(style);
  return rectangle(node.bounds, 0, style.accent) + children({ ...style, ink: WHITE, fontPx: style.fontPx * 1.3 });
}

function drawWindow({ kind, bounds, root }: ScreenWindow, { foreground, width, height }: Screen): string {
  const surface = kind === 'app' && foreground.role === 'launcher' ? 'launcher' : kind;
  const style = {
    accent: appFor(foreground.about ?? foreground.package ?? '').colour,
    ink: surface === 'launcher' || surface === 'system_bar' ? WHITE : INK,
    fontPx: (FONT_PX * Math.min(width, height)) / DISPLAY.width,
  };
  const size = sizeOf(bounds);
  if (size.width <= 0 || size.height <= 0) return '';
  // A nested picture clips, so nothing of a window shows outside the bounds that a mask would cover.
  const place = `x="${bounds.left}" y="${bounds.top}" width="${size.width}" height="${size.height}"`;
  const viewBox = `${bounds.left} ${bounds.top} ${size.width} ${size.height}`;
  const background = rectangle(bounds, foreground.about && kind === 'app' ? 56 : 0, BACKGROUNDS[surface]);
  return `<svg ${place} viewBox="${viewBox}">${background}${root ? drawNode(root, style) : ''}</svg>`;
}

/** The screen as SVG, at its own size. */
export function drawScreen(screen: Screen): Buffer {
  const { width, height, windows } = screen;
  return Buffer.from(
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="sans-serif">` +
      `<rect width="100%" height="100%" fill="${SCRIM}"/>${windows.map((it) => drawWindow(it, screen)).join('')}</svg>`,
  );
}

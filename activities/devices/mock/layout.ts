import { areaOf, intersect } from '../../../core/screen/geometry.js';
import type { Point, Rect, UiNode } from '../../../core/screen/model.js';
import type { Field, List, Page, Row, Widget } from './app.js';
import type { PageState } from './state.js';
import { box, DISPLAY, FULL_SCREEN, STATUS_BAR_HEIGHT, type Views } from './views.js';

/** Turns an app's page into nodes: a toolbar, then one widget under another. */

const MARGIN = 48;
const GAP = 28;
const TOOLBAR_HEIGHT = 160;
const CONTROL_HEIGHT = 140;
const ROW_HEIGHT = 180;
/** Android's 16 dp at each end of a slider's track. */
const SLIDER_PADDING = 42;
const LINE_HEIGHT = 64;
const CHARS_A_LINE = 36;
const MAX_LINES = 6;
const CONTENT_WIDTH = DISPLAY.width - 2 * MARGIN;

function heightOf(widget: Widget): number {
  if (widget.kind === 'text') {
    return GAP + LINE_HEIGHT * Math.min(MAX_LINES, Math.ceil((widget.text.length || 1) / CHARS_A_LINE));
  }
  return widget.kind === 'field' && widget.multiline ? 3 * CONTROL_HEIGHT : CONTROL_HEIGHT;
}

/** Android reports only the part of a node that its scrolling parent shows. */
function clip(nodes: UiNode[], viewport: Rect): UiNode[] {
  return nodes.filter((node) => {
    node.bounds = intersect(node.bounds, viewport);
    node.children = clip(node.children, viewport);
    return areaOf(node.bounds) > 0;
  });
}

function rowNode(views: Views, row: Row, top: number, label: string): UiNode {
  const { title, summary, checked, onTap, onLongPress } = row;
  const line = (id: string, text: string, offset: number) =>
    views.node('TextView', `android:id/${id}`, box(MARGIN, top + offset, CONTENT_WIDTH - 160, LINE_HEIGHT), { text });
  const children = summary ? [line('title', title, 26), line('summary', summary, 90)] : [line('title', title, 58)];
  if (checked !== undefined) {
    const bounds = box(DISPLAY.width - MARGIN - 136, top + 50, 136, 80);
    children.push(
      views.node('Switch', 'android:id/switch_widget', bounds, { checkable: true, ...(checked && { checked }) }),
    );
  }
  const bounds = box(0, top, DISPLAY.width, ROW_HEIGHT);
  return views.node('LinearLayout', 'row', bounds, { children }, { label, onTap, onLongPress });
}

function listNode(views: Views, { id, rows, typed }: List, top: number, state: PageState): UiNode {
  const viewport = box(0, top, DISPLAY.width, DISPLAY.height - top);
  const maxScrollPx = Math.max(0, rows.length * ROW_HEIGHT - (viewport.bottom - top));
  const scrollPx = Math.min(state.scrollPx, maxScrollPx);
  const scrollBy = (distancePx: number) => {
    state.scrollPx = Math.max(0, Math.min(maxScrollPx, scrollPx + Math.round(distancePx)));
  };
  const shown = rows.flatMap((row, index) => {
    const rowTop = top + index * ROW_HEIGHT - scrollPx;
    const visible = rowTop + ROW_HEIGHT > top && rowTop < viewport.bottom;
    return visible ? [rowNode(views, row, rowTop, typed ? id : row.title)] : [];
  });
  const rest = { children: clip(shown, viewport), ...(maxScrollPx > 0 && { scrollable: true }) };
  return views.node('androidx.recyclerview.widget.RecyclerView', id, viewport, rest, { label: id, scrollBy });
}

function fieldNode(views: Views, field: Field, bounds: Rect, state: PageState): UiNode {
  const text = state.values[field.id];
  const rest: Partial<UiNode> = {
    hint: field.name,
    editable: true,
    ...(field.password && { password: true }),
    ...(text && (field.password ? { filled: true } : { text })),
    ...(state.focus === field.id && { focused: true }),
  };
  const onTap = () => Object.assign(state, { focus: field.id, keyboard: true });
  return views.node('EditText', field.id, bounds, rest, { label: field.name, field, onTap });
}

function widgetNode(views: Views, widget: Widget, top: number, state: PageState): UiNode {
  if (widget.kind === 'list') return listNode(views, widget, top, state);
  const bounds = box(MARGIN, top, CONTENT_WIDTH, heightOf(widget));
  if (widget.kind === 'field') return fieldNode(views, widget, bounds, state);
  if (widget.kind === 'icon')
    return views.node('ImageButton', widget.id, bounds, {}, { label: widget.id, onTap: widget.onTap });
  if (widget.kind === 'slider') {
    const onDrag = (_: Point, to: Point) => {
      const share = (to.x - bounds.left - SLIDER_PADDING) / (CONTENT_WIDTH - 2 * SLIDER_PADDING);
      widget.onChange(Math.max(0, Math.min(1, share)));
    };
    return views.node('SeekBar', widget.id, bounds, {}, { label: widget.id, onDrag });
  }
  const { id, text } = widget;
  if (widget.kind === 'slide') {
    const third = CONTENT_WIDTH / 3;
    const onDrag = (from: Point, to: Point) => {
      if (from.x < bounds.left + third && to.x > bounds.right - third) widget.onSlide();
    };
    return views.node('SeekBar', id, bounds, { contentDesc: text }, { label: text, onTap() {}, onDrag });
  }
  if (widget.kind === 'text') return views.node('TextView', id, bounds, { text });
  const behaviour = { label: text, onTap: widget.onTap, onLongPress: widget.onLongPress };
  return views.node(widget.kind === 'link' ? 'TextView' : 'Button', id, bounds, { text }, behaviour);
}

export function layOut(views: Views, { title, widgets, footer }: Page, state: PageState): UiNode {
  const heading = views.node('TextView', 'toolbar_title', box(MARGIN, STATUS_BAR_HEIGHT + 40, CONTENT_WIDTH, 80), {
    text: title,
  });
  const toolbarBounds = box(0, STATUS_BAR_HEIGHT, DISPLAY.width, TOOLBAR_HEIGHT);
  const nodes = [views.node('android.view.ViewGroup', 'toolbar', toolbarBounds, { children: [heading] })];
  let top = toolbarBounds.bottom + GAP;
  for (const widget of widgets) {
    nodes.push(widgetNode(views, widget, top, state));
    top += heightOf(widget) + GAP;
  }
  if (footer) nodes.push(widgetNode(views, footer, DISPLAY.height - MARGIN - heightOf(footer), state));
  return views.root(FULL_SCREEN, nodes);
}

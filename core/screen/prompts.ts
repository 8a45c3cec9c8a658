import { type Element, isPlainText } from './elements.js';
import { heightOf } from './geometry.js';
import type { Layout, ScreenWindow } from './model.js';
import type { PlacedNode } from './placed-nodes.js';
import type { ScreenIndex } from './screen-index.js';

/** The text that tells a person what a control is for. "OK" means nothing without the question above it. */
export interface Prompt {
  /** Text in which any change alters what the control does: a dialog's message, a question, a sum of money. */
  exact: string[];
  /** The screen's heading and the lines before the control. Counts are left out of them, so that those may tick. */
  loose: string[];
}

const LINES_BEFORE = 3;
const MAX_DIALOG_LINES = 20;
const QUESTION_OR_SUM = /[?？؟\p{Sc}]|\d[.,]\d\d(?!\d)/u;
const CLOCK = /\d+:\d\d(:\d\d)?/g;
export const STATE_WORDS = /\b(on|off|enabled|disabled)\b/gi;
const NO_PROMPT: Prompt = { exact: [], loose: [] };

const exactText = ({ labels }: Element): string => labels.join(' ').replace(CLOCK, '');
export const looseText = ({ labels }: Element): string =>
  labels
    .join(' ')
    .replace(/\p{N}+/gu, '')
    .replace(STATE_WORDS, '');

/** Gives each element's prompt. Elements that have the same prompt mostly share one object. */
export function promptsOf({ layout, elements }: ScreenIndex): (element: Element) => Prompt {
  const tabBars = new Set(elements.flatMap((it) => (it.selected ? [it.parent] : [])));
  const prompts = new Map<Element, Prompt>();
  for (const window of new Set(elements.map((it) => it.window))) {
    const own = elements.filter((it) => it.window === window);
    const page = pagePrompt(own, isDialog(window, layout));
    // Totals, fees and error messages change as a form is filled in, and its buttons still mean the same.
    const isForm = own.some(({ role }) => role === 'input' || role === 'slider');
    const before = new Map<PlacedNode | null, { lines: Element[]; prompt?: Prompt }>();
    for (const element of own) {
      const latest = before.get(element.scroller) ?? { lines: [] };
      const isTab = tabBars.has(element.parent) && element.role === 'button' && page.exact.length === 0;
      const isAnswer = element.actionable && (element.role === 'button' || element.toggle !== null);
      if (isAnswer && latest.lines.length > 0) latest.prompt ??= withLines(page, latest.lines, isForm);
      prompts.set(element, isTab ? NO_PROMPT : (isAnswer && latest.prompt) || page);
      if (isPlainText(element) && /[\p{L}\p{Sc}]/u.test(element.labels.join())) {
        before.set(element.scroller, { lines: [...latest.lines, element].slice(-LINES_BEFORE) });
      }
    }
  }
  return (element) => prompts.get(element) ?? NO_PROMPT;
}

function isDialog({ bounds }: ScreenWindow, { height }: Layout): boolean {
  return (bounds.left > 0 && bounds.top > 0) || heightOf(bounds) * 4 < height * 3;
}

function pagePrompt(elements: Element[], inDialog: boolean): Prompt {
  const isFixedText = (it: Element) => isPlainText(it) && !it.scroller;
  if (!inDialog) {
    const heading = elements.find((it) => isFixedText(it) && /\p{L}/u.test(it.labels.join()));
    return heading ? { exact: [], loose: [looseText(heading)] } : NO_PROMPT;
  }
  // Below a dialog's first field come its error messages and counters.
  const firstField = elements.findIndex(({ role }) => role === 'input' || role === 'slider');
  const message = elements.slice(0, firstField < 0 ? undefined : firstField).filter(isFixedText);
  return { exact: message.slice(0, MAX_DIALOG_LINES).map(exactText), loose: [] };
}

function withLines(page: Prompt, lines: Element[], isForm: boolean): Prompt {
  const decisive = isForm ? [] : lines.filter(({ labels }) => QUESTION_OR_SUM.test(labels.join(' ')));
  return { exact: [...page.exact, ...decisive.map(exactText)], loose: [...page.loose, ...lines.map(looseText)] };
}

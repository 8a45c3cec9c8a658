import { type Element, isPlainText } from './elements.js';
import { heightOf } from './geometry.js';
import type { Layout, ScreenWindow } from './model.js';
import type { PlacedNode } from './placed-nodes.js';
import { isFieldOrSlider } from './roles.js';
import type { ScreenIndex } from './screen-index.js';

/** The text that tells a person what a control is for. "OK" means nothing without the question above it. */
export interface Prompt {
  /** Text in which any change alters what the control does: a dialog's message, a question, a sum of money. */
  exact: string[];
  /** The screen's heading and the lines before the control. One may come or go, but not give way to another. */
  loose: string[];
}

const LINES_BEFORE = 3;
const MAX_DIALOG_LINES = 20;
const QUESTION = /[?？؟]/;
const SUM = /\p{Sc}|\d[.,]\d\d(?!\d)|\d ?[A-Z]{3}\b|\b[A-Z]{3} ?\d/u;
/** A small number after a colon, or before a word or two: "Count: 4", "3 new messages". */
const COUNT = /^\P{N}*: ?-?\p{N}{1,3}\P{N}*$|^\p{N}{1,3}(\P{N}?[\p{L}\p{M}]{1,20}){0,2}$/u;
const NUMBERS = /\p{N}+/gu;
const CLOCK = /\d+:\d\d(:\d\d)?/g;
export const STATE_WORDS = /\b(on|off|enabled|disabled)\b/gi;
const NO_PROMPT: Prompt = { exact: [], loose: [] };

const exactText = ({ labels }: Element): string => labels.join(' ').replace(CLOCK, '');

/** A caption without the value that it may show, as in "Volume 40%". */
export const withoutValue = (element: Element): string =>
  exactText(element).replace(NUMBERS, '').replace(STATE_WORDS, '');

/** Gives a line's text without what changes while the screen is used: a count, a form's figures, a switch's state. */
export function stableTexts(elements: Element[]): (line: Element) => string {
  const isForm = elements.some(isFieldOrSlider);
  const hasToggle = elements.some(({ toggle }) => toggle);
  return (line) => {
    const text = exactText(line);
    const words = isForm || COUNT.test(text) ? text.replace(NUMBERS, '') : text;
    return hasToggle ? words.replace(STATE_WORDS, '') : words;
  };
}

/** Gives each element's prompt. Elements that have the same prompt mostly share one object. */
export function promptsOf({ layout, elements }: ScreenIndex): (element: Element) => Prompt {
  const tabBars = new Set(elements.filter((it) => it.selected).map((it) => it.parent));
  const stableText = stableTexts(elements);
  const pages = new Map<ScreenWindow, Prompt>();
  const answers = new Map<Element, Prompt>();
  for (const window of layout.windows) {
    const own = elements.filter((it) => it.window === window);
    const page = isDialog(window, layout) ? dialogPrompt(own) : headingPrompt(own, stableText);
    pages.set(window, page);
    // Totals and fees change as a form is filled in, and its buttons still mean the same.
    const isForm = own.some(isFieldOrSlider);
    const isDecisive = (text: string) => QUESTION.test(text) || (!isForm && SUM.test(text));
    const before = new Map<PlacedNode | null, { lines: Element[]; prompt?: Prompt }>();
    for (const element of own) {
      const latest = before.get(element.scroller);
      if (latest && element.actionable && (element.role === 'button' || element.toggle)) {
        latest.prompt ??= {
          exact: [...page.exact, ...latest.lines.map(exactText).filter(isDecisive)],
          loose: [...page.loose, ...latest.lines.map(stableText)],
        };
        answers.set(element, latest.prompt);
      }
      if (isPlainText(element) && /[\p{L}\p{Sc}]/u.test(element.labels.join())) {
        // A button that is fixed below a page of text, such as Confirm, answers that text.
        for (const scroller of isScrolledText(element) ? [element.scroller, null] : [element.scroller])
          before.set(scroller, { lines: [...(before.get(scroller)?.lines ?? []), element].slice(-LINES_BEFORE) });
      }
    }
  }
  return (element) => {
    const page = pages.get(element.window) ?? NO_PROMPT;
    const isTab = tabBars.has(element.parent) && element.role === 'button' && page.exact.length === 0;
    return isTab ? NO_PROMPT : (answers.get(element) ?? page);
  };
}

/** Text on a page that is too long for its box, as opposed to a row of a list. */
const isScrolledText = ({ scroller }: Element): boolean => Boolean(scroller?.node.className.endsWith('ScrollView'));

function isDialog({ bounds }: ScreenWindow, { height }: Layout): boolean {
  return (bounds.left > 0 && bounds.top > 0) || heightOf(bounds) * 4 < height * 3;
}

function headingPrompt(elements: Element[], stableText: (line: Element) => string): Prompt {
  const heading = elements.find((it) => isPlainText(it) && !it.scroller && /\p{L}/u.test(it.labels.join()));
  return heading ? { exact: [], loose: [stableText(heading)] } : NO_PROMPT;
}

function dialogPrompt(elements: Element[]): Prompt {
  // Android makes a message long-clickable when it holds a link or can be selected.
  const isLinkedText = ({ node }: Element) => node.longClickable && node.className === 'android.widget.TextView';
  const isMessage = (it: Element) => !it.scroller && (isPlainText(it) || isLinkedText(it));
  // Below a dialog's first field come its error messages and counters.
  const firstField = elements.findIndex(isFieldOrSlider);
  const message = elements.slice(0, firstField < 0 ? undefined : firstField).filter(isMessage);
  return { exact: message.slice(0, MAX_DIALOG_LINES).map(exactText), loose: [] };
}

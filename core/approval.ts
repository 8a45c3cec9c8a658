import * as z from 'zod';
import { packageName, text } from './fields.js';
import { areaOf } from './screen/geometry.js';
import { clean, fold } from './screen/labels.js';
import type { Layout, Point, UiNode } from './screen/model.js';

/** Which steps need the owner's approval, and what an approval is tied to. */

const labels = z
  .array(text(100).refine((label) => fold(label) !== '', 'must not be blank'))
  .min(1)
  .max(50);

export const confirmRuleSchema = z
  .strictObject({
    app: z.union([z.literal('*'), packageName], { error: 'must be a package name, or "*" for any app' }),
    labels: labels.optional().describe('Controls whose text holds one of these need approval. Default: all do'),
    except: labels.optional().describe('Controls whose whole text is one of these do not'),
  })
  .refine((rule) => !(rule.labels && rule.except), { path: ['except'], message: 'give labels or except, not both' });

export type ConfirmRule = z.infer<typeof confirmRuleSchema>;

/**
 * What is known about an input. `safe` never needs approval, a tap on a labelled control is judged by the control's
 * text, and `refused` cannot be approved. An input of which nothing is known always needs approval.
 */
export type InputRisk = 'safe' | 'unknown' | 'refused' | { controlText: string };

export const rulesFor = (rules: ConfirmRule[], apps: (string | null)[]) =>
  rules.filter(({ app }) => apps.some((reached) => app === '*' || reached === null || reached === app));

export function needsApproval(rules: ConfirmRule[], apps: (string | null)[], risk: InputRisk): boolean {
  if (risk === 'safe') return false;
  return rulesFor(rules, apps).some(({ labels, except = [] }) => {
    if (typeof risk === 'string') return true;
    const said = fold(risk.controlText);
    return labels ? labels.some((it) => said.includes(fold(it))) : !except.some((it) => said === fold(it));
  });
}

/** Whether `child` holds every step that `parent` holds. */
export function ruleCovers(child: ConfirmRule, parent: ConfirmRule): boolean {
  const within = (some: string[] = [], all: string[] = []) => some.every((it) => all.map(fold).includes(fold(it)));
  if (child.app !== '*' && child.app !== parent.app) return false;
  if (child.labels) return parent.labels !== undefined && within(parent.labels, child.labels);
  return within(child.except, parent.except);
}

export function describeRule({ app, labels, except }: ConfirmRule): string {
  const quoted = (list: string[]) => list.map((label) => JSON.stringify(label)).join(', ');
  const what = labels ? quoted(labels) : `each tap${except ? ` but ${quoted(except)}` : ''}`;
  return `asks before ${what} in ${app === '*' ? 'any app' : app}`;
}

// Something this large that takes taps is a backdrop or a canvas, and its text says nothing of what a tap on it does.
const LARGEST_CONTROL_SHARE = 0.4;
const isControl = (node: UiNode) => node.clickable || node.checkable || node.editable;

/** The risk of a tap. Where the screen does not tell which control takes it, nothing is known. */
export function tapRisk(layout: Layout, found: { control: { node: UiNode } | null }): InputRisk {
  const control = found.control?.node;
  if (!control || !isControl(control) || /SeekBar|Slider|WebView/.test(control.className)) return 'unknown';
  if (areaOf(control.bounds) > layout.width * layout.height * LARGEST_CONTROL_SHARE) return 'unknown';
  // A control inside it has a label of its own, which does not name this one.
  const ownText = textOf(control, (inner) => !isControl(inner)).join(' ');
  return /[\p{L}\p{N}]/u.test(ownText) ? { controlText: textOf(control, () => true).join(' ') } : 'unknown';
}

// A shorter drag may be taken for a tap or a long press.
const SHORTEST_SCROLL_PX = 100;

/** A sideways drag across an ordinary list can slide a control in it, or dismiss a row. */
export function scrollRisk(list: UiNode | null, { from, to }: { from: Point; to: Point }): InputRisk {
  if (!list?.scrollable || list.editable || /SeekBar|Slider/.test(list.className)) return 'unknown';
  const sideways = /Horizontal|ViewPager/.test(list.className) ? Math.abs(to.x - from.x) : 0;
  return Math.max(Math.abs(to.y - from.y), sideways) >= SHORTEST_SCROLL_PX ? 'safe' : 'unknown';
}

function textOf(node: UiNode, enters: (inner: UiNode) => boolean): string[] {
  const own = [node.editable ? node.hint : node.text, node.contentDesc].map(clean).filter(Boolean);
  return [...new Set([...own, ...node.children.filter(enters).flatMap((child) => textOf(child, enters))])];
}

const CLOCK = /(?<![\d:.,])\d{1,2}:[0-5]\d(:[0-5]\d)?(?![\d:]|[.,]\d)/g;

/** All that a screen says, as a value to compare. Only the time on a clock, outside any field, is left out. */
export function meaningOf(layout: Layout): unknown {
  const describe = (node: UiNode): unknown => {
    const said = [node.text, node.contentDesc, node.hint, node.error];
    const { className, resourceId, checked, selected, disabled, focused, filled } = node;
    return [
      [className, resourceId, checked, selected, disabled, focused, filled],
      node.editable ? said : said.map((it) => it?.replace(CLOCK, 'clock')),
      node.children.map(describe),
    ];
  };
  return layout.windows.filter(({ kind }) => kind === 'app').map((it) => [it.package, it.root && describe(it.root)]);
}

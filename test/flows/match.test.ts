import { describe, expect, it } from 'vitest';
import { actionSchema } from '../../core/actions.js';
import { formatLog, maskLog } from '../../core/app-log.js';
import { matchFlowSelector } from '../../core/flows/match.js';
import { stableSelector } from '../../core/flows/stable-selector.js';
import { updateHidden } from '../../core/hidden-fields.js';
import type { UiNode } from '../../core/screen/model.js';
import { indexScreen } from '../../core/screen/screen-index.js';

const APP = 'org.shop';
const node = (top: number, left: number, rest: Partial<UiNode>): UiNode => ({
  className: 'android.widget.TextView',
  package: APP,
  bounds: { left, top, right: rest.children ? 1000 : left + 300, bottom: top + 90 },
  children: [],
  ...rest,
});
const id = (name: string) => ({ resourceId: `${APP}:id/${name}` });
const card = (top: number, title: string) =>
  node(top, 0, {
    ...id('card'),
    children: [node(top, 10, { text: title }), node(top, 600, { text: 'Buy', clickable: true })],
  });

function layoutOf(...children: UiNode[]) {
  const bounds = { left: 0, top: 0, right: 1000, bottom: 2000 };
  const root = { ...node(0, 0, { children }), bounds };
  return { width: 1000, height: 2000, windows: [{ kind: 'app' as const, package: APP, bounds, root }] };
}

const screen = indexScreen(
  layoutOf(
    node(0, 0, { text: 'Pay' }),
    card(100, 'Tea (large)'),
    card(200, 'Total:\n$5.00'),
    node(300, 0, { text: 'Pay', clickable: true, ...id('pay'), disabled: true }),
    node(400, 0, { editable: true, hint: 'Coupon', text: 'SAVE10' }),
    node(500, 0, { contentDesc: '[Close', clickable: true }),
  ),
);
const tops = (selector: object) => matchFlowSelector(screen, selector).map(({ rect }) => rect.top);

describe("Maestro's selectors", () => {
  it.each([
    ['match whole text, in any case', { text: 'tea.*' }, [100]],
    ['do not match a part', { text: 'Tea' }, []],
    ['match text that equals the pattern', { text: 'Tea (large)' }, [100]],
    ['take a newline for a space', { text: 'Total: $5.00' }, [200]],
    ['take a broken pattern as it stands', { text: '[close' }, [500]],
    ['match a hint', { text: 'Coupon' }, [400]],
    ['put what is clickable first', { text: 'Pay' }, [300, 0]],
    ['match an id with or without its package', { id: 'p.y', below: { id: 'org.shop:id/card' } }, [300]],
    ['count from the top, or the bottom', { text: 'Pay|Buy', index: -2 }, [200]],
    ['read states', { text: 'Pay', enabled: true }, [0]],
    ['look above', { text: 'Buy', above: { text: 'Total.*' } }, [100]],
    ['look inside', { text: 'Buy', childOf: { containsChild: { text: 'Total.*' } } }, [200]],
    ['look inside the first parent only', { text: 'Total.*', childOf: { id: 'card' } }, []],
    ['look inside the parent that an index names', { text: 'Buy', childOf: { id: 'card', index: 1 } }, [200]],
    ["read Java's escapes", { text: '\\u0050ay' }, [300, 0]],
    ['need every descendant', { id: 'card', containsDescendants: [{ text: 'Buy' }, { text: 'Tea.*' }] }, [100]],
  ])('%s', (_, selector, expected) => expect(tops(selector)).toEqual(expected));

  it('answer a pattern that would backtrack for ever, and refuse one that is too much work', () => {
    const long = (length: number) => indexScreen(layoutOf(node(0, 0, { text: `${'a'.repeat(length)}!` })));
    expect(matchFlowSelector(long(5000), { text: '(a+)+(a|aa)*' })).toEqual([]);
    expect(() => matchFlowSelector(long(50_000), { text: '.*a.{900}' })).toThrow(/too long for a screen/);
    expect(() => tops({ text: `(${'ab?'.repeat(300)}){1000}` })).toThrow(/repeats too much/);
  });

  it.each(['a\\hb', '\\d++', '\\p{Alpha}+', '[a-z&&[^b]]', 'a{1001}', '(?x)a b'])(
    'refuse %s, which only Java understands, rather than match nothing',
    (text) => expect(() => tops({ text })).toThrow(/not supported/),
  );

  it('are refused when they are nested without end', () => {
    const deep = Array.from({ length: 50_000 }).reduce((below) => ({ below }), { text: 'a' });
    expect(actionSchema.safeParse({ type: 'tap', target: { match: deep } }).success).toBe(false);
  });
});

describe('the selector that an export chooses', () => {
  const chosen = (top: number, left: number) =>
    stableSelector(screen, screen.nodes.findLast(({ rect }) => rect.top === top && rect.left === left) as any);

  it('is an id, else a label, else a label within its card', () => {
    expect(chosen(300, 0)).toEqual({ id: 'pay' });
    expect(chosen(400, 0)).toEqual({ text: 'Coupon' });
    expect(chosen(100, 600)).toEqual({ text: 'Buy', childOf: { containsChild: { text: 'Tea \\(large\\)' } } });
  });

  it('finds that node alone, for every node that has one', () => {
    for (const placed of screen.nodes.filter((it) => it.parent)) {
      expect(matchFlowSelector(screen, stableSelector(screen, placed, true) as any)).toEqual([placed]);
    }
  });
});

describe("an app's log", () => {
  const crash =
    'FATAL EXCEPTION: main\njava.lang.NumberFormatException: "4821"\n\tat org.shop.Pin.parse(Pin.kt:9)\npin=4821';

  it('keeps only its stack frames and exceptions once the app has held hidden text, even in a field since emptied', () => {
    const filled = {
      fields: [{ app: APP, ...{ id: `${APP}:id/pin` }, name: '', untilEmpty: true as const }],
      values: [],
    };
    const emptied = updateHidden(filled, layoutOf(node(0, 0, { editable: true, ...id('pin') })));
    expect(emptied.fields).toEqual([]);
    expect(maskLog(emptied, APP, crash).split('\n')).toEqual([
      'FATAL EXCEPTION: [withheld]',
      'java.lang.NumberFormatException: [withheld]',
      '\tat org.shop.Pin.parse(Pin.kt:9)',
      '[withheld]',
    ]);
    expect(formatLog(emptied, APP, [{ atMs: 0, level: 'D', tag: 'pin 4821', message: '' }])).not.toContain('4821');
    expect(maskLog(emptied, 'org.other', crash)).toBe(crash);
  });

  it('has long secrets masked in any app, and is cut from its old end', () => {
    const lines = Array.from({ length: 99 }, (_, n) => ({
      atMs: 0,
      level: 'I',
      tag: 'T',
      message: `${'x'.repeat(999)} correct-horse ${n}`,
    }));
    const log = formatLog({ fields: [], values: ['correct-horse'] }, APP, lines);
    expect(log.length).toBeLessThanOrEqual(50_000);
    expect(log).toMatch(/^00:00:00.000 I T: x.* \[secret\] 98$/s);
  });
});

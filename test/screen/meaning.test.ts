import { describe, expect, it } from 'vitest';
import { tapRisk } from '../../core/approval.js';
import { decodeDump } from '../../core/screen/decode.js';
import { DUMP_LIMITS, parseDump } from '../../core/screen/parse.js';
import { appendRows, hasMoved, scrolledPart } from '../../core/screen/scrolling.js';
import { dragSlider } from '../../core/screen/swipe-geometry.js';
import { isPresent, resolveTarget } from '../../core/screen/targets.js';
import { hierarchy, node, page } from './dumps.js';
import type { Box } from './hit-test.js';
import { failure, look } from './look.js';

const VIEW = 'android.view.View';
const SCREEN: Box = [0, 0, 1000, 2000];
const text = (box: Box, label: string) => node('TextView', box, { text: label });
const button = (box: Box, label = '', more = {}) => node('Button', box, { text: label, clickable: true, ...more });
const list = (box: Box, rows: string[], kind = 'RecyclerView') => node(kind, box, { scrollable: true }, rows);
const web = (...children: string[]) => page(node('android.webkit.WebView', SCREEN, {}, children));
const shows = (xml: string, label: string, more = {}) => isPresent(parseDump(xml), { text: label, ...more }, null);
const stack = (...labels: string[]) => page(...labels.map((it, at) => button([0, at * 100, 900, at * 100 + 90], it)));

describe('a ref', () => {
  const asking = (...lines: string[]) => [
    ...lines.map((line, at) => text([150, 800 + at * 60, 850, 850 + at * 60], line)),
    button([600, 1100, 850, 1180], 'OK'),
  ];
  const onPage = (...lines: string[]) => page(...asking(...lines));
  const inDialog = (...lines: string[]) => hierarchy(node('FrameLayout', [100, 750, 900, 1200], {}, asking(...lines)));

  const onForm = (...lines: string[]) => page(...asking(...lines), node('EditText', [0, 1500, 1000, 1600]));

  it('dies when the message above it changes, though that scrolls or holds a link', () => {
    const box: Box = [100, 750, 900, 1000];
    const scrolling = (message: string) => list(box, [text(box, message)], 'ScrollView');
    const linked = (message: string) =>
      node('TextView', box, { text: message, clickable: true, 'long-clickable': true });
    for (const show of [scrolling, linked]) {
      const [before, after] = ['Keep the photo', 'Erase the album'].map((message) =>
        hierarchy(node('FrameLayout', [100, 750, 900, 1200], {}, [show(message), ...asking()])),
      );
      expect(look(before).resolve(2, 'tap', before).label).toBe('OK');
      expect(failure(() => look(before).resolve(2, 'tap', after)).code).toBe('ElementNotFound');
    }
  });

  it.each([
    [inDialog('Archive this chat'), inDialog('Erase this chat')],
    [inDialog('Confirm', 'Remove 3 files'), inDialog('Confirm', 'Remove 30 files')],
    [onPage('Keep the photo?'), onPage('Erase the album?')],
    [onPage('Review', 'Send $4 to Kim', 'This is final'), onPage('Review', 'Send $400 to Kim', 'This is final')],
    [onPage('Step one'), onPage('Step two')],
    [onPage('Send to account 1234'), onPage('Send to account 9876')],
    [onPage('Review', 'Remove 1 item'), onPage('Review', 'Remove 50 item')],
    [onPage('Amount: 5 EUR'), onPage('Amount: 500 EUR')],
    [onPage('Turn the alarm on'), onPage('Turn the alarm off')],
    [onForm('Close ticket 7?'), onForm('Close ticket 8?')],
    [onForm('Support'), onForm('Support', 'Erase the album?')],
  ])('dies when the text that gave it its meaning changes: %#', (before, after) => {
    expect(look(before).resolve(1, 'tap', before).label).toBe('OK');
    expect(failure(() => look(before).resolve(1, 'tap', after)).code).toBe('ElementNotFound');
  });

  it.each([
    [inDialog('The code lasts for 1:59'), inDialog('The code lasts for 1:58')],
    [onPage('Inbox', '3 unread'), onPage('Inbox', '4 unread', 'Syncing')],
    [onForm('The fee is $1.50'), onForm('The fee is $2.50')],
  ])('outlives a clock, a count and a passing status: %#', (before, after) => {
    expect(look(before).resolve(1, 'tap', after).label).toBe('OK');
  });

  it('that an earlier release stored is not found', () => {
    const refs: any = { 1: ['1x2k9ab7c', '9fk2m1q0z', 0, 1, 0, 1] };
    const error = failure(() => resolveTarget(parseDump(onPage('Hello')), 1, { purpose: 'tap', refs }));
    expect(error.code).toBe('ElementNotFound');
  });
});

describe('what lies on top', () => {
  it("is Flutter's dialog and app bar, though each is listed before what it covers", () => {
    const barrier = node(VIEW, SCREEN, { clickable: true, 'content-desc': 'Dismiss' });
    const dialog = node(VIEW, [100, 800, 900, 1200], {}, [button([600, 1100, 850, 1180], 'Yes')]);
    expect(look(page(node(VIEW, SCREEN, {}, [dialog, barrier]))).resolve('Yes').at).toEqual({ x: 725, y: 1140 });
    const bar = node(VIEW, [0, 0, 1000, 150], {}, [button([0, 0, 150, 150], 'Back')]);
    const body = list(SCREEN, [button([0, 20, 1000, 140], 'Scrolled away')], 'ScrollView');
    const { lines } = look(page(node(VIEW, SCREEN, {}, [bar, body])));
    expect(lines).toEqual(['1 Back', '2 [scroll]', '3 Scrolled away']);
  });

  it('cannot be told in a web page whose header may float over what follows it', () => {
    const header = node(VIEW, [0, 0, 1000, 200], {}, [button([0, 0, 1000, 200], 'Sign out')]);
    const main = node(VIEW, SCREEN, {}, [
      button([100, 50, 400, 150], 'Read more'),
      button([0, 1500, 900, 1600], 'Next'),
    ]);
    const { resolve } = look(web(header, main));
    expect(failure(() => resolve('Read more')).message).toMatch(/does not say which is on top/);
    expect(resolve({ x: 200, y: 100 }).control).toBeNull();
    expect(resolve('Next').control).toMatchObject({ node: { text: 'Next' }, labelled: true, role: 'button' });
  });

  it('takes no tap on plain text that would fall through to a control', () => {
    const { resolve } = look(page(button([0, 1800, 1000, 2000], 'Delete'), text([50, 1850, 400, 1950], 'Total')));
    expect(failure(() => resolve('Total')).code).toBe('element_covered');
  });

  it('takes no tap on a control that a child with another name fills', () => {
    const card = (inner: string) =>
      page(
        node('FrameLayout', [0, 0, 1000, 300], { clickable: true, 'content-desc': 'Open invoice' }, [
          button([0, 0, 1000, 300], inner),
        ]),
      );
    expect(failure(() => look(card('Delete')).resolve(1)).code).toBe('element_covered');
    for (const inner of ['', 'Invoice']) expect(look(card(inner)).resolve(1).at).toEqual({ x: 500, y: 150 });
  });

  it('is not known for an approval, nor claimed in a refusal, where only the order of the tree says it', () => {
    const overlap = (order: number) =>
      look(
        page(
          button([100, 0, 500, 200], 'Send', { 'drawing-order': order }),
          button([0, 0, 900, 200], 'Help', { 'drawing-order': 2 * order }),
        ),
      );
    const [stated, assumed] = [overlap(1), overlap(0)];
    expect(tapRisk(stated.layout, stated.resolve({ x: 300, y: 100 }))).toEqual({ controlText: 'Help' });
    expect(tapRisk(assumed.layout, assumed.resolve({ x: 300, y: 100 }))).toBe('unknown');
    expect(failure(() => stated.resolve('Send')).message).not.toMatch(/does not say/);
    expect(failure(() => assumed.resolve('Send')).message).toMatch(/does not say/);
  });

  it('keeps a covered control from a wait, though a longer label that starts alike is in sight', () => {
    const help = button([0, 0, 900, 100], 'Close account help');
    const xml = page(help, button([0, 1850, 900, 1950], 'Close account'), button([0, 1800, 1000, 2000], 'Home'));
    expect(failure(() => look(xml).resolve('Close account')).code).toBe('element_covered');
    expect([shows(xml, 'Close account'), shows(page(help), 'Close account')]).toEqual([false, true]);
  });

  it('leaves a scrim to be tapped outside its sheet', () => {
    const sheet = node('LinearLayout', [0, 600, 1000, 2000], {}, [text([50, 650, 500, 720], 'Share with')]);
    expect(look(page(button(SCREEN, '', { 'content-desc': 'Close' }), sheet)).resolve('Close').at.y).toBeLessThan(600);
  });
});

describe('a selector', () => {
  it('splits no number', () => {
    for (const label of ['Total: 10', 'Total: 1.5', 'Total: 1,000', 'Total: 1\u00a0000'])
      expect(shows(stack(label), 'Total: 1')).toBe(false);
    for (const label of ['Total: 2.5', 'Total: −5']) expect(shows(stack(label), '5')).toBe(false);
    for (const label of ['Total: 1.', 'Total: 1 of 4']) expect(shows(stack(label), 'Total: 1')).toBe(true);
  });

  it('does not find its opposite', () => {
    for (const label of ['Don’t share', 'Do not share', 'Never share'])
      expect(shows(stack(label), 'Share')).toBe(false);
    expect([shows(stack('Do not share'), 'not share'), shows(stack('Knot share'), 'Share')]).toEqual([true, true]);
  });

  it('passes over optional marks, unless a label has the very same ones', () => {
    expect(look(stack('שָׁלוֹם', 'كِتَاب')).resolve('كتاب').label).toBe('كِتَاب');
    expect(shows(stack('שָׁלוֹם'), 'שלום')).toBe(true);
    for (const label of ['Résumé', 'Resume']) expect(look(stack('Résumé', 'Resume')).resolve(label).label).toBe(label);
    expect(shows(stack('ガス'), 'カス')).toBe(false);
  });

  it('with exact takes whole labels only', () => {
    expect([shows(stack('Save as'), 'save', { exact: true }), shows(stack('Save'), 'save', { exact: true })]).toEqual([
      false,
      true,
    ]);
  });

  it('as a string is an id on the screen before it is a label', () => {
    const { resolve } = look(
      page(button([0, 0, 500, 90], 'Go', { 'resource-id': 'a.b:id/next' }), button([0, 100, 500, 190], 'Next')),
    );
    expect([resolve('next').label, resolve('Next').label]).toEqual(['Go', 'Next']);
  });

  it('that ties names the card of each candidate', () => {
    const cards = ['Basic', 'Family'].map((plan, at) =>
      node('FrameLayout', [0, at * 400, 1000, at * 400 + 380], {}, [
        text([40, at * 400, 600, at * 400 + 60], plan),
        button([600, at * 400 + 280, 950, at * 400 + 360], 'Choose'),
      ]),
    );
    const { details } = failure(() => look(page(...cards)).resolve('Choose'));
    expect(details?.candidates).toMatchObject([{ card: 'Basic' }, { card: 'Family' }]);
  });
});

describe('the text', () => {
  const radio = (left: number) =>
    node('RadioButton', [left, 500, left + 80, 580], { checkable: true, clickable: true });

  it('gives each radio button its own label, on whichever side the row puts them', () => {
    const after = [radio(0), text([100, 500, 400, 580], 'Yes'), radio(400), text([500, 500, 800, 580], 'No')];
    const before = [text([0, 500, 280, 580], 'Yes'), radio(300), text([380, 500, 680, 580], 'No'), radio(700)];
    for (const row of [after, before])
      expect(look(page(...row)).lines).toEqual(['1 Yes [radio unchecked]', '2 No [radio unchecked]']);
  });

  it('calls the rows of a single choice radio buttons', () => {
    const choices = (...checked: boolean[]) =>
      checked.map((it, at) =>
        node('CheckedTextView', [0, at * 90, 900, at * 90 + 90], { text: 'A', checkable: true, checked: it }),
      );
    expect(look(page(...choices(true, false))).text).toMatch(/radio checked/);
    expect(look(page(...choices(true, true))).text).not.toMatch(/radio/);
  });

  it('leaves out glyphs and image data, and explains an empty web page', () => {
    const image = node('android.widget.Image', [0, 200, 90, 290], { text: 'mN8Qx0AAAAASUVORK5CYII=' });
    expect(look(web(button([0, 0, 500, 90], '\ue88a Home'), image)).text).toBe('1 Home');
    expect(look(web()).text).toMatch(/nothing readable: wait/);
  });

  it("gives a map's markers refs, and a short id that means something as a hint", () => {
    const marker = node(VIEW, [100, 100, 200, 200], { 'content-desc': 'Bakery' });
    expect(look(page(node('TextureView', SCREEN, { 'content-desc': 'Carte' }, [marker]))).lines).toContain('1 Bakery');
    expect(look(page(node('EditText', [0, 0, 300, 90], { 'resource-id': 'a.b:id/cvv' }))).text).toBe('1 (cvv) [input]');
  });

  it('reads from the top, whatever the order of the tree', () => {
    expect(look(page(text([0, 900, 500, 990], 'Body'), text([0, 0, 500, 90], 'Title'))).lines).toEqual([
      'Title',
      'Body',
    ]);
  });
});

describe('a scroll', () => {
  const cards = (...names: string[]) => names.map((name, at) => button([at * 500, 300, at * 500 + 480, 700], name));
  const feed = (...names: string[]) =>
    page(
      list(
        [0, 100, 1000, 2000],
        [
          text([0, 200, 500, 280], 'Offers'),
          list([0, 300, 1000, 700], cards(...names)),
          button([0, 800, 1000, 1000], 'News'),
        ],
      ),
    );
  const scroll = (xml: string, target, more = {}) =>
    resolveTarget(parseDump(xml), target, { purpose: 'scroll', refs: look(xml).refs, direction: 'right', ...more });

  it('takes the list that suits its direction, and keeps to it once its target has gone', () => {
    for (const target of [undefined, 'Tea', 'Offers', 1, 2])
      expect(scroll(feed('Tea', 'Jam'), target).bounds.top).toBe(300);
    expect(scroll(feed('Tea', 'Jam'), 'Tea', { direction: 'down' }).bounds.bottom).toBe(2000);
    const { list } = scroll(feed('Tea', 'Jam'), 'Tea');
    expect(scroll(feed('Oil', 'Rye'), 'Tea', { list }).bounds).toMatchObject({ top: 300, bottom: 700 });
    const part = (xml: string) => scrolledPart(parseDump(xml), list, null);
    expect(
      [feed('Oil', 'Rye'), feed('Tea', 'Jam')].map((xml) => hasMoved(part(feed('Tea', 'Jam')), part(xml))),
    ).toEqual([true, false]);
  });

  it("goes to the app's window, past a toast, a text handle and a heads-up notification", () => {
    const xml = hierarchy(
      node('FrameLayout', SCREEN, {}, [list([0, 100, 1000, 2000], [], 'ScrollView')]),
      node('FrameLayout', [300, 1800, 700, 1900], {}, [text([300, 1800, 700, 1900], 'Copied')]),
      node('FrameLayout', [20, 20, 980, 400], { package: 'com.android.systemui', scrollable: true }),
    );
    expect(scroll(xml, undefined, { direction: 'down', app: 'org.example.app' }).node?.className).toMatch(/ScrollView/);
  });

  it('collects each row once, through cut-off rows, a sticky header and rows that read alike', () => {
    const pages = [
      ['May', 'Tea | 2', 'Bus | 3', 'Bus | 3', 'Jam'],
      ['May', '3', 'Jam | 4', 'Bus | 3', 'Oil | 9'],
    ];
    expect(pages.reduce(appendRows)).toEqual(['May', 'Tea | 2', 'Bus | 3', 'Bus | 3', 'Jam | 4', 'Bus | 3', 'Oil | 9']);
  });
});

it('sets a slider by its caption, from the side that the screen is read from', () => {
  const sliders = ['Bass', 'Treble'].flatMap((name, at) => [
    text([40, at * 200, 400, at * 200 + 60], name),
    node('SeekBar', [40, at * 200 + 80, 960, at * 200 + 160], at ? {} : { text: '4.0' }),
  ]);
  const { resolve, layout } = look(page(...sliders));
  expect([resolve('Bass', 'set').at.y, resolve('Treble', 'set').at.y]).toEqual([120, 320]);
  const stops = [false, true].map(
    (fromRight) => dragSlider(layout, resolve('Bass', 'set').bounds, 0.25, fromRight)?.to.x,
  );
  expect(stops).toEqual([290, 710]);
});

it('refuses a dump in another encoding, and one with too much text', () => {
  expect(failure(() => decodeDump(Buffer.from(stack('Thé'), 'latin1'))).message).toMatch(/windows-1252.*UTF-8/);
  const half = 'a'.repeat(DUMP_LIMITS.labels * 0.6);
  for (const xml of [stack(half + half), stack(half, half)])
    expect(failure(() => parseDump(xml)).code).toBe('too_large');
});

import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { buildView } from '../../core/screen/view.js';
import { flatten } from './census.js';
import { hierarchy, node, page } from './dumps.js';
import { failure, fixture, look } from './look.js';

describe('the text screen', () => {
  it('puts each switch on its row, and hints at what has no label', () => {
    expect(look(fixture('settings-list')).lines).toEqual([
      '1 Navigate up',
      'Settings',
      '2 (action_search)',
      '3 [scroll]',
      '4 Units & formats | Celsius, 24-hour clock',
      '5 Rain alerts | 15 minutes ahead [switch checked]',
      '6 Use mobile data | Maps refresh more slowly without it [switch unchecked]',
      '7 Home-screen widget | Today and tomorrow',
      '8 (Home-screen widget) [switch checked]',
      '"3 saved places"',
    ]);
  });

  it('shows fields and their state, and nothing of the keyboard, the bars or what they hide', () => {
    expect(look(fixture('sign-in-keyboard')).lines).toEqual([
      'Welcome back',
      '1 (Email) [input] "pat@example.org"',
      '2 Password [password input filled focused]',
      '3 Server [input]',
      '4 Stay signed in [checkbox unchecked]',
      '5 Sign in',
      '[keyboard open]',
    ]);
  });

  it('drops nothing in landscape, and marks a current tab that is not clickable', () => {
    expect(look(fixture('chat-landscape')).lines).toEqual([
      'Chats [selected]',
      '1 Calls',
      '2 [scroll]',
      'Grüße aus Köln 😀 See you at "Zum Anker"?',
      '"18:05"',
      '好的，七点见',
      'נתראה בקרוב',
      '3 Message [input]',
      '4 Send [disabled]',
    ]);
  });

  it('offers the rows of a menu that do not say that they are clickable, but not those of a web list', () => {
    expect(look(fixture('popup-menu')).lines).toEqual(['1 Rename', '2 Move to…', '3 Delete']);
    const bullets = node('ListView', [0, 0, 1000, 100], {}, [node('TextView', [0, 0, 1000, 100], { text: 'Point' })]);
    expect(look(page(node('android.webkit.WebView', [0, 0, 1000, 2000], {}, [bullets]))).text).toBe('Point');
  });

  it('gives a control with no label and no telling id its place', () => {
    const { lines } = look(
      page(
        node('ImageButton', [900, 0, 1000, 100], { clickable: true, 'resource-id': 'org.example.app:id/k7q' }),
        node('CheckBox', [0, 1900, 100, 2000], { clickable: true, checkable: true, checked: true }),
      ),
    );
    expect(lines).toEqual(['1 (top right)', '2 (bottom left) [checkbox checked]']);
  });

  it('leaves out zero-area, inverted and off-screen nodes, but not what is visible inside them', () => {
    const { lines, resolve } = look(
      page(
        node('Button', [0, 0, 0, 0], { text: 'Empty', clickable: true }, [
          node('TextView', [0, 0, 90, 90], { text: 'Inner' }),
        ]),
        node('Button', [0, 900, 500, 400], { text: 'Inverted', clickable: true }),
        node('Button', [-500, 100, -10, 200], { text: 'Outside', clickable: true }),
        node('Button', [-500, 300, 100, 400], { text: 'Peeking', clickable: true }),
      ),
    );
    expect(lines).toEqual(['Inner', '1 Peeking']);
    expect(resolve(1).at).toEqual({ x: 50, y: 350 });
  });

  it('offers only what is visible of a window beneath a dialog', () => {
    const button = (text: string, top: number) => node('Button', [200, top, 800, top + 100], { text, clickable: true });
    const app = node('FrameLayout', [0, 0, 1000, 2000], {}, [button('Clear', 100), button('Hidden', 900)]);
    const dialog = node('FrameLayout', [100, 800, 900, 1200], {}, [button('OK', 1000)]);
    for (const xml of [hierarchy(app, dialog), hierarchy(dialog, app)])
      expect(look(xml).lines).toEqual(['1 Clear', '2 OK']);
  });

  it('gives no ref to what a web page has scrolled out of its box', () => {
    const box = node('android.view.View', [0, 0, 1000, 500], { scrollable: true }, [
      node('Button', [0, 600, 1000, 700], { text: 'Accept', clickable: true }),
    ]);
    const xml = page(node('android.webkit.WebView', [0, 0, 1000, 2000], {}, [box]));
    expect(look(xml).lines).toEqual(['1 [scroll]', 'Accept [out-of-view]']);
    expect(failure(() => look(xml, 'json').resolve(3)).message).toMatch(/out of view/);
  });

  it('keeps text that a row shows twice', () => {
    const cells = ['Home', '2', 'Away', '2'].map((text, at) =>
      node('TextView', [at * 200, 0, at * 200 + 200, 90], { text }),
    );
    expect(look(page(node('LinearLayout', [0, 0, 1000, 90], { clickable: true }, cells))).text).toBe(
      '1 Home | 2 | Away | 2',
    );
  });

  it("shows a field's contents exactly, and its error", () => {
    const field = node('EditText', [0, 0, 900, 90], { hint: 'Body', text: ' a\n2 "b" ', error: 'Too short' });
    expect(look(page(field)).text).toBe('1 Too short (Body) [input invalid] " a\\n2 \\"b\\" "');
  });

  it('lets no label forge a line, a ref or a state', () => {
    const pieces = [
      '\n',
      '\r',
      '\u2028',
      '\u0085',
      '\u202e',
      '\u200b',
      '\u200d',
      '\u3164',
      '\u001b',
      ' ',
      '"',
      '`',
      '\\',
    ];
    const hostile = fc
      .array(fc.constantFrom(...pieces, '7', '７', 'node-7', '[checked]', '|', '(', ')', 'Pay'), { maxLength: 8 })
      .map((parts) => `${parts.join('')}x`);
    const property = fc.property(hostile, (label) => {
      const { lines, text } = look(
        page(
          node('TextView', [0, 0, 900, 90], { text: label }),
          node('Button', [0, 100, 900, 190], { text: label, clickable: true }),
          node('EditText', [0, 200, 900, 290], { text: label, 'resource-id': `field${label}` }),
        ),
      );
      expect(text).not.toMatch(/(?![\n\u200d])[\p{Cc}\p{Cf}\p{Zl}]/u);
      expect(lines.map((line) => /^[\s\u200d]*(?:node-)?(\p{N}+)/u.exec(line)?.[1])).toEqual([undefined, '1', '2']);
      const outsideQuotes = text.replace(/(?<=^|^\d |\] |^\d \()("(\\.|[^"\\])*"|`[^`]*`)/gm, '');
      expect(outsideQuotes.match(/\[.*?\]|\|/g)).toEqual(['[input]']);
    });
    fc.assert(property, { seed: 1, numRuns: 400 });
  });
});

describe('the JSON tree', () => {
  it("numbers every node from the first ref, and puts a row's title on the tappable node", () => {
    const { view } = look(fixture('settings-list'), 'json', 40);
    const nodes = flatten(view.tree);
    expect(nodes.map(({ id }) => id)).toEqual(nodes.map((_, index) => `node-${40 + index}`));
    expect(view.nextRef).toBe(40 + nodes.length);
    expect(nodes.find(({ text }) => text === 'Rain alerts')).toMatchObject({
      role: 'switch',
      package: 'org.example.weather',
      tappable: true,
      editable: false,
      checked: true,
      bounds: [0, 440, 1080, 640],
      children: [{ role: 'text', text: '15 minutes ahead', inline: true }],
    });
  });

  it('has a root on an empty screen', () => {
    const { tree } = buildView({ width: 10, height: 20, windows: [] }, { firstRef: 3, format: 'json' });
    expect(tree).toMatchObject({ id: 'node-3', role: 'screen', children: [] });
  });

  it('leaves no text of the screen in the stored refs', () => {
    expect(JSON.stringify(look(fixture('sign-in-keyboard'), 'json').refs)).not.toMatch(/example|Email|Welcome/);
  });
});

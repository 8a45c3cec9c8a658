import { describe, expect, it } from 'vitest';
import { decodeDump } from '../../core/screen/decode.js';
import { DUMP_LIMITS, parseDump } from '../../core/screen/parse.js';
import { hierarchy, node, page } from './dumps.js';
import { failure, fixture, look } from './look.js';

const chat = fixture('chat-landscape');
const TRACE =
  'java.io.FileNotFoundException: theme.xml\n\tat java.io.FileInputStream.<init>(FileInputStream.java:160)\n';

describe('the same tree from', () => {
  it.each<[string, Buffer]>([
    ['a stack trace before the XML', Buffer.from(TRACE + chat)],
    ['a status line after it', Buffer.from(`${chat.trim()}UI hierchary dumped to: /dev/tty\n${TRACE}`)],
    ['a byte-order mark', Buffer.from(`\ufeff${chat}`)],
    ['UTF-16LE', Buffer.from(`\ufeff${chat}`, 'utf16le')],
    ['UTF-16BE', Buffer.from(`\ufeff${chat}`, 'utf16le').swap16()],
    ['doubled carriage returns', Buffer.from(chat.replaceAll('\n', '\r\r\n'))],
    ['an emoji in hexadecimal surrogates', Buffer.from(chat.replace('&#55357;&#56832;', '&#xD83D;&#xde00;'))],
    ['an emoji as itself', Buffer.from(chat.replace('&#55357;&#56832;', '😀'))],
    ['a commented-out node', Buffer.from(chat.replace('</hierarchy>', '<!-- <node></node> --></hierarchy>'))],
  ])('%s', (_, bytes) => {
    expect(parseDump(decodeDump(bytes))).toEqual(parseDump(chat));
  });
});

describe('windows', () => {
  it('are classified and ordered from the bottom, and the size covers them all', () => {
    const { width, height, windows } = parseDump(fixture('sign-in-keyboard'));
    expect([width, height]).toEqual([1080, 2400]);
    expect(windows.map(({ kind }) => kind)).toEqual(['app', 'keyboard', 'system_bar']);
  });

  it('of the system that fill the screen are not bars', () => {
    const shade = node('FrameLayout', [0, 0, 1000, 2000], { package: 'com.android.systemui' });
    const { windows } = parseDump(hierarchy(shade, node('FrameLayout', [0, 0, 1000, 2000])));
    expect(windows.at(-1)).toMatchObject({ kind: 'app', package: 'com.android.systemui' });
  });

  it('of a keyboard cover only as far as its keys reach', () => {
    const keys = node('FrameLayout', [0, 80, 1000, 2000], { 'resource-id': 'android:id/inputArea' }, [
      node('Button', [0, 1300, 100, 1400], { clickable: true }),
    ]);
    const { windows } = parseDump(hierarchy(keys, node('FrameLayout', [0, 0, 1000, 2000])));
    expect(windows[1]).toMatchObject({ kind: 'keyboard', bounds: { top: 1300, bottom: 2000 } });
  });

  it('may be missing altogether', () => {
    expect(look('<hierarchy rotation="0" />').text).toBe('[nothing readable]');
  });
});

describe('a password', () => {
  it('never enters the model, even where the app repeats it', () => {
    const field = node(
      'EditText',
      [0, 0, 900, 100],
      { password: true, text: 'hunter22', 'content-desc': 'hunter22, PIN' },
      [node('TextView', [0, 0, 900, 100], { text: 'hunter22' })],
    );
    const { layout, text } = look(page(field));
    expect(JSON.stringify(layout)).not.toContain('hunter22');
    expect(text).toContain('[password input filled]');
  });

  it('field that shows its hint is empty', () => {
    const field = node('EditText', [0, 0, 900, 100], { password: true, text: 'PIN', hint: 'PIN' });
    expect(look(page(field)).text).toBe('1 PIN [password input]');
  });
});

describe('a dump that cannot be read', () => {
  const leaf = node('TextView', [0, 0, 9, 9], { text: 'private words' });
  const nested = (depth: number) =>
    hierarchy('<node bounds="[0,0][9,9]" clickable="true">'.repeat(depth) + '</node>'.repeat(depth));

  it.each(
    [
      ['', 'invalid_request', /empty/],
      ['ERROR: could not get idle state.\n', 'invalid_request', /idle state/],
      ['ERROR: null root node returned by UiTestAutomationBridge.\n', 'invalid_request', /null root/],
      ['UI hierchary dumped to: /sdcard/window_dump.xml', 'invalid_request', /status line/],
      ['<html>private words</html>', 'invalid_request', /no <hierarchy>/],
      [page(leaf).slice(0, -30), 'invalid_request', /cut short/],
      [page(leaf).replace('</node>', ''), 'invalid_request', /damaged/],
      [page(leaf).replace('</node>', '</node></node>'), 'invalid_request', /damaged/],
      [page(leaf).replace('[0,0][9,9]', 'private words'), 'invalid_request', /bounds of node 2/],
      [page(leaf) + page(leaf), 'invalid_request', /several/],
      [`<!DOCTYPE a [<!ENTITY b "private words">]>${page(leaf)}`, 'invalid_request', /entity/],
      [nested(DUMP_LIMITS.depth + 1), 'too_large', /depth/],
      [page(leaf.repeat(DUMP_LIMITS.nodes)), 'too_large', /nodes/],
      [hierarchy(leaf.repeat(DUMP_LIMITS.windows + 1)), 'too_large', /windows/],
      [' '.repeat(DUMP_LIMITS.characters + 1), 'too_large', /characters/],
    ].map(([xml, code, cause]) => ({ xml: () => xml as string, code, cause })),
  )('is $code: $cause', ({ xml, code, cause }) => {
    const error = failure(() => parseDump(xml()));
    expect(error).toMatchObject({ code, message: expect.stringMatching(cause) });
    expect(error.message).not.toContain('private');
  });

  it('is not one that is just within the depth limit', () => {
    const deepest = look(nested(DUMP_LIMITS.depth));
    expect(deepest.lines).toHaveLength(DUMP_LIMITS.depth);
    expect(deepest.resolve(DUMP_LIMITS.depth).at).toEqual({ x: 4, y: 4 });
  });
});

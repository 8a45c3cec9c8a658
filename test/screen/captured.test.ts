import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import { describe, expect, it } from 'vitest';
import { isPresent } from '../../core/screen/targets.js';
import { flatten, lostActionable, lostLabels, takeCensus } from './census.js';
import { dumpNames, readDump, SCREENS } from './dumps.js';
import { look } from './look.js';

const screens = dumpNames(SCREENS).map((name) => ({ name, xml: readDump(SCREENS, name) }));

describe.each(screens)('$name', ({ xml }) => {
  it('keeps every visible label, and everything that can be acted on', () => {
    const { text, view } = look(xml);
    const census = takeCensus(xml);
    expect(lostLabels(census, text)).toEqual([]);
    expect(lostActionable(census, view, text)).toEqual([]);
  });

  it('takes a tap inside each node of its tree, and finds each by its text', () => {
    const { view, layout, resolve } = look(xml, 'json');
    for (const { id = '', text, bounds } of flatten(view.tree).filter((node) => !node.out_of_view)) {
      const { x, y } = resolve(id).at;
      expect(x >= bounds[0] && y >= bounds[1] && x < bounds[2] && y < bounds[3], id).toBe(true);
      if (text) expect(isPresent(layout, { text }, null), text).toBe(true);
    }
  });
});

it('costs 130 tokens a screen or fewer', () => {
  const tokens = screens.map(({ xml }) => countTokens(look(xml).text, { disallowedSpecial: new Set() }));
  expect(tokens.reduce((sum, count) => sum + count) / tokens.length).toBeLessThanOrEqual(130);
});

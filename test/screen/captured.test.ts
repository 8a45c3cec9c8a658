import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import { describe, expect, it } from 'vitest';
import { isPresent } from '../../core/screen/targets.js';
import { aimAtEveryRef } from './aim-at-refs.js';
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

  it('finds each node that is in sight by its text', () => {
    const { view, layout } = look(xml, 'json');
    for (const { text } of flatten(view.tree).filter((it) => it.text && !it.out_of_view && !it.covered)) {
      expect(isPresent(layout, { text }, null), text).toBe(true);
    }
  });

  it('sends no touch astray, and gives no two controls the same hint', () => {
    const aims = aimAtEveryRef(xml);
    expect(aims.filter(({ outcome }) => outcome === 'astray')).toEqual([]);
    const hints = aims.flatMap(({ hint }) => hint ?? []);
    expect(hints).toEqual([...new Set(hints)]);
  });
});

it('costs 110 tokens a screen or fewer', () => {
  const tokens = screens.map(({ xml }) => countTokens(look(xml).text, { disallowedSpecial: new Set() }));
  expect(tokens.reduce((sum, count) => sum + count) / tokens.length).toBeLessThanOrEqual(110);
});

import { expect, test } from 'vitest';
import { packagePath } from '../../store/package-path.js';
import { BREAKS } from './breaks/index.js';
import { CHECKS } from './checker/index.js';
import { patchedText } from './cluster.js';

test.each(Object.entries(BREAKS))('the break %s still applies to the build', (_name, { patches }) => {
  for (const patch of patches) expect(patchedText(packagePath('.'), patch)).toContain(patch.replace);
});

test('a patch that does not apply is an error', () => {
  const patch = { file: 'package.json', find: 'no such text', replace: '' };
  expect(() => patchedText(packagePath('.'), patch)).toThrow('no longer applies');
});

test('every check has a break that it must catch', () => {
  expect(new Set(Object.values(BREAKS).map((it) => it.check))).toEqual(new Set(Object.keys(CHECKS)));
});

import type { Target } from '../../core/actions.js';
import { FabricError } from '../../core/errors.js';
import { parseDump } from '../../core/screen/parse.js';
import { type Purpose, resolveTarget } from '../../core/screen/targets.js';
import { renderText } from '../../core/screen/text.js';
import { buildView } from '../../core/screen/view.js';
import { FIXTURES, readDump } from './dumps.js';

export const fixture = (name: string) => readDump(FIXTURES, `${name}.xml`);

/** One look at a dump, and a way to use its refs on that dump or on a later one. */
export function look(xml: string, format: 'text' | 'json' = 'text', firstRef = 1) {
  const layout = parseDump(xml);
  const view = buildView(layout, { firstRef, format });
  const refs = JSON.parse(JSON.stringify(view.refs));
  const text = renderText(view);
  const resolve = (target: Target | undefined, purpose: Purpose = 'tap', live?: string) =>
    resolveTarget(live ? parseDump(live) : layout, target, { purpose, refs });
  return { layout, view, refs, text, lines: text.split('\n'), resolve };
}

export function failure(work: () => unknown): FabricError {
  try {
    work();
  } catch (error) {
    if (error instanceof FabricError) return error;
    throw error;
  }
  throw new Error('expected a FabricError');
}

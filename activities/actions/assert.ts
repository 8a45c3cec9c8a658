import { ASSERTION_KINDS } from '../../core/actions.js';
import { type Assertion, checkAssertion, type Verdict } from '../../core/assertions.js';
import { Denial, FabricError } from '../../core/errors.js';
import { shortId } from '../../core/screen/labels.js';
import { COMPILED_ID } from '../confinement/find-target.js';
import { readScreen } from '../confinement/read-screen.js';
import { watchScreen } from '../confinement/watch-screen.js';
import type { ActionModule } from './action.js';

/** A selector's text is often the very value in question, so the trail names the target by its resource id alone. */
export const assert: ActionModule<Assertion, Assertion> = {
  async prepare(context, assertion) {
    const { draft, refs } = context;
    draft.detail = ASSERTION_KINDS.find((kind) => assertion[kind] !== undefined) ?? null;
    const screen = await readScreen(context).catch((error) => {
      // The app may yet come to the front.
      if (!(assertion.timeout && error instanceof Denial && error.code === 'app_not_allowed')) throw error;
    });
    if (!screen) return { effect: assertion };

    const { placed, found, failure } = checkAssertion(screen.layout, assertion, refs);
    const id = placed?.node.resourceId ?? '';
    if (COMPILED_ID.test(id)) draft.target = shortId(id);
    if (!failure) return { outcome: { foreground: screen.foreground, answer: { found } } };
    if (assertion.timeout) return { effect: assertion };
    throw failure;
  },

  async execute(context, assertion, fences) {
    let verdict: Verdict = { failure: new FabricError('AssertionFailed', 'An app outside this lease is in front.') };
    const outcome = await watchScreen(context, assertion.timeout ?? 0, fences, ({ layout }) => {
      verdict = checkAssertion(layout, assertion, context.refs);
      return !verdict.failure;
    });
    if (!outcome) throw verdict.failure;
    return 'foreground' in outcome ? { ...outcome, answer: { found: verdict.found } } : outcome;
  },
};

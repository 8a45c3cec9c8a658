// `npm run typecheck` compiles this. It fails if one of the marked lines stops being an error.
import * as z from 'zod';
import { MODULES } from '../../activities/actions/index.js';
import { defineAction } from '../../core/actions.js';
import { defineCaveat } from '../../core/caveats.js';

const shake = z.strictObject({ type: z.literal('shake') });
const [needs, readsTree, long, argument] = [[], false, false, null];
const [costs, changes, risk] = ['action', 'screen', 'unknown'] as const;
defineAction(shake, { needs, costs, changes, readsTree, long, risk, argument });
// @ts-expect-error An action must say what it needs.
defineAction(shake, { costs, changes, readsTree, long, risk, argument });
// @ts-expect-error An action must say what it costs.
defineAction(shake, { needs, changes, readsTree, long, risk, argument });
// @ts-expect-error An action must say what it may change.
defineAction(shake, { needs, costs, readsTree, long, risk, argument });
// @ts-expect-error An action must say whether it reads the tree.
defineAction(shake, { needs, costs, changes, long, risk, argument });
// @ts-expect-error An action must say whether it is long.
defineAction(shake, { needs, costs, changes, readsTree, risk, argument });
// @ts-expect-error An action must say whether it needs approval.
defineAction(shake, { needs, costs, changes, readsTree, long, argument });

const [narrows, check, words] = [() => true, () => false as const, () => ''];
defineCaveat(z.number(), { whenAbsent: 0, narrows, check, words });
// @ts-expect-error A caveat must say how a child may narrow it.
defineCaveat(z.number(), { whenAbsent: 0, check, words });
// @ts-expect-error A caveat must have a check.
defineCaveat(z.number(), { whenAbsent: 0, narrows, words });
// @ts-expect-error A caveat must have words for people.
defineCaveat(z.number(), { whenAbsent: 0, narrows, check });
// @ts-expect-error A caveat must say what a token without it has.
defineCaveat(z.number(), { narrows, check, words });

const { tap: _, ...withoutTap } = MODULES;
// @ts-expect-error Every action must have a module.
withoutTap satisfies typeof MODULES;

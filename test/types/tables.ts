// `npm run typecheck` compiles this. It fails if one of the marked lines stops being an error.
import * as z from 'zod';
import { MODULES } from '../../activities/actions/index.js';
import { defineAction } from '../../core/actions.js';
import { defineCaveat } from '../../core/caveats.js';

const shake = z.strictObject({ type: z.literal('shake') });
defineAction(shake, { needs: [], costs: 'action', changes: 'screen', long: false, risk: 'unknown', argument: null });
// @ts-expect-error An action must say what it needs.
defineAction(shake, { costs: 'action', changes: 'screen', long: false, risk: 'unknown', argument: null });
// @ts-expect-error An action must say what it costs.
defineAction(shake, { needs: [], changes: 'screen', long: false, risk: 'unknown', argument: null });
// @ts-expect-error An action must say what it may change.
defineAction(shake, { needs: [], costs: 'action', long: false, risk: 'unknown', argument: null });
// @ts-expect-error An action must say whether it is long.
defineAction(shake, { needs: [], costs: 'action', changes: 'screen', risk: 'unknown', argument: null });
// @ts-expect-error An action must say whether it needs approval.
defineAction(shake, { needs: [], costs: 'action', changes: 'screen', long: false, argument: null });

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

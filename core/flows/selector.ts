import * as z from 'zod';
import { count, text } from '../fields.js';

/** A selector with Maestro's fields and meaning. `text` and `id` are regular expressions that must match whole. */
export interface FlowSelector {
  text?: string;
  id?: string;
  /** From the top left, from 0. A negative one counts from the end. */
  index?: number;
  enabled?: boolean;
  checked?: boolean;
  focused?: boolean;
  selected?: boolean;
  width?: number;
  height?: number;
  tolerance?: number;
  above?: FlowSelector;
  below?: FlowSelector;
  leftOf?: FlowSelector;
  rightOf?: FlowSelector;
  childOf?: FlowSelector;
  containsChild?: FlowSelector;
  containsDescendants?: FlowSelector[];
}

export const STATES = ['enabled', 'checked', 'focused', 'selected'] as const;
export const SIZES = ['width', 'height', 'tolerance'] as const;
export const RELATIONS = ['above', 'below', 'leftOf', 'rightOf', 'childOf', 'containsChild'] as const;
export const MAX_PATTERN_LENGTH = 1000;
const MAX_SELECTORS = 16;

/** One optional field of the same kind under each name. */
export const optionalFields = <const Name extends string, Schema extends z.ZodType>(
  names: readonly Name[],
  schema: Schema,
) => Object.fromEntries(names.map((name) => [name, schema.optional()])) as Record<Name, z.ZodOptional<Schema>>;

const nested: z.ZodType<FlowSelector, FlowSelector> = z.lazy(() =>
  z
    .strictObject({
      ...optionalFields(['text', 'id'], text(MAX_PATTERN_LENGTH)),
      index: count(-10_000, 10_000).optional(),
      ...optionalFields(STATES, z.boolean()),
      ...optionalFields(SIZES, count(0, 100_000)),
      ...optionalFields(RELATIONS, nested),
      containsDescendants: z.array(nested).optional(),
    })
    .refine((it) => Object.keys(it).length > 0, 'a selector needs text, id or some other field'),
);

/** Counts without recursing, so that deep input cannot overflow the stack. */
function isSmall(selector: object): boolean {
  const found = [selector];
  let selectors = 0;
  for (const it of found) {
    if (!Array.isArray(it)) selectors++;
    if (selectors > MAX_SELECTORS || found.length > 2 * MAX_SELECTORS) return false;
    for (const inner of Object.values(it)) if (typeof inner === 'object' && inner !== null) found.push(inner);
  }
  return true;
}

export const flowSelectorSchema = z
  .looseObject({})
  .refine(isSmall, { error: `may hold ${MAX_SELECTORS} selectors in all`, abort: true })
  .pipe(nested as z.ZodType<FlowSelector, Record<string, unknown>>) as unknown as z.ZodType<FlowSelector, FlowSelector>;

import type { z } from 'zod';
import { FabricError } from './errors.js';

const MAX_PROBLEMS_SHOWN = 5;

interface Problem {
  field: string;
  message: string;
}

function problemsOf(issue: z.core.$ZodIssue, parent: PropertyKey[] = []): Problem[] {
  const path = [...parent, ...issue.path];
  const field = (...rest: string[]) => [...path.map(String), ...rest].join('.').slice(0, 120);
  if (issue.code === 'unrecognized_keys')
    return issue.keys.map((key) => ({ field: field(key), message: 'unknown field' }));
  if (issue.code === 'invalid_union') {
    // When only one alternative has the value's shape, its complaint is the useful one.
    const typed = issue.errors.filter((issues) => issues.every((it) => it.code !== 'invalid_type'));
    const near =
      typed.length > 1 ? typed.filter((issues) => issues.every((it) => it.code !== 'unrecognized_keys')) : typed;
    if (near.length === 1 && near[0]) return near[0].flatMap((it) => problemsOf(it, path));
  }
  return [{ field: field(), message: issue.message }];
}

/** Parses a caller's input, or throws `invalid_request` naming the fields. Values are never echoed. */
export function validate<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const parsed = schema.safeParse(input);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues
    .slice(0, MAX_PROBLEMS_SHOWN)
    .flatMap((issue) => problemsOf(issue))
    .slice(0, MAX_PROBLEMS_SHOWN);
  const message = problems.map((it) => `${it.field || 'body'}: ${it.message}`).join('; ');
  throw new FabricError('invalid_request', message, { field: problems[0]?.field });
}

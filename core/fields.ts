import * as z from 'zod';

/** Field schemas that several requests share. */

// NUL and lone surrogates survive neither PostgreSQL nor a device.
const UNSTORABLE = /[\0\p{Surrogate}]/u;

export const text = (maxLength: number) =>
  z
    .string()
    .max(maxLength)
    .refine((value) => !UNSTORABLE.test(value), 'must be valid Unicode without NUL characters');

export const packageName = z
  .string()
  .max(255)
  .regex(/^[A-Za-z]\w*(\.[A-Za-z]\w*)*$/, 'must be an Android package name, such as com.example.notes');

export const principalId = z
  .string()
  .min(1)
  .max(300)
  .refine(
    (value) => value === value.trim() && !/[\p{Cc}\p{Cf}\p{Surrogate}]/u.test(value),
    'must have no control or invisible characters, and no space at either end',
  );

/** Starts the name of an outside provider's subject, which keeps it apart from built-in ones. */
export const OUTSIDE_PREFIX = 'ext:';

/** A device id, kind or label, or a host's name. */
export const shortName = z
  .string()
  .max(255)
  .regex(/^\w[\w.:=@-]*$/, 'must start with a letter or digit, and hold only those and . : = @ _ -');

export const count = (min: number, max: number) => z.number().int().min(min).max(max);

export const isUuid = (id: string) => /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(id);

export const secretName = z
  .string()
  .regex(/^\w[\w.-]{0,63}$/, 'must be up to 64 letters, digits and . _ -, such as bank-password');

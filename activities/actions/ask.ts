import type { ActionOf } from '../../core/actions.js';
import type { Foreground } from '../../core/screen/model.js';
import { readingModule } from './action.js';

const UNKNOWN: Foreground = { package: null, screen: 'unknown', role: 'app' };

/** Admission holds this step until the owner has answered, and adds the answer to its result. */
export const ask = readingModule<ActionOf<'ask'>>(async ({ phone, draft, notes }, { message, kind = 'question' }) => {
  draft.detail = kind;
  notes.ask = { kind, message };
  // A locked phone cannot be read, and is one of the things to ask about.
  return { foreground: await phone.foreground().catch(() => UNKNOWN) };
});

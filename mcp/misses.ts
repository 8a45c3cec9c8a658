import { type ErrorCode, FabricError } from '../core/errors.js';
import { errorContent, look, said } from './answers.js';
import type { Answer } from './lease.js';
import type { LeasedPhone } from './leased-phone.js';

/** The failures whose advice is to look again. */
const MISSES: ErrorCode[] = ['ElementNotFound', 'SelectorNotFound', 'WaitTimeout'];

/** Answers a missed target with the error and then the screen, which saves the model the turn of asking for it. */
export async function explainMiss(phone: LeasedPhone, error: unknown): Promise<Answer> {
  if (!(error instanceof FabricError && MISSES.includes(error.code))) throw error;
  const screen = await look(phone).catch(() => {
    throw error;
  });
  const results = error.details?.results;
  const progress = Array.isArray(results)
    ? `Step ${results.length + 1} failed, and only those before it were done. `
    : '';
  return {
    isError: true,
    content: [...errorContent(error, phone.call), ...said(`${progress}The screen now:`), ...screen],
  };
}

import { InvalidArgumentError } from 'commander';
import type { ConfirmRule } from '../../core/approval.js';

/** Reads `APP` or `APP:LABEL,LABEL` into a rule. A label may hold spaces and colons. Each use of the option adds one. */
export const confirmRule =
  (field: 'labels' | 'except') =>
  (text: string, earlier: ConfirmRule[] = []): ConfirmRule[] => {
    const [, app, given] = /^\s*([^\s:,]+)\s*(?::(.*))?$/s.exec(text) ?? [];
    if (!app) throw new InvalidArgumentError("Give one package or '*', and repeat the option for another app.");
    if (given === undefined && field === 'labels') return [...earlier, { app }];
    // Quotes inside the argument would otherwise become part of the label, which would then match nothing.
    const labels = (given ?? '').split(',').map((label) => label.trim().replace(/^(["'])(.*)\1$/s, '$2'));
    if (!labels.some(Boolean)) throw new InvalidArgumentError(`Put labels after a colon, as in ${app}:Send,Pay.`);
    return [...earlier, { app, [field]: labels.filter(Boolean) }];
  };

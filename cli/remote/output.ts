import { ApiError } from '../../client/errors.js';
import { FabricError, messageOf } from '../../core/errors.js';

export interface OutputOptions {
  json?: boolean;
}

// Controls, and the marks that break a line or reorder the text around them.
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;
const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Agents and screens choose much of what is printed, and none of it may drive a terminal or forge a line. */
export const harmless = (text: string) => text.replace(UNSAFE, escaped);

/** The escapes are JSON's own, so this parses back to the same value. */
export const jsonText = (value: unknown, indent = 0) =>
  JSON.stringify(value, null, indent).split('\n').map(harmless).join('\n');

export function printLines(lines: string[]): void {
  if (lines.length > 0) process.stdout.write(`${lines.map(harmless).join('\n')}\n`);
}

export function print(options: OutputOptions, value: unknown, forPeople: () => string[]): void {
  if (options.json) process.stdout.write(`${jsonText(value, 2)}\n`);
  else printLines(forPeople());
}

/** One item of a stream: with --json, a line of JSON Lines. */
export function printItem(options: OutputOptions, value: unknown, forPeople: string): void {
  printLines([options.json ? jsonText(value) : forPeople]);
}

/** A remark for the person, kept out of what a pipe receives. */
export function remark(text: string): void {
  process.stderr.write(`${harmless(text)}\n`);
}

export const counted = (amount: number, noun: string) => `${amount} ${noun}${amount === 1 ? '' : 's'}`;

function report({ json }: OutputOptions, error: unknown): void {
  if (!(error instanceof FabricError)) remark(`phone-fabric: ${messageOf(error)}`);
  else if (json) remark(jsonText(ApiError.of(error).body));
  else {
    remark(`phone-fabric: ${error.code}: ${error.message}`);
    if (error.details && error.code !== 'invalid_request') remark(`  details: ${jsonText(error.details)}`);
    if (error instanceof ApiError && error.status >= 500 && error.requestId) remark(`  request: ${error.requestId}`);
  }
}

export async function reportingErrors(options: OutputOptions, run: () => Promise<void>): Promise<void> {
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // A reader such as `head` has had enough. That is no failure, but a full disk is.
    if (error.code !== 'EPIPE') report(options, error);
    process.exit(error.code === 'EPIPE' ? undefined : 1);
  });
  try {
    await run();
  } catch (error) {
    report(options, error);
    process.exitCode = 1;
  }
}

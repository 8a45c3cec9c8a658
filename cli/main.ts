#!/usr/bin/env node
import { Command } from 'commander';
import { messageOf } from '../core/errors.js';
import { registerDev } from './commands/dev.js';
import { registerScreen } from './commands/screen.js';

// Command modules only declare. Each imports its implementation when it runs, which keeps start-up short.
const program = new Command('phone-fabric')
  .description('An Android phone on a leash for AI agents')
  .showSuggestionAfterError();

registerDev(program);
registerScreen(program);

try {
  await program.parseAsync();
} catch (error) {
  console.error(`phone-fabric: ${messageOf(error)}`);
  process.exitCode = 1;
}

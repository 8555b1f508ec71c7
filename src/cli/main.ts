#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { messageOf } from '../api/reasons.js';
import { addControllerCommand } from './controller.js';
import { addDemoCommand } from './demo.js';

const { version, description } = createRequire(import.meta.url)('../../package.json') as Record<string, string>;

const program = new Command('outfitter')
  .description(description ?? '')
  .version(version ?? '')
  .showHelpAfterError('Add --help to see how it is used.');

addControllerCommand(program);
addDemoCommand(program);

try {
  await program.parseAsync();
} catch (error) {
  process.stderr.write(`error: ${messageOf(error)}\n`);
  process.exitCode = 1;
}

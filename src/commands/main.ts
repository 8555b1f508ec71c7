#!/usr/bin/env node
import { basename } from 'node:path';
import { messageOf } from '../lib/text.js';
import { createProgram } from './program.js';
import { warn } from './shared/terminal.js';

const isPlugin = basename(process.argv[1] ?? '') === 'kubectl-outfitter';
const program = createProgram(isPlugin ? 'kubectl outfitter' : 'outfitter');

// After `status`, --version is that command's flag. After any other it stays the program's.
program.enablePositionalOptions(process.argv[2] === 'status');

// A reader such as `head` may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? undefined : 2));

try {
  await program.parseAsync();
} catch (error) {
  warn(`error: ${messageOf(error)}`);
  process.exitCode ||= 1;
}

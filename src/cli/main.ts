#!/usr/bin/env node
import { createRequire } from 'node:module';
import { basename } from 'node:path';
import { Command } from 'commander';
import { messageOf } from '../api/reasons.js';
import { addApproveCommand } from './approve/command.js';
import { addCatalogCommand } from './catalog/command.js';
import { addControllerCommand } from './controller/command.js';
import { addDemoCommand } from './demo/command.js';
import { addDiffCommand } from './diff/command.js';
import { addLintCommand } from './lint/command.js';
import { addMigrateCommand } from './migrate/command.js';
import { addRenderCommand } from './render/command.js';
import { addRolloutCommand } from './rollout/command.js';
import { examples } from './shared-flags.js';
import { addStatusCommand } from './status/command.js';
import { warn } from './terminal.js';

const { version, description } = createRequire(import.meta.url)('../../package.json') as Record<string, string>;

const program = new Command(basename(process.argv[1] ?? '') === 'kubectl-outfitter' ? 'kubectl outfitter' : 'outfitter')
  .description(description ?? '')
  .version(version ?? '')
  .showHelpAfterError('Add --help to see how it is used.')
  .addHelpText(
    'after',
    examples(
      'outfitter demo',
      'outfitter lint fleet/ && outfitter diff -f fleet/',
      'outfitter rollout status network',
      'outfitter status -A',
    ),
  );

addDemoCommand(program);
addLintCommand(program);
addRenderCommand(program);
addDiffCommand(program);
addStatusCommand(program);
addRolloutCommand(program);
addApproveCommand(program);
addCatalogCommand(program);
addMigrateCommand(program);
addControllerCommand(program);

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? undefined : 2));

try {
  await program.parseAsync();
} catch (error) {
  warn(`error: ${messageOf(error)}`);
  process.exitCode ||= 1;
}

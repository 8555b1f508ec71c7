import { createRequire } from 'node:module';
import { packageFile } from '../lib/package-files.js';
import { addApproveCommand } from './approve/command.js';
import { addCatalogCommand } from './catalog/command.js';
import { addControllerCommand } from './controller/command.js';
import { addDemoCommand } from './demo/command.js';
import { addDiffCommand } from './diff/command.js';
import { addHistoryCommand } from './history/command.js';
import { addHoldsCommand } from './holds/command.js';
import { addLintCommand } from './lint/command.js';
import { addMigrateCommand } from './migrate/command.js';
import { addNotifyCommand } from './notify/command.js';
import { addOutdatedCommand } from './outdated/command.js';
import { addRenderCommand } from './render/command.js';
import { addRolloutCommand } from './rollout/command.js';
import { CliCommand } from './shared/cli-command.js';
import { addStatusCommand } from './status/command.js';
import { addUiCommand } from './ui/command.js';
import { addUpgradeCommand } from './upgrade/command.js';
import { addValuesCommand } from './values/command.js';

const { version, description } = createRequire(import.meta.url)('../../package.json') as Record<string, string>;

/** The program with all of its commands. main.ts runs it, and the manual's reference is generated from it. */
export function createProgram(name: string): CliCommand {
  const program = new CliCommand(name)
    .description(description ?? '')
    .version(version ?? '')
    .showHelpAfterError('Run with --help for usage.')
    .examples(
      'outfitter demo',
      'outfitter lint fleet/ && outfitter diff -f fleet/',
      'outfitter rollout status network',
      'outfitter status -A',
      'outfitter status -A --version cilium@1.16        # which clusters run it',
      'outfitter history --cluster edge-1 --since 12h   # what changed, and why',
    )
    .addHelpText('afterAll', `\nManual: ${packageFile('docs/README.md')}`);

  addDemoCommand(program);
  addUiCommand(program);
  addLintCommand(program);
  addRenderCommand(program);
  addValuesCommand(program);
  addDiffCommand(program);
  addStatusCommand(program);
  addHistoryCommand(program);
  addRolloutCommand(program);
  addApproveCommand(program);
  addNotifyCommand(program);
  addUpgradeCommand(program);
  addHoldsCommand(program);
  addCatalogCommand(program);
  addOutdatedCommand(program);
  addMigrateCommand(program);
  addControllerCommand(program);
  return program;
}

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { KUSTOMIZATION_NAMES } from '../../api/repository.js';
import { filenameOption, type RenderingFlags } from './flags.js';

/** A command with the conventions that Outfitter's commands share. Its subcommands are of this class too. */
export class CliCommand extends Command {
  /** The command lines that --help and the manual show. */
  exampleLines: string[] = [];

  override createCommand(name?: string): CliCommand {
    return new CliCommand(name);
  }

  addOptions(options: readonly Option[]): this {
    for (const option of options) this.addOption(option);
    return this;
  }

  /** Adds -k, which stands for -f with the folder's kustomization file. */
  addKustomizeOption(): this {
    const option = new Option('-k, --kustomize <folder...>', 'folders to build with kustomize, as kubectl does');
    return this.addOption(option).hook('preAction', (command) => {
      const { kustomize = [], filename = [] } = command.opts<{ kustomize?: string[]; filename?: string[] }>();
      const files = kustomize.map((folder) => {
        const file = KUSTOMIZATION_NAMES.map((name) => join(folder, name)).find((path) => existsSync(path));
        return file ?? command.error(`error: ${folder} has no kustomization.yaml`);
      });
      if (files.length > 0) command.setOptionValue('filename', [...files, ...filename]);
    });
  }

  /** Makes -f a required option unless --source is given. */
  requireFilesOrSource(): this {
    return this.hook('preAction', (command) => {
      const { filename, source } = command.opts<RenderingFlags>();
      if (filename.length === 0 && !source)
        command.error(`error: required option '${filenameOption().flags}' not specified`);
    });
  }

  /** For a command whose exit code 1 is an answer, such as "something would change". Any error then exits with 2. */
  actionWithExitCode<Args extends unknown[]>(run: (...args: Args) => Promise<number>): this {
    this.exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2));
    return this.action(async (...args: Args) => {
      // The code is set first, so that it stands if `run` throws.
      process.exitCode = 2;
      process.exitCode = await run(...args);
    });
  }

  examples(...lines: string[]): this {
    this.exampleLines = lines;
    return this.addHelpText('after', `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`);
  }
}

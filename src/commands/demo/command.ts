import { Option, type Command } from 'commander';
import { LOG_LEVELS } from '../shared/flag-values.js';
import { stopSignal } from '../shared/signals.js';
import type { Flags } from './run.js';

export function addDemoCommand(program: Command): void {
  program
    .command('demo')
    .description('Run a demo on local API servers that this command starts')
    .option('--keep', 'keep the servers and the controller running until Ctrl-C, and print their kubeconfigs')
    .option('--ui', 'as --keep, and also serve the web view of the fleet')
    .addOption(
      new Option('--log-level <level>', "minimum level in the controller's log file")
        .choices(LOG_LEVELS)
        .default('info'),
    )
    .action(async (flags: Flags) => {
      const signal = stopSignal();
      const { runDemo } = await import('./run.js');
      try {
        await runDemo(flags, signal);
      } catch (error) {
        if (!signal.aborted) throw error;
        process.stderr.write('Interrupted. Nothing is left running.\n');
        process.exitCode = signal.reason as number;
      }
    });
}

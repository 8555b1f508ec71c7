import type { CliCommand } from '../shared/cli-command.js';
import { stopSignal } from '../shared/signals.js';
import { DEMO_OPTIONS, type DemoFlags } from './flags.js';

export function addDemoCommand(program: CliCommand): void {
  program
    .command('demo')
    .description('Run a demo on local API servers that this command starts')
    .addOptions(DEMO_OPTIONS)
    .action(async (flags: DemoFlags) => {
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

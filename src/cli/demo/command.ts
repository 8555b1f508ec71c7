import type { Command } from 'commander';
import { stopSignal } from '../signals.js';

export function addDemoCommand(program: Command): void {
  program
    .command('demo')
    .description('Run a demo on local API servers that this command starts')
    .option('--keep', 'keep the servers and the controller running until Ctrl-C, and print their kubeconfigs')
    .action(async ({ keep = false }: { keep?: boolean }) => {
      const signal = stopSignal();
      const { runDemo } = await import('./run.js');
      try {
        await runDemo(keep, signal);
      } catch (error) {
        if (!signal.aborted) throw error;
        process.stderr.write('Interrupted. Nothing is left running.\n');
        process.exitCode = signal.reason as number;
      }
    });
}

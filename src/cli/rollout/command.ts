import type { Command } from 'commander';
import { milliseconds, setName, trueOrFalse } from '../flag-values.js';
import type * as Run from './run.js';
import { examples, outputOption, withServer } from '../shared-flags.js';

export function addRolloutCommand(program: Command): void {
  const rollout = program
    .command('rollout')
    .summary("Follow, pause, resume or undo a set's rollout")
    .description("Follow and steer a set's rollout. None of these changes the set, so GitOps does not revert them.")
    .addHelpText(
      'after',
      examples(
        'outfitter rollout status network -n fleet',
        'outfitter rollout history network',
        'outfitter rollout undo network',
        'outfitter rollout resume network',
      ),
    );
  const add = (name: keyof typeof Run, description: string, ...lines: string[]): Command =>
    withServer(rollout.command(name).description(description).argument('<set>', "the set's name", setName))
      .addHelpText('after', examples(...lines.map((line) => `outfitter rollout ${name} ${line}`)))
      .action(async (set: string, flags: Run.Flags) => (await import('./run.js'))[name](set, flags));
  add(
    'status',
    'Follow it to its end. It exits with 1 if the rollout has stopped',
    'network --timeout 1h',
    'network --watch=false -o json',
  )
    .option('-w, --watch [bool]', 'wait for the end', trueOrFalse, true)
    .option('--timeout <duration>', 'how long to wait, after which it exits with 1', milliseconds)
    .addOption(outputOption());
  add('history', 'List the stored revisions', 'network', 'network --revision 3')
    .option('--revision <number|id>', "print that revision's spec")
    .addOption(outputOption());
  add('pause', 'Give no more clusters their turn. Repairs go on', 'network');
  add(
    'resume',
    'Lift a pause, go on in spite of the clusters that have failed, or after a rollback try again',
    'network',
    'network --skip-wave',
  ).option('--skip-wave', 'count the current wave as done, whatever its clusters say');
  add('undo', 'Return every cluster to the last good revision at once', 'network', 'network --to-revision 3').option(
    '--to-revision <number|id>',
    'go to that revision, by way of the waves unless it is the last good one',
  );
}

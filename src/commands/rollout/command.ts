import { milliseconds, setName, trueOrFalse } from '../shared/flag-values.js';
import type { CliCommand } from '../shared/flags.js';
import type * as Diff from './diff.js';
import type * as Run from './run.js';

export function addRolloutCommand(program: CliCommand): void {
  const rollout = program
    .command('rollout')
    .summary("Watch, pause, resume or undo a set's rollout, or compare revisions")
    .description("Manage a set's rollout. These commands do not edit the set, so GitOps tools do not revert them.")
    .examples(
      'outfitter rollout status network -n fleet',
      'outfitter rollout history network',
      'outfitter rollout diff network 3 4',
      'outfitter rollout undo network',
      'outfitter rollout resume network',
    );
  const add = (name: keyof typeof Run, description: string, ...exampleFlags: string[]): CliCommand =>
    rollout
      .command(name)
      .description(description)
      .argument('<set>', 'name of the set', setName)
      .serverOptions()
      .examples(...['', ...exampleFlags].map((flags) => `outfitter rollout ${name} network ${flags}`.trim()))
      .action(async (set: string, flags: Run.Flags) => (await import('./run.js'))[name](set, flags));
  add(
    'status',
    'Watch the rollout until it ends. Exits with 1 if it or the set has failed',
    '--timeout 1h',
    '--watch=false -o json',
  )
    .option('-w, --watch [bool]', 'wait for the rollout to end', trueOrFalse, true)
    .option('--timeout <duration>', 'stop waiting after this long, and exit with 1', milliseconds)
    .outputOption();
  add('history', 'List the stored revisions', '--revision 3')
    .option('--revision <number|id>', 'print the spec of this revision')
    .outputOption();
  rollout
    .command('diff')
    .description('Show what differs between two stored revisions. Secret values are hidden')
    .argument('<set>', 'name of the set', setName)
    .argument('[from]', 'number or id of a revision (default: the one before the newest)')
    .argument('[to]', 'number or id of a revision (default: the newest)')
    .outputOption()
    .serverOptions()
    .examples('outfitter rollout diff network', 'outfitter rollout diff network 3 4 -o json')
    .action(async (set: string, from: string | undefined, to: string | undefined, flags: Diff.Flags) =>
      (await import('./diff.js')).runDiff(set, { from, to }, flags),
    );
  add('pause', 'Stop updating further clusters. Drift is still repaired');
  add('resume', 'Continue after a pause or past failed clusters, or retry after a rollback', '--skip-wave').option(
    '--skip-wave',
    'treat the current wave as done, whatever the state of its clusters',
  );
  add('undo', 'Return all clusters to the last good revision at once', '--to-revision 3').option(
    '--to-revision <number|id>',
    'go to this revision instead, through the waves unless it is the last good one',
  );
}

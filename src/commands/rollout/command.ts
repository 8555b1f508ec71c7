import type { CliCommand } from '../shared/cli-command.js';
import { setName } from '../shared/flag-values.js';
import { SERVER_OPTIONS, type ServerFlags } from '../shared/flags.js';
import {
  RESUME_OPTIONS,
  ROLLOUT_DIFF_OPTIONS,
  ROLLOUT_HISTORY_OPTIONS,
  ROLLOUT_STATUS_OPTIONS,
  UNDO_OPTIONS,
  type ResumeFlags,
  type RolloutDiffFlags,
  type RolloutHistoryFlags,
  type RolloutStatusFlags,
  type UndoFlags,
} from './flags.js';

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
  addReadingCommands(rollout);
  addSteeringCommands(rollout);
}

function addReadingCommands(rollout: CliCommand): void {
  addSetCommand(rollout, 'status', '--timeout 1h', '--watch=false -o json')
    .description('Watch the rollout until it ends. Exits with 1 if it or the set has failed')
    .addOptions(ROLLOUT_STATUS_OPTIONS)
    .action(async (set: string, flags: RolloutStatusFlags) =>
      (await import('./status.js')).runRolloutStatus(set, flags),
    );
  addSetCommand(rollout, 'history', '--revision 3')
    .description('List the stored revisions')
    .addOptions(ROLLOUT_HISTORY_OPTIONS)
    .action(async (set: string, flags: RolloutHistoryFlags) =>
      (await import('./revisions.js')).runRolloutHistory(set, flags),
    );
  addSetCommand(rollout, 'diff', '3 4 -o json')
    .description('Show what differs between two stored revisions. Secret values are hidden')
    .argument('[from]', 'number or id of a revision (default: the last good one before the newest)')
    .argument('[to]', 'number or id of a revision (default: the newest)')
    .addOptions(ROLLOUT_DIFF_OPTIONS)
    .action(async (set: string, from: string | undefined, to: string | undefined, flags: RolloutDiffFlags) =>
      (await import('./revisions.js')).runRolloutDiff(set, { from, to }, flags),
    );
}

function addSteeringCommands(rollout: CliCommand): void {
  addSetCommand(rollout, 'pause')
    .description('Stop updating further clusters. Drift is still repaired')
    .addOptions(SERVER_OPTIONS)
    .action(async (set: string, flags: ServerFlags) => (await import('./steer.js')).runPause(set, flags));
  addSetCommand(rollout, 'resume', '--skip-wave')
    .description('Continue after a pause or past failed clusters, or retry after a rollback')
    .addOptions(RESUME_OPTIONS)
    .action(async (set: string, flags: ResumeFlags) => (await import('./steer.js')).runResume(set, flags));
  addSetCommand(rollout, 'undo', '--to-revision 3')
    .description('Return all clusters to the last good revision at once')
    .addOptions(UNDO_OPTIONS)
    .action(async (set: string, flags: UndoFlags) => (await import('./steer.js')).runUndo(set, flags));
}

/** Adds a subcommand that takes a set. Its examples are the bare command, and the command with each of `variants`. */
function addSetCommand(rollout: CliCommand, name: string, ...variants: string[]): CliCommand {
  const example = `outfitter rollout ${name} network`;
  return rollout
    .command(name)
    .argument('<set>', 'name of the set', setName)
    .examples(example, ...variants.map((variant) => `${example} ${variant}`));
}

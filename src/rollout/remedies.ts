// The commands for a rollout that waits for a person. Statuses, the commands, the page and the messages all give these.
import type { PendingApproval } from '../api/approvals.js';
import type { NamespacedName } from '../api/object.js';
import type { RolloutStatus } from '../api/rollout.js';

export interface Remedy {
  purpose: string;
  command: string;
}

export function suggestRemedies(set: NamespacedName, rollout: RolloutStatus | undefined): Remedy[] {
  const remedy = (purpose: string, verb: string, flags?: string): Remedy => ({
    purpose,
    command: rolloutCommand(set, verb, flags),
  });
  const compare = remedy('See what the revision changed', 'diff');
  switch (rollout?.phase) {
    case 'Halted': {
      const undo = rollout.lastGoodRevision
        ? remedy('Return to the last good revision', 'undo')
        : remedy('No revision is known to be good. To find an earlier one for undo --to-revision', 'history');
      return [compare, undo, remedy('Go on regardless', 'resume')];
    }
    case 'Held':
      return [remedy('Go on without that wave', 'resume', '--skip-wave')];
    case 'Paused':
      return [remedy('Go on', 'resume')];
    case 'RolledBack':
    case 'Undone':
      return [compare, remedy('Try the same revision again', 'resume')];
    default:
      return [];
  }
}

/** The commands that show, line by line, what a wave's approval lets through. */
export function comparisonCommands(set: NamespacedName, { revision, from = [] }: PendingApproval): string[] {
  return from.map((running) => rolloutCommand(set, 'diff', `${running} ${revision}`));
}

/** Adds to the message of a rollout that has one way to go on the command for that. */
export function withWayOut(status: RolloutStatus, set: NamespacedName): RolloutStatus {
  const [only, other] = suggestRemedies(set, status);
  if (!only || other) return status;
  return { ...status, message: `${status.message}. To ${only.purpose.toLowerCase()}, run: ${only.command}` };
}

function rolloutCommand({ name, namespace }: NamespacedName, verb: string, flags = ''): string {
  return `outfitter rollout ${verb} ${name} -n ${namespace} ${flags}`.trimEnd();
}

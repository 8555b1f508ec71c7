// Splits a cluster's changes into those that are made now and those that wait.
import { canonicalJson } from '../../lib/json.js';
import type { ObjectChange, PairDiff } from './results.js';

/**
 * The diff of a cluster that stays at its revision until `gate` opens. `now` is what the files do to that revision, and
 * `eventual` how the cluster ends up.
 */
export function inTwoParts(eventual: PairDiff, now: PairDiff | undefined, gate: string): PairDiff {
  const immediate = now?.changes ?? [];
  const later = eventual.changes.flatMap((change) => {
    const rest = withoutFieldsOf(
      change,
      immediate.find(({ action, object }) => action === change.action && object === change.object),
    );
    return rest ? waitingFor(rest, gate) : [];
  });
  const isKnown = ({ message }: { message: string }): boolean =>
    eventual.problems.some((other) => other.message === message);
  const problems = [...eventual.problems, ...(now?.problems ?? []).filter((problem) => !isKnown(problem))];
  return { ...eventual, changes: [...immediate, ...later], problems };
}

/** Undefined if `made` has all of the change. */
function withoutFieldsOf(change: ObjectChange, made: ObjectChange | undefined): ObjectChange | undefined {
  if (!made) return change;
  const done = new Set(made.fields?.map(canonicalJson));
  const fields = change.fields?.filter((field) => !done.has(canonicalJson(field))) ?? [];
  return fields.length > 0 ? { ...change, fields } : undefined;
}

/** What a revision drops is pruned only once the cluster's wave has passed. */
export function withLaterDeletions(diff: PairDiff, gate: string): PairDiff {
  const changes = diff.changes.map((change) => (change.action === 'delete' ? waitingFor(change, gate) : change));
  return { ...diff, changes };
}

function waitingFor(change: ObjectChange, gate: string): ObjectChange {
  return { ...change, after: change.after ? `${gate}, and ${change.after}` : gate };
}

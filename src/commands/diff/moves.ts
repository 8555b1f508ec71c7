// What a reader of a diff must see first: a cluster that changes its layers, and a version that goes down.
import type { LayerSelection } from '../../api/layers.js';
import { describeEntry, sameEntry, type EntryId } from '../../api/set.js';
import { isLowerVersion } from '../../api/source-marks.js';

/** A set on one cluster, before or after the change. */
interface Standing {
  selection?: LayerSelection;
  entries: readonly (EntryId & { version?: string })[];
}

/** There are none for a first install. */
export function describeMoves(before: Standing | undefined, after: Standing | undefined): string[] {
  if (!before || !after) return [];
  const downgrades = after.entries.flatMap((entry) => {
    const installed = before.entries.find((other) => sameEntry(other, entry))?.version;
    if (!isLowerVersion(entry.version, installed)) return [];
    return `${describeEntry(entry)} is downgraded from ${installed} to ${entry.version}`;
  });
  const moves = [
    describeMove('layer', before.selection?.layers, after.selection?.layers),
    describeMove('value file', before.selection?.valueFiles, after.selection?.valueFiles),
  ];
  return [...moves.filter((move) => move !== undefined), ...downgrades];
}

function describeMove(noun: string, before: string[] = [], after: string[] = []): string | undefined {
  const name = (names: string[]): string => `the ${noun}${names.length > 1 ? 's' : ''} ${names.join(' and ')}`;
  const left = before.filter((other) => !after.includes(other));
  const joined = after.filter((other) => !before.includes(other));
  if (left.length > 0 && joined.length > 0) return `moves from ${name(left)} to ${name(joined)}`;
  if (left.length > 0) return `loses ${name(left)}`;
  return joined.length > 0 ? `gets ${name(joined)}` : undefined;
}

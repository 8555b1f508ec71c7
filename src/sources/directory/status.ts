import type { ConditionState } from '../../api/conditions.js';
import { shortRevision } from '../../api/repository.js';
import type { SetStatus } from '../../api/set.js';
import { count, firstFew } from '../../lib/text.js';
import type { StoredDirectory } from './stored.js';

/** A Directory entry of a set, with what is stored of it if anything is. */
export type DirectoryState = { name: string } & Pick<StoredDirectory, 'build' | 'failure'>;

/** The set's `status.directories`. Undefined if it has no Directory. */
export function directoryStatuses(states: readonly DirectoryState[]): SetStatus['directories'] {
  if (states.length === 0) return undefined;
  return states.map(({ name, build, failure }) => ({ name, revision: build?.revision, rejected: failure?.revision }));
}

/** The set's condition DirectoriesCurrent, for a set that has a Directory. */
export function directoriesCondition(states: readonly DirectoryState[]): ConditionState {
  const behind = states.filter(({ build, failure }) => failure ?? !build);
  if (behind.length === 0)
    return {
      status: 'True',
      reason: 'Built',
      message: `${count(states.length, 'folder')} built at ${listCommits(states)}`,
    };
  const causes = behind.map(({ name, failure }) => failure?.message ?? `Directory ${name} has not been built yet`);
  const inUse = listCommits(behind);
  const fallback = inUse ? `. The build at ${inUse} stays in use` : '';
  const reason = behind.find(({ failure }) => failure)?.failure?.reason ?? 'Progressing';
  return { status: 'False', reason, message: firstFew([...new Set(causes)]) + fallback };
}

function listCommits(states: readonly DirectoryState[]): string {
  const builds = states.map(({ build }) => build).filter((build) => build !== undefined);
  return [...new Set(builds.map(({ revision }) => shortRevision(revision)))].join(' and ');
}

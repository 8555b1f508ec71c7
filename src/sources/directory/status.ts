import type { ConditionState } from '../../api/conditions.js';
import { shortRevision } from '../../api/repository.js';
import type { SetStatus } from '../../api/set.js';
import { count, firstFew } from '../../lib/text.js';
import type { RepositoryPart } from './parts.js';
import type { StoredDirectory } from './stored.js';

/** A part of a repository that a set takes, with what is stored of it if anything is. */
export type DirectoryState = { part: RepositoryPart } & Pick<StoredDirectory, 'build' | 'failure'>;

/** The set's `status.directories`. Undefined if it takes nothing from a repository. */
export function directoryStatuses(states: readonly DirectoryState[]): SetStatus['directories'] {
  if (states.length === 0) return undefined;
  return states.map(({ part, build, failure }) => ({
    name: part.name,
    path: part.kind !== 'ValueFile' && part.isVariant ? part.path : undefined,
    revision: build?.revision,
    rejected: failure?.revision,
  }));
}

/** The set's condition DirectoriesCurrent, for a set that has a Directory or value files. */
export function directoriesCondition(states: readonly DirectoryState[]): ConditionState {
  const behind = states.filter(({ build, failure }) => failure ?? !build);
  if (behind.length === 0)
    return {
      status: 'True',
      reason: 'Built',
      message: `${countParts(states)} built at ${listCommits(states)}`,
    };
  const causes = behind.map(({ part, failure }) => failure?.message ?? `${part.place} has not been built yet`);
  const inUse = listCommits(behind);
  const fallback = inUse ? `. The build at ${inUse} stays in use` : '';
  const reason = behind.find(({ failure }) => failure)?.failure?.reason ?? 'Progressing';
  return { status: 'False', reason, message: firstFew([...new Set(causes)]) + fallback };
}

function countParts(states: readonly DirectoryState[]): string {
  const folders = states.filter(({ part }) => part.kind !== 'ValueFile');
  const files = states.filter(({ part }) => part.kind === 'ValueFile').flatMap(({ build }) => build?.files ?? []);
  if (folders.length === states.length) return count(folders.length, 'folder');
  return `${folders.length > 0 ? `${count(folders.length, 'folder')} and ` : ''}${count(files.length, 'value file')}`;
}

function listCommits(states: readonly DirectoryState[]): string {
  const builds = states.map(({ build }) => build).filter((build) => build !== undefined);
  return [...new Set(builds.map(({ revision }) => shortRevision(revision)))].join(' and ');
}

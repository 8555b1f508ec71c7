import type { ConditionState } from '../../api/conditions.js';
import { shortRevision } from '../../api/repository.js';
import type { SetStatus } from '../../api/set.js';
import { count, firstFew } from '../../lib/text.js';
import type { StoredDirectory } from '../../sources/directory/stored.js';

/** A Directory entry of a set, with what is stored of it if anything is. */
export type DirectoryState = { name: string } & Pick<StoredDirectory, 'build' | 'failure'>;

/** The set's `status.directories`, and its condition DirectoriesCurrent. Empty if it has no Directory. */
export function directoryStatusOf(states: readonly DirectoryState[]): {
  directories?: SetStatus['directories'];
  condition?: ConditionState;
} {
  if (states.length === 0) return {};
  const directories = states.map(({ name, build, failure }) => ({
    name,
    revision: build?.revision,
    rejected: failure?.revision,
  }));
  const inUse = (some: readonly DirectoryState[]): string =>
    [...new Set(some.flatMap(({ build }) => (build ? shortRevision(build.revision) : [])))].join(' and ');
  const behind = states.filter(({ build, failure }) => failure ?? !build);
  if (behind.length === 0) {
    const message = `${count(states.length, 'folder')} built at ${inUse(states)}`;
    return { directories, condition: { status: 'True', reason: 'Built', message } };
  }
  const causes = [
    ...new Set(behind.map(({ name, failure }) => failure?.message ?? `Directory ${name} has not been built yet`)),
  ];
  const fallback = inUse(behind) && `. The build at ${inUse(behind)} stays in use`;
  const reason = behind.find(({ failure }) => failure)?.failure?.reason ?? 'Progressing';
  return { directories, condition: { status: 'False', reason, message: firstFew(causes) + fallback } };
}

import { isProblem, newProblem } from '../../api/reasons.js';
import { describeEntry } from '../../api/set.js';
import type { SourceKind } from '../source-kind.js';
import { digestOfDirectoryEntry, filesOfBuild, findStoredDirectory, type StoredDirectories } from './stored.js';

export interface DirectoryReaders {
  directories: Pick<StoredDirectories, 'read'>;
}

/** A folder of a repository. One controller builds and stores it, and everything else reads what is stored. */
export const directoryKind: SourceKind<DirectoryReaders> = {
  sourceRef: ({ sourceRef }) => sourceRef,
  async fetch(entry, set, { directories }, track) {
    const stored = await directories.read(set, track);
    if (isProblem(stored)) return stored;
    const { build, failure } = findStoredDirectory(stored, entry) ?? {};
    if (!build && failure) return { ...failure, ...newProblem(failure.reason, failure.message) };
    if (!build) return newProblem('Progressing', `${describeEntry(entry)} has not been built yet`);
    const copy = { asked: digestOfDirectoryEntry(entry), fetchedAt: build.fetchedAt };
    return { files: filesOfBuild(entry, build.files), substitute: entry.substitute, copy };
  },
  async commitOf(entry, set, { directories }, track) {
    return findStoredDirectory(await directories.read(set, track), entry)?.build?.revision;
  },
};

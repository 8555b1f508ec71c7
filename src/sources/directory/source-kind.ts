import { isProblem } from '../../api/reasons.js';
import type { SourceKind } from '../source-kind.js';
import { directoryPart } from './parts.js';
import { filesOfBuild, findStoredDirectory, requireBuild, type StoredDirectories } from './stored.js';

export interface DirectoryReaders {
  directories: Pick<StoredDirectories, 'read'>;
}

/** A folder of a repository. One controller builds and stores it, and everything else reads what is stored. */
export const directoryKind: SourceKind<DirectoryReaders> = {
  sourceRef: ({ sourceRef }) => sourceRef,
  async fetch(entry, set, { directories }, track) {
    const part = directoryPart(entry, set.spec);
    const build = requireBuild(await directories.read(set, track), part);
    if (isProblem(build)) return build;
    const copy = { asked: part.asked, fetchedAt: build.fetchedAt, bases: build.bases };
    return { files: filesOfBuild(entry, build.files), substitute: entry.substitute, copy, secretUid: build.salt };
  },
  async commitOf(entry, set, { directories }, track) {
    return findStoredDirectory(await directories.read(set, track), directoryPart(entry, set.spec))?.build?.revision;
  },
};

import type { Origin, Problem } from '../api/reasons.js';
import type { ResourceRef, ResourceSet } from '../api/set.js';
import type { ReadMark } from '../api/source-marks.js';
import type { Artifact } from '../manifests/job.js';
import type { Track } from '../runtime/dependencies.js';

/** Describes the copy of what a repository sent, for an entry that is read from one. `asked` is what the entry asked for. */
export type Copy = Pick<ReadMark, 'asked' | 'fetchedAt' | 'version' | 'bases'>;

/** `secretUid` salts the revision's id, if the entry is a Secret or has decrypted content. */
type Fetched = Artifact & { archive?: Buffer; copy?: Copy; secretUid?: string };

/**
 * One `kind` of a set's `resources`. `Readers` is what the kind reads through. A new kind needs its fields in api/set.ts, a
 * source-kind.ts in its own folder, and a line in revisions/source-kinds.ts.
 */
export interface SourceKind<Readers> {
  /** The object in the set's namespace that contains the entry's files, if there is one. */
  sourceRef(entry: ResourceRef): Origin['source'];
  /** Reads what all of the set's clusters share. The result, with any chart's archive, becomes a part of the set's revision. */
  fetch(entry: ResourceRef, set: ResourceSet, readers: Readers, track: Track): Promise<Fetched | Problem>;
  /** The commit of its `sourceRef` that the entry is at, if that is a repository. */
  commitOf?(entry: ResourceRef, set: ResourceSet, readers: Readers, track: Track): Promise<string | undefined>;
}

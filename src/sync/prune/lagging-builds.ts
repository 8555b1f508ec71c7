// A commit may move an object from one folder to another. So nothing is deleted while an entry on the cluster has an older
// build of the repository than the newest commit: that entry may be broken, suspended or not built yet.
import type { InventoryObject } from '../../api/inventory.js';
import { keyOf, relativeName } from '../../api/object.js';
import { newProblem } from '../../api/reasons.js';
import { shortRevision, type SourceRef } from '../../api/repository.js';
import { describeEntry, isData, sameEntry, type EntryId, type ResourceSet } from '../../api/set.js';
import { isWanted } from '../../fleet/pairing.js';
import { whyPaused } from '../../fleet/pauses.js';
import type { RevisionReader } from '../../revisions/reader.js';
import { SOURCE_KINDS } from '../../revisions/source-kinds.js';
import type { Track } from '../../runtime/dependencies.js';
import type { Engine } from '../engine.js';
import type { BindingScope } from '../scope.js';
import type { PruneWait } from './plan.js';

/** A commit that every entry from this repository must be at. */
interface NewestCommit {
  identity: string;
  commit: string;
}

/** One entry of a set, and the commit of its repository that it was built from. */
interface EntryBuild {
  entry: EntryId;
  source: SourceRef;
  commit: string;
}

const KINDS_FROM_REPOSITORIES = ['Addon', 'Directory'];

/** Why deleting `dropped` must wait, in a prune or an uninstall, if a build lags. */
export async function checkBuilds(
  { fleet, revisions }: Engine,
  scope: Pick<BindingScope, 'set' | 'cluster' | 'track'>,
  dropped: readonly InventoryObject[],
): Promise<PruneWait | undefined> {
  const { cluster, track } = scope;
  const set = fleet.sets.get(scope.set.metadata) ?? scope.set;
  const newest = await findNewestCommits(revisions, set, track);
  const isOriginUnknown = dropped.some((object) => hasUnknownOrigin(object, set));
  if (newest.length === 0 && !isOriginUnknown) return undefined;

  const wanted = fleet.setsOn(cluster).filter(({ pair }) => isWanted(fleet.pairing(pair)));
  for (const { set: reader } of wanted) {
    for (const build of await revisions.commitsOf(reader, track)) {
      const { identity, head } = await revisions.repositoryState(reader.metadata.namespace, build.source, track);
      const expected = newest.filter((known) => known.identity === identity).map(({ commit }) => commit);
      const mayBeOrigin = isOriginUnknown || expected.length > 0;
      if (head && mayBeOrigin) expected.push(head);
      if (expected.some((commit) => commit !== build.commit)) return waitForBuild(set, reader, build);
    }
  }
  return undefined;
}

/** An entry that has left the set no longer says which repository it read, so its objects may have come from any. */
function hasUnknownOrigin({ entry }: InventoryObject, { spec }: ResourceSet): boolean {
  return KINDS_FROM_REPOSITORIES.includes(entry.kind) && !spec.resources.some((listed) => sameEntry(listed, entry));
}

/** `reader` is the set whose build lags. */
function waitForBuild(set: ResourceSet, reader: ResourceSet, { entry, source, commit }: EntryBuild): PruneWait {
  const name = relativeName(reader.metadata, set.metadata.namespace);
  const isOwn = keyOf(reader.metadata) === keyOf(set.metadata);
  const advice =
    whyPaused({ set: reader }) && !isOwn ? '. That set is paused, and builds nothing until it is resumed' : '';
  const message = `Nothing is deleted while ${describeEntry(entry)} of ClusterResourceSet ${name} is at another commit of ${describeEntry(source)}, ${shortRevision(commit)}, since the objects may have moved there${advice}`;
  return newProblem('PruneHeld', message);
}

/**
 * The head of each repository that the set reads. The set's own build counts only where the head is not known, since a
 * set that is being deleted builds nothing more.
 */
async function findNewestCommits(revisions: RevisionReader, set: ResourceSet, track: Track): Promise<NewestCommit[]> {
  const built = await revisions.commitsOf(set, track);
  const newest: NewestCommit[] = [];
  const ofEntries = set.spec.resources
    .filter((entry) => !isData(entry))
    .map((entry) => SOURCE_KINDS[entry.kind].sourceRef(entry) as SourceRef | undefined);
  for (const source of [...ofEntries, ...(set.spec.valueFiles ?? []).map(({ sourceRef }) => sourceRef)]) {
    if (!source) continue;
    const { identity, head } = await revisions.repositoryState(set.metadata.namespace, source, track);
    const commit = head ?? built.find((build) => sameEntry(build.source, source))?.commit;
    if (commit) newest.push({ identity, commit });
  }
  return newest;
}

// A commit may move an object from one folder to another. So nothing is deleted while an entry on the cluster has an older
// build of the repository than the newest commit: that entry may be broken, suspended or not built yet.
import type { InventoryObject } from '../../api/inventory.js';
import { keyOf, relativeName } from '../../api/object.js';
import { newProblem } from '../../api/reasons.js';
import { shortRevision, type SourceRef } from '../../api/repository.js';
import { describeEntry, isData, sameEntry, type ResourceSet } from '../../api/set.js';
import { isWanted } from '../../fleet/pairing.js';
import { pauseOf } from '../../fleet/pauses.js';
import { SOURCE_KINDS } from '../../revisions/source-kinds.js';
import type { Track } from '../../runtime/dependencies.js';
import type { Engine } from '../engine.js';
import type { BindingScope } from '../scope.js';
import type { PruneWait } from './plan.js';

/** A commit that every entry from this repository must be at. */
interface Newest {
  identity: string;
  commit: string;
}

const FROM_REPOSITORIES = ['Addon', 'Directory'];

/** The hold on deleting `dropped`, in a prune or an uninstall, if a build lags. */
export async function checkBuilds(
  engine: Engine,
  scope: Pick<BindingScope, 'set' | 'cluster' | 'track'>,
  dropped: readonly InventoryObject[],
): Promise<PruneWait | undefined> {
  const { fleet, revisions } = engine;
  const { cluster, track } = scope;
  const set = fleet.sets.get(scope.set.metadata) ?? scope.set;
  const newest = await newestCommits(engine, set, track);
  // An entry that has left the set no longer says which repository it read, so it may have been any.
  const isOriginUnknown = dropped.some(
    ({ entry }) => FROM_REPOSITORIES.includes(entry.kind) && !set.spec.resources.some((kept) => sameEntry(kept, entry)),
  );
  if (newest.length === 0 && !isOriginUnknown) return undefined;

  const staying = fleet.setsOn(cluster).filter(({ pair }) => isWanted(fleet.pairing(pair)));
  for (const { set: reader } of staying) {
    for (const { entry, source, commit } of await revisions.commitsOf(reader, track)) {
      const { identity, head } = await revisions.repositoryState(reader.metadata.namespace, source, track);
      const expected = newest.filter((known) => known.identity === identity).map((known) => known.commit);
      if (head && (isOriginUnknown || expected.length > 0)) expected.push(head);
      if (expected.every((other) => other === commit)) continue;
      const name = relativeName(reader.metadata, set.metadata.namespace);
      const isOwn = keyOf(reader.metadata) === keyOf(set.metadata);
      const advice =
        pauseOf({ set: reader }) && !isOwn ? '. That set is paused, and builds nothing until it is resumed' : '';
      const message = `Nothing is deleted while ${describeEntry(entry)} of ClusterResourceSet ${name} is at another commit of ${describeEntry(source)}, ${shortRevision(commit)}, since the objects may have moved there${advice}`;
      return newProblem('PruneHeld', message);
    }
  }
  return undefined;
}

/**
 * The head of each repository that the set reads. Its own build is no measure, since a set that is being deleted builds
 * nothing more. That counts only where the head is not known.
 */
async function newestCommits({ revisions }: Engine, set: ResourceSet, track: Track): Promise<Newest[]> {
  const built = await revisions.commitsOf(set, track);
  const newest: Newest[] = [];
  for (const entry of set.spec.resources.filter((resource) => !isData(resource))) {
    const source = SOURCE_KINDS[entry.kind].sourceRef(entry) as SourceRef | undefined;
    if (!source) continue;
    const { identity, head } = await revisions.repositoryState(set.metadata.namespace, source, track);
    const commit = head ?? built.find((build) => sameEntry(build.entry, entry))?.commit;
    if (commit) newest.push({ identity, commit });
  }
  return newest;
}

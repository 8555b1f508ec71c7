// Moves the fields of live objects between field managers: to a set that takes an object over, or away from one that
// leaves.
import type { InventoryObject } from '../../api/inventory.js';
import { Annotation, fieldManager, FOUND_MANAGER, isOutfitterManager, ORPHAN_MANAGER } from '../../api/names.js';
import { keyOf, type KubeObject } from '../../api/object.js';
import {
  helmManagerTest,
  isAnnotatedByHelm,
  mayEmbedHelm,
  readReleaseWriters,
} from '../../charts/release/helm-storage.js';
import { releaseOf } from '../../charts/release/releases.js';
import type { Connection } from '../../clusters/connection.js';
import { NO_PEERS, type PeerInventories } from '../../inventory/claims.js';
import type { Ownership } from '../../inventory/commit.js';
import { isFromCore } from '../../inventory/delta.js';
import { isNamespace, needsOptIn, objectKey, type ObjectId, type PlacedObject } from '../../inventory/objects.js';
import { retryOnConflict } from '../../kube/conflicts.js';
import { handFieldsTo } from '../../kube/managed-fields.js';
import { inParallel, objectPath, type ApplyContext } from '../../workload/context.js';
import { catchRefusal } from '../../workload/refusals.js';
import { decideOwnership, isMarkedFound, isPriorManager } from './ownership.js';

/** The object may belong to a set whose inventory cannot be read. The message follows the object's name. */
export class OwnerUnknown extends Error {}

/** What a set's write does about those who wrote the object before. */
export interface TakeoverPlan {
  ownership: Ownership | undefined;
  /** Whether a manager's fields become the set's. */
  takesFrom: (manager: string | undefined) => boolean;
}

/** Prepares existing objects for a set's writes, during one reconcile. */
export class Takeover {
  /** By `objectKey`. Each ownership is worked out once, since taking the fields over removes the evidence. */
  readonly ownerships = new Map<string, Ownership | undefined>();
  private peers: Promise<PeerInventories> | undefined;
  /** By the release's `keyOf`. */
  private readonly helmWriters = new Map<string, Promise<string[]>>();

  constructor(private readonly context: ApplyContext) {}

  /** Decides what to take over, and writes nothing. Throws an OwnerUnknown if another set may own the object. */
  async plan(object: PlacedObject, recorded: InventoryObject | undefined, live: KubeObject): Promise<TakeoverPlan> {
    const { store, policy } = this.context;
    const hasPeers =
      !isNamespace(object) && handFieldsTo(policy.manager, live.metadata, isOutfitterManager) !== undefined;
    const peers = hasPeers ? await this.readPeersOnce() : NO_PEERS;
    this.assertNoOtherOwner(object, recorded, live, peers);

    const priorManagers = {
      core: recorded?.hash === undefined && isFromCore(store.inventory, object),
      isHelm: helmManagerTest(live, object.release, await this.findHelmWriters(object, recorded, live)),
      takeOverFrom: policy.takeOverFrom,
    };
    const key = objectKey(object);
    if (!this.ownerships.has(key)) {
      const asPeersHaveIt = peers.of(object).map((peer) => peer.object);
      this.ownerships.set(key, decideOwnership(live.metadata, recorded, asPeersHaveIt, priorManagers));
    }
    const ownership = this.ownerships.get(key);
    if (isNamespace(object)) return { ownership, takesFrom: () => false };

    const sharers = new Set<string | undefined>(peers.sharers(object, object.hash).map(fieldManager));
    const takesFrom = (manager: string | undefined): boolean =>
      isPriorManager(manager, priorManagers) ||
      (isOutfitterManager(manager) && !sharers.has(manager)) ||
      (manager === FOUND_MANAGER && ownership === 'owned');
    return { ownership, takesFrom };
  }

  /**
   * Gives the set the fields of the earlier managers. Without this, a field that only they wanted would stay for ever,
   * and their containers would merge with the set's. Resolves to the object's new metadata.
   */
  async takeFields(
    path: string,
    object: PlacedObject,
    recorded: InventoryObject | undefined,
    live: KubeObject,
  ): Promise<KubeObject> {
    const { connection, policy } = this.context;
    const { ownership, takesFrom } = await this.plan(object, recorded, live);
    const marked = ownership === 'found' ? await this.markFound(path, object, live) : live;
    const managedFields = handFieldsTo(policy.manager, marked.metadata, takesFrom);
    return managedFields ? patchMetadata(connection, path, marked, { managedFields }) : marked;
  }

  /**
   * The programs that have installed or upgraded the object's release with Helm. One that only upgraded it, as the next
   * version of a Terraform provider does, owns the fields that it changed and not Helm's annotation.
   */
  private findHelmWriters(
    object: PlacedObject,
    recorded: InventoryObject | undefined,
    live: KubeObject,
  ): Promise<string[]> {
    const { store, connection } = this.context;
    const release = releaseOf(store.inventory, object.entry)?.render;
    const mayBeHelms = recorded?.hash === undefined || isAnnotatedByHelm(live, object.release);
    const hasOtherWriter = live.metadata.managedFields?.some(({ manager = '' }) => mayEmbedHelm(manager));
    if (!release || object.release === undefined || !mayBeHelms || !hasOtherWriter) return Promise.resolve([]);
    const writers = this.helmWriters.get(keyOf(release)) ?? readReleaseWriters(connection.client, release);
    this.helmWriters.set(keyOf(release), writers);
    return writers;
  }

  private readPeersOnce(): Promise<PeerInventories> {
    this.peers ??= this.context.store.readPeers();
    return this.peers;
  }

  private assertNoOtherOwner(
    object: PlacedObject,
    recorded: InventoryObject | undefined,
    live: KubeObject,
    peers: PeerInventories,
  ): void {
    const unknownOwner = peers.unknownOwnerOf(live.metadata, this.context.policy.manager);
    if (unknownOwner) throw new OwnerUnknown(`it ${unknownOwner}`);

    // An inventory may have become readable since the claim was made.
    const isUnwrittenClaim = recorded !== undefined && recorded.hash === undefined;
    const rival = isUnwrittenClaim ? peers.rival(recorded, object.hash) : undefined;
    if (rival) throw new OwnerUnknown(`it belongs to ClusterResourceSet ${keyOf(rival)}`);
  }

  /**
   * Annotates a found object before the set has any field in it, since afterwards nothing shows that it was there
   * first. Unlike the inventory, the annotation outlasts a crash, a renamed set, and a set that drops the object and
   * adds it again.
   */
  private async markFound(path: string, object: PlacedObject, live: KubeObject): Promise<KubeObject> {
    if (isMarkedFound(live.metadata) || needsOptIn(object)) return live;
    const metadata = { resourceVersion: live.metadata.resourceVersion, annotations: { [Annotation.found]: 'true' } };
    const options = { metadata: 'object', query: { fieldManager: FOUND_MANAGER } } as const;
    return this.context.connection.client.mergePatch(path, { metadata }, options);
  }
}

/**
 * Hands the set's fields to a neutral manager, since an empty apply would remove them. A refusal is ignored: a later
 * owner takes the fields over under either name. Nobody takes over a Namespace's fields, so their manager stays the
 * same.
 */
export async function orphanObjects(context: ApplyContext, objects: readonly ObjectId[]): Promise<void> {
  const { connection, policy, dryRun } = context;
  if (dryRun) return;
  const orphan = async (object: ObjectId): Promise<void> => {
    const path = await objectPath(connection, object);
    if (!path) return;
    const live = await connection.client.get<KubeObject>(path, { metadata: 'object' });
    if (!live) return;
    const managedFields = handFieldsTo(ORPHAN_MANAGER, live.metadata, (manager) => manager === policy.manager);
    if (managedFields) await patchMetadata(connection, path, live, { managedFields });
  };
  await inParallel(
    objects.filter((object) => !isNamespace(object)),
    (object) => retryOnConflict(() => orphan(object)).catch(catchRefusal),
  );
}

function patchMetadata({ client }: Connection, path: string, live: KubeObject, metadata: object): Promise<KubeObject> {
  return client.patchIfUnchanged(path, live, { metadata }, { metadata: 'object' });
}

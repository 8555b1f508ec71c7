// Two controllers can write one inventory, as when a management cluster is restored while its original still runs.
// A restore copies every UID, so the only sign is that each finds the inventory changed by the other.
import { timestamp } from '../api/conditions.js';
import type { Inventory } from '../api/inventory.js';
import { Annotation } from '../api/names.js';
import { keyOf, relativeName, type KubeObject, type NamespacedName } from '../api/object.js';
import { newProblem, type Problem } from '../api/reasons.js';
import { sha256 } from '../lib/json.js';
import type { Clock } from '../runtime/timings.js';

/** What is remembered of another controller's writes to one inventory. Times are in milliseconds. */
export interface Contention {
  /** How often the inventory was changed by someone else, with a write of ours between each two times. */
  strikes: number;
  since: number;
  /** We have written since the last strike. */
  answered: boolean;
}

const FIRST_WAIT_MS = 10_000;
const MAX_WAIT_MS = 30 * 60_000;
const MIN_MEMORY_MS = 30 * 60_000;

/** The first strike is free: a restored or a rebuilt workload cluster looks the same. */
function waitAfter(strikes: number): number {
  return strikes < 2 ? 0 : Math.min(FIRST_WAIT_MS * 2 ** (strikes - 2), MAX_WAIT_MS);
}

/** Strikes are forgotten after a quiet spell, which is longer than the wait that they have caused. */
function isRemembered(contention: Contention | undefined, now: number): contention is Contention {
  if (!contention) return false;
  const memoryMs = Math.max(MIN_MEMORY_MS, 4 * waitAfter(contention.strikes));
  return now - contention.since < memoryMs;
}

export function afterForeignWrite(before: Contention | undefined, now: number): Contention {
  if (!isRemembered(before, now)) return { strikes: 1, since: now, answered: false };
  return before.answered ? { strikes: before.strikes + 1, since: now, answered: false } : before;
}

export function writesResumeAt({ strikes, since }: Contention): number {
  return since + waitAfter(strikes);
}

/**
 * Deletes resume after the other controller's next write is due, so that it can first restore what this one has
 * dropped.
 */
export function deletesResumeAt(contention: Contention): number {
  return writesResumeAt(contention) + 2 * waitAfter(contention.strikes + 1);
}

const MAX_UNCONFIRMED = 8;

/** Another controller writes the inventory too, and this one is backing off. */
export class ContentionError extends Error {}

/**
 * Notices when someone else writes one set's inventory in one cluster. `content` is the Secret's data, or "" if there
 * is no Secret.
 */
export class ForeignWriteDetector {
  /** Digests of the last confirmed content, and of those sent since, which may have arrived. */
  private known: string[] = [];
  private contention: Contention | undefined;

  constructor(private readonly now: Clock) {}

  /** Nothing watches the inventory, so it must be polled while this is true. */
  get isContended(): boolean {
    return isRemembered(this.contention, this.now());
  }

  get blocksDeletes(): boolean {
    return this.contention !== undefined && this.now() < deletesResumeAt(this.contention);
  }

  read(content: string): void {
    const digest = sha256(content);
    if (this.known.includes(digest)) return;
    // A controller changes an inventory before it deletes it. One that is just gone was deleted by a person or a restore.
    if (this.known.length > 0 && content !== '') this.contention = afterForeignWrite(this.contention, this.now());
    this.known = [digest];
  }

  /** Throws a ContentionError while backing off. */
  beforeWrite(content: string): void {
    const resumeAt = this.contention ? writesResumeAt(this.contention) : 0;
    if (this.now() < resumeAt) {
      throw new ContentionError(
        `Another controller, such as that of a second management cluster, keeps this set on this cluster in another state. ` +
          `Nothing is written before ${timestamp(new Date(resumeAt))}. Pause the Cluster in one of them`,
      );
    }
    const confirmed = this.known.slice(0, 1);
    const unconfirmed = this.known.slice(1).slice(-MAX_UNCONFIRMED);
    this.known = [...confirmed, ...unconfirmed, sha256(content)];
  }

  wrote(content: string): void {
    this.known = [sha256(content)];
    if (this.contention) this.contention.answered = true;
  }
}

/** A Conflict if one of the inventories in an API server belongs to another Cluster, which still exists. */
export function ownerConflict(
  { metadata }: KubeObject,
  inventories: readonly Pick<Inventory, 'cluster'>[],
  exists: (cluster: NamespacedName) => boolean,
): Problem | undefined {
  const replaced = metadata.annotations?.[Annotation.replaces]?.trim();
  const isThisOrReplaced = (owner: NamespacedName): boolean =>
    keyOf(owner) === keyOf(metadata) ||
    keyOf(owner) === replaced ||
    relativeName(owner, metadata.namespace) === replaced;
  const owner = inventories
    .map(({ cluster }) => cluster)
    .filter((cluster) => cluster !== undefined)
    .find((cluster) => !isThisOrReplaced(cluster) && exists(cluster));
  if (!owner) return undefined;
  const name = relativeName(owner, metadata.namespace);
  return newProblem(
    'Conflict',
    `The kubeconfig leads to the API server of Cluster ${name}, so nothing is written or deleted there. ` +
      `Correct Secret ${metadata.name}-kubeconfig. Or, to take its add-ons from ${name}, annotate this Cluster ${Annotation.replaces}=${name}`,
  );
}

/**
 * The warning for when the inventory that the binding reported is gone, so that the kubeconfig may lead to another API
 * server.
 */
export function describeMissingInventory({ metadata }: KubeObject): string {
  return `The API server has no inventory of the set, though it had. Unless the cluster was rebuilt, check Secret ${metadata.name}-kubeconfig`;
}

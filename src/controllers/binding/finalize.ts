import { installationOf, isReleased, type Binding } from '../../api/binding.js';
import { Annotation } from '../../api/names.js';
import { describeObject, isAnnotated, isLive, relativeName } from '../../api/object.js';
import { firstFew, isProblem, messageOf, type Problem } from '../../api/reasons.js';
import type { ApplyContext } from '../../apply/context.js';
import { releaseObjects } from '../../apply/field-ownership.js';
import { deleteDropped, remainingObjects } from '../../apply/prune/delete.js';
import type { LinkState } from '../../clusters/accessor.js';
import type { KeepNotes } from '../../engine/keep-notes.js';
import { pairKey, type Pair } from '../../fleet/fleet-index.js';
import { isOwnedBy, pauseOf, type PairView } from '../../fleet/pairing.js';
import { released, uninstalling } from '../../inventory/changes.js';
import { missingInventory } from '../../inventory/owner.js';
import { RecordOvertaken } from '../../inventory/store.js';
import type { EventRecorder } from '../../kube/events.js';
import type { Result } from '../../runtime/reconcile.js';
import type { FleetCache } from '../cache/fleet-cache.js';
import { clusterFault, type BindingScope, type Pass } from './scope.js';
import { expectsInventory } from './status.js';
import type { Visits } from './targets.js';

/** The binding must stay a while longer. */
export interface Lingering {
  outcome: Result;
  /** What to report meanwhile. */
  problem?: Problem;
}

export interface PartingParts {
  fleet: FleetCache;
  visits: Visits;
  keepNotes: KeepNotes;
  events: EventRecorder;
  uninstallTimeoutMs: number;
}

/** How long a cluster that does not answer holds up a deletion. */
const PATIENCE_MS = { Orphan: 10_000, Delete: 30_000 } as const;
const AGAIN: Result = { maxBackoff: 1000 };
const NAMED_IN_EVENT = 10;

/** Takes a set off a cluster that it no longer wants: it leaves the add-ons there, or deletes them, by its policy. */
export class Parting {
  /** These are counted from this process's first try, so that time with no controller uses up no patience. */
  private readonly clocks = new Map<string, { started: number; answered: number }>();

  constructor(private readonly parts: PartingParts) {}

  /** `view` is fresh from the server. Resolves to undefined once the binding may go. */
  async part(pass: Pass, view: PairView, binding: Binding, connect: () => LinkState): Promise<Lingering | undefined> {
    const { set, cluster } = view;
    if (!set || !isLive(cluster)) return undefined;
    if ([set, cluster, binding].some((object) => isAnnotated(object, Annotation.deleteForMove))) return undefined;
    const policy = (isOwnedBy(binding, cluster) && !isReleased(binding) && set.spec.deletionPolicy) || 'Orphan';
    const installed = binding.status?.resources;
    const giveUp = (cause: string): undefined => {
      const entries = firstFew((installed ?? set.spec.resources).map(describeObject), NAMED_IN_EVENT);
      const [reason, what] =
        policy === 'Delete'
          ? ['UninstallIncomplete', `uninstalling; the objects of ${entries} may be left`]
          : ['ReleaseSkipped', 'marking its inventory released; its add-ons stay'];
      const message = `Let go of Cluster ${relativeName(cluster.metadata, set.metadata.namespace)} without ${what}. ${cause}`;
      this.parts.events.record(set, { type: 'Warning', reason, message });
      return undefined;
    };
    const pause = pauseOf({ set, cluster, binding });
    if (pause) return policy === 'Delete' && installed ? giveUp(pause) : undefined;
    const link = connect();
    if (link.phase === 'connecting') return { outcome: { resyncAfter: PATIENCE_MS.Orphan } };
    const clock = this.clocks.get(pairKey(pass.pair)) ?? { started: Date.now(), answered: Date.now() };
    this.clocks.set(pairKey(pass.pair), clock);
    const overdue = Date.now() - clock.started >= this.parts.uninstallTimeoutMs;
    const problem =
      link.phase === 'down'
        ? link.problem
        : await this.leave({ ...pass, set, cluster, binding, connection: link.connection }, policy, overdue);
    if (problem?.reason === 'Uninstalling') clock.answered = Date.now();
    if (!problem) return undefined;
    if (problem.reason !== 'Uninstalling' && installed === undefined && policy === 'Orphan') return undefined;
    if (!overdue && Date.now() - clock.answered < PATIENCE_MS[policy]) return { outcome: AGAIN, problem };
    return giveUp(problem.message);
  }

  /** The parting is over, or the set wants the cluster again. */
  forget(pair: Pair): void {
    this.clocks.delete(pairKey(pair));
  }

  /** Resolves to what is in the way, if anything is. */
  private async leave(
    errand: BindingScope,
    policy: 'Orphan' | 'Delete',
    overdue: boolean,
  ): Promise<Problem | undefined> {
    try {
      const visit = await this.parts.visits.open(errand, errand.set);
      if (isProblem(visit)) return visit;
      const name = relativeName(errand.pair.cluster, errand.pair.set.namespace);
      const named: ApplyContext = {
        ...visit,
        notify: (notice) => visit.notify({ ...notice, message: `Cluster ${name}: ${notice.message}` }),
      };
      const { inventory } = visit.store;
      if (!inventory && policy === 'Delete' && expectsInventory(errand.binding.status)) {
        const message = `Nothing was deleted. ${missingInventory(errand.cluster)}`;
        named.notify({ type: 'Warning', reason: 'UninstallIncomplete', message });
      }
      // An inventory that is released, or is from before the set last let go, gives no right to delete.
      const mayDelete = inventory && !inventory.released && inventory.installation === installationOf(errand.binding);
      if (policy === 'Orphan' || !mayDelete) return await orphan(named);
      return await this.uninstallUnlessSwept(errand, named, overdue);
    } catch (error) {
      if (error instanceof RecordOvertaken)
        return { reason: 'Uninstalling', message: 'The inventory was changed meanwhile' };
      return clusterFault(error, errand.connection);
    }
  }

  private async uninstallUnlessSwept(
    errand: BindingScope,
    visit: ApplyContext,
    overdue: boolean,
  ): Promise<Problem | undefined> {
    const { fleet, keepNotes } = this.parts;
    const [swept, keep] = await Promise.all([
      fleet
        .sweptAwayBy([errand.set, errand.binding])
        .catch(unknown('whether its CRD or its namespace is being deleted')),
      keepNotes.forUninstall(errand),
    ]);
    if (typeof swept === 'string') return orphan(visit, `, since ${swept} is being deleted`);
    if (swept) return swept;
    if (Array.isArray(keep)) return uninstall({ ...visit, keep }, overdue);
    const message = `Nothing is deleted while the source, which may annotate objects prune: disabled, has a fault. ${keep.message}`;
    return overdue ? orphan(visit, `. ${message}`) : { reason: 'Uninstalling', message };
  }
}

/** For `.catch` on a read of the management cluster that an uninstall must not go ahead without. */
function unknown(what: string): (error: unknown) => Problem {
  return (error) => ({ reason: 'InternalError', message: `It is not known ${what}: ${messageOf(error)}` });
}

/** `why` follows the Event's message. */
async function orphan(visit: ApplyContext, why = ''): Promise<undefined> {
  const { inventory } = visit.store;
  if (!inventory || inventory.released) return undefined;
  await releaseObjects(visit, inventory.objects);
  await visit.store.save(released(inventory));
  visit.notify({ type: 'Normal', reason: 'Released', message: `Let go of the add-ons, which stay${why}` });
  return undefined;
}

async function uninstall(visit: ApplyContext, overdue: boolean): Promise<Problem | undefined> {
  const { store } = visit;
  if (store.inventory) await store.save(uninstalling(store.inventory));
  const hold = await deleteDropped(visit);
  if (hold && !overdue) return { reason: 'Uninstalling', message: hold.message };
  const left = await remainingObjects(visit);
  await releaseObjects(visit, left);
  await store.delete();
  const names = left.length > 0 ? ` and left ${firstFew(left.map(describeObject), NAMED_IN_EVENT)}` : '';
  const message = `Gave up${names}. ${hold?.message}`;
  visit.notify(
    hold
      ? { type: 'Warning', reason: 'UninstallIncomplete', message }
      : { type: 'Normal', reason: 'Uninstalled', message: 'Uninstalled' },
  );
  return undefined;
}

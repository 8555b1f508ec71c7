import { firstFew, type Problem } from '../api/reasons.js';
import { planChanges, settle, type Changes, type DesiredState } from '../inventory/changes.js';
import { claimObjects, isSecond, PeerInventories, type Claimed } from '../inventory/claims.js';
import { timestamp } from '../api/conditions.js';
import { objectKey } from '../inventory/objects.js';
import { isNewRelease, wantedReleases, withheldKeys, type WantedRelease } from '../inventory/releases.js';
import { finishedJobs } from '../apply/finished-jobs.js';
import { ObjectWriter } from '../apply/object-writer.js';
import { isRefused, problemOf } from '../apply/errors.js';
import { advanceReleases, beginReleases } from '../apply/helm-hooks/releases.js';
import { StagedWrites } from '../apply/staged-writes.js';
import { readOthers, type ApplyContext } from '../apply/context.js';

export interface InstallResult {
  /** The number of objects sent to the cluster. */
  written: number;
  problem?: Problem;
  /** The only obstacle may go at any moment: a kind, a namespace or a webhook that is not there, or a hook. */
  awaitsOthers?: boolean;
}

/** `advanced`: some hooks have ended, so another round has more to do. */
type Round = InstallResult & { advanced?: boolean };

/**
 * Brings one set's objects to one cluster, and keeps the inventory true whatever happens on the way. `hold` is asked only
 * if something is to change.
 */
export async function install(
  visit: ApplyContext,
  wanted: DesiredState,
  hold: () => Promise<Problem | undefined>,
): Promise<InstallResult> {
  for (let written = 0; ;) {
    const { advanced, ...result } = await round(visit, planChanges(visit.store.inventory, wanted), hold);
    written += result.written;
    if (!advanced) return { ...result, written };
  }
}

async function round(visit: ApplyContext, changes: Changes, hold: () => Promise<Problem | undefined>): Promise<Round> {
  const { store, site } = visit;
  const { due, base, wanted } = changes;
  const releases = wantedReleases(changes);
  const isDue = due.length > 0 || releases.some((release) => isNewRelease(base, release));
  const drops = wanted.strategy === 'Reconcile' && base.objects.some(({ dropped }) => dropped);
  const problem = isDue || drops ? await hold() : undefined;
  if (problem) {
    // Its claims go all the same: the set that it waits for may be waiting for one of them.
    if (store.inventory && !store.inventory.released) await store.save(base);
    return { written: 0, problem };
  }
  if (!isDue && !base.objects.some(isSecond)) {
    return carryOut(
      visit,
      claimObjects(changes, new PeerInventories(visit.set, [], () => false), new Map()),
      releases,
      false,
    );
  }
  const turn = await site.inTurn(() => claimInTurn(visit, changes, releases));
  return typeof turn === 'function' ? turn() : turn;
}

/** Resolves to the result, or to the rest of the work if that need not keep other sets waiting. */
async function claimInTurn(
  visit: ApplyContext,
  changes: Changes,
  releases: WantedRelease[],
): Promise<Round | (() => Promise<Round>)> {
  const others = await readOthers(visit);
  const base = await beginReleases(visit, changes.base, releases, others);
  const finished = await finishedJobs(visit.connection, changes.due, [base, ...others.inventories]);
  const claimed = claimObjects({ ...changes, base }, others, finished);
  const withheld = withheldKeys(base, releases);
  const toWrite = claimed.toWrite.filter((object) => !withheld.has(objectKey(object)));
  const isUpdate =
    base.objects.some(({ hash }) => hash !== undefined) || toWrite.some((object) => others.of(object).length > 0);
  const overflow = visit.store.overflowOf(claimed.intent);
  if (overflow) return { written: 0, problem: overflow };
  if (toWrite.length > 0) await visit.store.save(claimed.intent);
  const rest = (): Promise<Round> => carryOut(visit, { ...claimed, toWrite }, releases, isUpdate);
  // Once this turn ends, the owner of a shared object may upgrade it, and our write would undo that.
  const shared = new Set(claimed.intent.objects.filter(isSecond).map(objectKey));
  return toWrite.length === 0 || toWrite.some((object) => shared.has(objectKey(object))) ? rest() : rest;
}

async function carryOut(
  visit: ApplyContext,
  claimed: Claimed,
  releases: WantedRelease[],
  isUpdate: boolean,
): Promise<Round> {
  const { changes, intent, toWrite, ran, conflicts } = claimed;
  const { strategy } = changes.wanted;
  const writes = new StagedWrites(new ObjectWriter(visit, strategy));
  // A lone object's write is its own check.
  const checked = isUpdate && strategy === 'Reconcile' && toWrite.length > 1;
  await (checked ? writes.update(toWrite) : writes.install(toWrite));
  const { landed, refusals, doubted } = writes;
  // A new claim would tie with the one in an inventory that cannot be read, once that is restored.
  const objects = intent.objects.map((object) =>
    object.hash === undefined && doubted.has(objectKey(object)) ? { ...object, claim: undefined } : object,
  );
  await visit.store.save(settle(changes, { ...intent, objects }, new Map([...ran, ...landed]), timestamp(new Date())));
  const written = [...landed.values()].filter(({ origin }) => strategy === 'Reconcile' || origin !== 'found').length;
  if (refusals.some(isRefused)) return { written, problem: problemOf(refusals) };
  const uncontested = releases.filter(({ objects }) => !objects.some((object) => conflicts.has(objectKey(object))));
  const hooks = await advanceReleases(visit, uncontested);
  const conflict: Problem | undefined =
    conflicts.size > 0 ? { reason: 'Conflict', message: firstFew([...conflicts.values()]) } : undefined;
  const wait = problemOf(refusals) ?? hooks.problem;
  return { written, problem: wait ?? conflict, awaitsOthers: wait !== undefined, advanced: hooks.advanced };
}

import { firstFew, type Problem } from '../api/reasons.js';
import { planChanges, settle, type Changes, type Wanted } from '../plan/changes.js';
import { claimObjects, isSecond, OtherRecords, type Claimed } from '../plan/claims.js';
import { timestamp } from '../plan/conditions.js';
import { objectKey } from '../plan/placement.js';
import { finishedJobs } from './finished-jobs.js';
import { ObjectWriter } from './object-writer.js';
import { isRefused, problemOf } from './refusals.js';
import { StagedWrites } from './staged-writes.js';
import { readOthers, type Visit } from './visit.js';

export interface InstallResult {
  /** The number of objects sent to the cluster. */
  written: number;
  problem?: Problem;
  /** The only obstacle is a kind, a namespace or a webhook that may appear at any moment. */
  awaitsOthers?: boolean;
}

/**
 * Brings one set's objects to one cluster, and keeps the record true whatever happens on the way. `hold` is asked only
 * if something is to change.
 */
export async function install(
  visit: Visit,
  wanted: Wanted,
  hold: () => Promise<Problem | undefined>,
): Promise<InstallResult> {
  const { store, site } = visit;
  const changes = planChanges(store.record, wanted);
  const { due, base } = changes;
  const drops = wanted.strategy === 'Reconcile' && base.objects.some(({ dropped }) => dropped);
  const problem = due.length > 0 || drops ? await hold() : undefined;
  if (problem) {
    // Its claims go all the same: the set that it waits for may be waiting for one of them.
    if (store.record && !store.record.released) await store.save(base);
    return { written: 0, problem };
  }
  if (due.length === 0 && !base.objects.some(isSecond)) {
    return carryOut(visit, claimObjects(changes, new OtherRecords([], () => false), new Map()), false);
  }
  const turn = await site.inTurn(() => claimInTurn(visit, changes));
  return typeof turn === 'function' ? turn() : turn;
}

/** Resolves to the result, or to the rest of the work if that need not keep other sets waiting. */
async function claimInTurn(visit: Visit, changes: Changes): Promise<InstallResult | (() => Promise<InstallResult>)> {
  const others = await readOthers(visit);
  const finished = await finishedJobs(visit.connection, changes.due, [changes.base, ...others.records]);
  const claimed = claimObjects(changes, others, finished);
  const { intent, toWrite } = claimed;
  const isUpdate =
    changes.base.objects.some(({ hash }) => hash !== undefined) ||
    toWrite.some((object) => others.of(object).length > 0);
  if (toWrite.length > 0) await visit.store.save(intent);
  const rest = (): Promise<InstallResult> => carryOut(visit, claimed, isUpdate);
  // Once this turn ends, the owner of a shared object may upgrade it, and our write would undo that.
  const shared = new Set(intent.objects.filter(isSecond).map(objectKey));
  return toWrite.length === 0 || toWrite.some((object) => shared.has(objectKey(object))) ? rest() : rest;
}

async function carryOut(visit: Visit, claimed: Claimed, isUpdate: boolean): Promise<InstallResult> {
  const { changes, intent, toWrite, ran, conflicts } = claimed;
  const { strategy } = changes.wanted;
  const writes = new StagedWrites(new ObjectWriter(visit, strategy));
  // A lone object's write is its own check.
  const checked = isUpdate && strategy === 'Reconcile' && toWrite.length > 1;
  await (checked ? writes.update(toWrite) : writes.install(toWrite));
  const { landed, refusals } = writes;
  await visit.store.save(settle(changes, intent, new Map([...ran, ...landed]), timestamp(new Date())));
  const written = [...landed.values()].filter(({ foreign }) => !foreign).length;
  const problem = problemOf(refusals);
  if (problem) return { written, problem, awaitsOthers: !refusals.some(isRefused) };
  return { written, problem: conflicts.length > 0 ? { reason: 'Conflict', message: firstFew(conflicts) } : undefined };
}

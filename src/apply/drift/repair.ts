import { describeObject } from '../../api/object.js';
import { firstFew, type Problem } from '../../api/reasons.js';
import type { InventoryObject } from '../../api/inventory.js';
import type { DriftPolicy } from '../../api/set.js';
import { ApiError } from '../../kube/errors.js';
import type { Findings } from '../../controllers/binding/status.js';
import { installedObjects, withApplied } from '../../inventory/changes.js';
import { isSecond } from '../../inventory/claims.js';
import { afterDrift, contestedUntil, type DriftBackoff } from './backoff.js';
import { renewingOnly } from '../../inventory/generated.js';
import { objectKey, type PlacedObject } from '../../inventory/objects.js';
import { driftOf, type Drift } from './check.js';
import { inParallel } from '../in-parallel.js';
import type { Sight } from '../managed-watch.js';
import { ObjectWriter } from '../object-writer.js';
import { problemOf } from '../errors.js';
import { StagedWrites } from '../staged-writes.js';
import { readOthers, refusalOnly, type ApplyContext } from '../context.js';

export type DriftFindings = Pick<Findings, 'drift' | 'unrepaired' | 'unchecked'>;

/** What the set last wrote as this object, if that is still at hand. */
export type WrittenAs = (recorded: InventoryObject) => PlacedObject | undefined;

interface Case {
  recorded: InventoryObject;
  written: PlacedObject | undefined;
  drift: Drift;
}

const NAMED_IN_EVENT = 5;

/** Finds drift and deals with it by the policy. It repairs to what was last written, so it goes on while an update cannot. */
export async function tendDrift(
  visit: ApplyContext,
  policy: DriftPolicy,
  sight: Sight,
  writtenAs: WrittenAs,
): Promise<DriftFindings> {
  if (policy === 'Ignore' || visit.store.inventory?.strategy !== 'Reconcile') return { drift: [] };
  const found = await findCases(visit, sight, writtenAs);
  const cases = found.filter(({ drift }) => drift.kind !== 'unknown');
  const unchecked = describe(found.filter(({ drift }) => drift.kind === 'unknown'));
  // A set also loses fields harmlessly: an ignored one, or a `false` that the server does not store. Noting that once
  // saves a dry run at every restart.
  await visit.store.update((object) => ({
    ...object,
    fields: visit.memory.drift.get(objectKey(object))?.fields ?? object.fields,
  }));
  const act = async (ours: Case[]): Promise<DriftFindings> => ({
    ...(policy === 'Repair' ? await repair(visit, ours, writtenAs) : { drift: describe(ours) }),
    unchecked,
  });
  if (!cases.some(({ recorded, drift }) => isSecond(recorded) || drift.isShared)) return act(cases);
  // The owner of a shared object may have upgraded it. That is no drift.
  return visit.site.inTurn(async () => {
    const others = await readOthers(visit);
    const lost = cases.filter(({ recorded }) => others.rival(recorded, recorded.hash ?? ''));
    // The loser of two equal claims takes a later one. Its next reconcile then reports the Conflict.
    const tied = new Set(lost.flatMap(({ recorded }) => (isSecond(recorded) ? [] : objectKey(recorded))));
    await visit.store.update((one) => (tied.has(objectKey(one)) ? { ...one, claim: others.claimFor(one) } : one));
    if (tied.size > 0) visit.wakeIn(0);
    return act(cases.filter((one) => !lost.includes(one)));
  });
}

async function findCases(visit: ApplyContext, sight: Sight, writtenAs: WrittenAs): Promise<Case[]> {
  // A Job with a TTL is meant to vanish, and putting it back would run it again.
  const tended = installedObjects(visit.store.inventory).filter(
    ({ claim, expires }) => claim !== undefined && !expires,
  );
  const found = await inParallel(tended, async (recorded): Promise<Case[]> => {
    const written = writtenAs(recorded);
    const drift = await driftOf(visit, recorded, written, sight.of(recorded)).catch(refusalOnly);
    if (drift instanceof ApiError)
      return [{ recorded, written, drift: { kind: 'unknown', words: `cannot be read: ${drift.message}` } }];
    if (drift) return [{ recorded, written, drift }];
    const fight = visit.memory.fights.get(objectKey(recorded));
    if (fight) fight.due = undefined;
    return [];
  });
  return found.flatMap(([, cases]) => cases);
}

async function repair(visit: ApplyContext, cases: Case[], writtenAs: WrittenAs): Promise<DriftFindings> {
  const { store, memory } = visit;
  const holds = new Map(cases.map((one) => [one, holdOn(visit, one)]));
  const due = new Map(cases.filter((one) => !holds.get(one)).map((one) => [objectKey(one.recorded), one]));
  // The old UID goes first, or a crash would leave an object that the inventory takes for someone else's.
  await store.update((object) => {
    const drift = due.get(objectKey(object))?.drift;
    return drift && drift.uid !== object.uid ? { ...object, uid: undefined } : object;
  });
  const writes = new StagedWrites(new ObjectWriter(visit, 'Reconcile'));
  const objectsOf = (some: Case[]): PlacedObject[] => some.flatMap(({ written }) => written ?? []);
  const lost = objectsOf([...due.values()].filter(({ drift }) => drift.kind === 'deleted'));
  const all = lost.some(({ generated }) => generated)
    ? installedObjects(store.inventory).flatMap((one) => writtenAs(one) ?? [])
    : [];
  await writes.repair(renewingOnly(lost, objectsOf([...due.values()]), all));
  await store.update((object) => {
    const landed = writes.landed.get(objectKey(object));
    return landed ? withApplied(object, landed) : object;
  });
  const isRepaired = ({ recorded }: Case): boolean => writes.landed.has(objectKey(recorded));
  for (const key of writes.landed.keys()) {
    const fight = memory.fights.get(key);
    if (fight) memory.fights.set(key, { ...fight, repairedAt: Date.now(), due: undefined });
  }
  const repaired = describe(cases.filter(isRepaired));
  if (repaired.length > 0) {
    visit.notify({
      type: 'Normal',
      reason: 'DriftRepaired',
      message: `Put back: ${firstFew(repaired, NAMED_IN_EVENT)}`,
    });
  }
  return {
    drift: describe(cases.filter((one) => !isRepaired(one))),
    unrepaired: problemOf(writes.refusals) ?? [...holds.values()].find(Boolean) ?? unsettledFight(visit),
  };
}

/** Why the object is not put back in this pass, if it is not. */
function holdOn(visit: ApplyContext, { recorded, written, drift }: Case): Problem | undefined {
  const what = `${describeObject(recorded)} ${drift.words || 'was replaced'}`;
  if (drift.kind === 'deleting')
    return {
      reason: 'Progressing',
      message: `${what}, and is put back once it is gone. If that lasts, remove its finalizers`,
    };
  if (!written) return { reason: 'Progressing', message: `${what}, and is put back once the set can be applied` };
  const now = Date.now();
  const fight = afterDrift(visit.memory.fights.get(objectKey(recorded)), what, drift.kind === 'changed', now);
  visit.memory.fights.set(objectKey(recorded), fight);
  if (fight.due <= now) return undefined;
  visit.wakeIn(fight.due - now);
  return conflictOver(fight);
}

/** A repair does not end a fight. That has ended once the other side has not come back. */
function unsettledFight({ memory, wakeIn }: ApplyContext): Problem | undefined {
  const fight = [...memory.fights.values()].find((one) => contestedUntil(one) > Date.now());
  if (fight) wakeIn(contestedUntil(fight) - Date.now());
  return fight && conflictOver(fight);
}

function conflictOver({ change }: DriftBackoff): Problem {
  const advice = 'Stop whatever does that, or list the field in ignoreFields';
  return { reason: 'Conflict', message: `${change} after each repair, so repairs are backing off. ${advice}` };
}

function describe(cases: Case[]): string[] {
  const real = cases.filter(({ drift }) => drift.kind !== 'unmarked');
  return real.map(({ recorded, drift }) => `${describeObject(recorded)} ${drift.words}`);
}

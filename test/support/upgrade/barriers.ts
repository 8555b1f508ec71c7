// Ways to know that a controller which has just started has dealt with the whole fleet.
import { expect } from 'vitest';
import { condition, eventually } from '../scenario.js';
import { CLUSTERS } from './first-fleet.js';
import { OWN_KINDS } from './observations.js';

const NOT_RECONCILED = 'Not reconciled since the upgrade';
const PATIENCE_MS = 120_000;

/** Those of the fleet, without what a barrier has left. */
async function listOwn(s, kind) {
  const all = await s.management.list(kind, s.namespace);
  return all.filter(({ metadata }) => kind === 'AddonCatalog' || metadata.name.startsWith(s.id));
}

/**
 * Overwrites the message of every Ready condition, while no controller runs. A controller writes status at the end of
 * a reconcile, so an object whose message is back has been reconciled.
 */
export async function markUnreconciled(s) {
  for (const kind of OWN_KINDS) {
    for (const { metadata, status } of await listOwn(s, kind)) {
      const conditions = status.conditions.map((found) =>
        found.type === 'Ready' ? { ...found, message: NOT_RECONCILED } : found,
      );
      await s.management.patch(kind, metadata.name, s.namespace, { status: { conditions } }, '/status');
    }
  }
}

export function untilReconciled(s) {
  return eventually(async () => {
    const objects = await Promise.all(OWN_KINDS.map((kind) => listOwn(s, kind)));
    const marked = objects.flat().filter((object) => condition(object).message.includes(NOT_RECONCILED));
    expect(marked.map(({ metadata }) => metadata.name)).toEqual([]);
  }, PATIENCE_MS);
}

/**
 * For a restart that must write nothing, not even a status. Call it while no controller runs. The function that it
 * returns waits until each of these sets has had its inventory read on each cluster, and then for a barrier.
 */
export function followInventoryReads(s, sets) {
  const countReads = () =>
    CLUSTERS.flatMap((cluster) =>
      sets.map((set) => [`${set} on ${cluster}`, s[cluster].requests(s.inventoryName(set)).length]),
    );
  const before = Object.fromEntries(countReads());
  return async () => {
    await eventually(
      () => expect(countReads().filter(([pair, reads]) => reads === before[pair])).toEqual([]),
      PATIENCE_MS,
    );
    await s.barrier();
  };
}

import { digestOf } from '../api/json.js';
import type { Hook, HookRun, Inventory, InventoryRelease } from '../api/inventory.js';
import { sameEntry, type EntryId } from '../api/set.js';
import type { RenderedRelease } from '../render/job.js';
import type { Changes } from './changes.js';
import { isDefinition, objectKey, type PlacedObject } from './objects.js';

/** A chart's release as a set wants it now. */
export interface WantedRelease extends RenderedRelease {
  /** Its hooks run once for each of these. */
  digest: string;
  objects: PlacedObject[];
}

/** What is on the cluster of a release that the set has not finished installing there. */
export type Prior = 'nothing' | 'same' | 'other';

/** The releases of the entries that this pass is about. */
export function wantedReleases({ wanted, open }: Changes): WantedRelease[] {
  const releases = wanted.releases.filter(({ entry }) => open.some((other) => sameEntry(entry, other)));
  return releases.map((release) => {
    const objects = wanted.objects.filter(({ entries }) => entries.some((entry) => sameEntry(entry, release.entry)));
    const hashes = [...objects.filter((object) => object.release), ...release.hooks].map(({ hash }) => hash);
    return { ...release, objects, digest: digestOf([release.input, hashes]) };
  });
}

export function releaseOf(inventory: Inventory | undefined, entry: EntryId): InventoryRelease | undefined {
  return inventory?.releases?.find((release) => sameEntry(release.entry, entry));
}

/** Whether the inventory has yet to hear of this digest. */
export function isNewRelease(inventory: Inventory, { entry, digest }: WantedRelease): boolean {
  const known = releaseOf(inventory, entry);
  return (known?.run ?? known)?.digest !== digest;
}

export function withRelease(inventory: Inventory, release: InventoryRelease): Inventory {
  const others = inventory.releases?.filter(({ entry }) => !sameEntry(entry, release.entry)) ?? [];
  return { ...inventory, releases: [...others, release] };
}

/** A release's record at the start of its hooks. With none to run, it is finished at once. */
export function begun(
  wanted: WantedRelease,
  known: InventoryRelease | undefined,
  prior: Prior,
  id: string,
): InventoryRelease {
  const { entry, digest, hooks } = wanted;
  const event = prior === 'nothing' ? 'install' : 'upgrade';
  const phase = (['pre', 'post'] as const).find((one) => hooksFor(hooks, { phase: one, event }).length > 0);
  const release = {
    entry,
    // Those of an earlier version stay on the list, in case the upgrade never happens.
    objects: [
      ...new Set([
        ...(known?.objects ?? []),
        ...wanted.objects.filter((object) => !isDefinition(object)).map(objectKey),
      ]),
    ],
    deleteHooks: hooks
      .filter(({ events }) => events.some((one) => one.endsWith('-delete')))
      .map(({ hash: _hash, ...hook }) => hook),
  };
  if (prior === 'same' || !phase) return { ...release, digest };
  return { ...release, digest: known?.digest, run: { id, event, digest, phase, done: 0 } };
}

export function hooksFor<T extends Hook>(hooks: readonly T[], { phase, event }: Pick<HookRun, 'phase' | 'event'>): T[] {
  return hooks.filter(({ events }) => events.includes(`${phase}-${event}`));
}

/** The keys of the objects that wait for hooks. A chart's CRDs and its Namespace go before those, as under Helm. */
export function withheldKeys(inventory: Inventory, releases: readonly WantedRelease[]): Set<string> {
  const waiting = releases.filter(({ entry }) => releaseOf(inventory, entry)?.run?.phase === 'pre');
  return new Set(waiting.flatMap(({ objects }) => objects.filter(waitsForHooks).map(objectKey)));
}

export function waitsForHooks(object: PlacedObject): boolean {
  return object.release !== undefined && !isDefinition(object);
}

/** The releases of entries that the set no longer has. */
export function departingReleases(inventory: Inventory | undefined): InventoryRelease[] {
  return inventory?.releases?.filter(({ entry }) => !inventory.entries.some((other) => sameEntry(entry, other))) ?? [];
}

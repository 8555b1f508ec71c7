// What an inventory records of a chart's release, and how that record changes as the release is installed or upgraded.
import type { Hook, HookRun, Inventory, InventoryRelease, StoredRender } from '../../api/inventory.js';
import { sameEntry, type EntryId } from '../../api/set.js';
import type { Delta } from '../../inventory/delta.js';
import { isDefinition, listForms, objectKey, type PlacedObject } from '../../inventory/objects.js';
import { withoutStamp } from '../../inventory/restart-stamps.js';
import { hasValues } from '../../inventory/values.js';
import { digestOf } from '../../lib/json.js';
import type { RenderedRelease } from '../../manifests/job.js';

/** A chart's release as a set wants it now. */
export interface DesiredRelease extends RenderedRelease {
  /** The hooks run once for each digest. */
  digest: string;
  objects: PlacedObject[];
}

/** What the cluster has of a release that is new to the set: nothing, the same digest or version, or another. */
export type PriorRelease = 'nothing' | 'same' | 'other';

export interface ObservedRelease {
  desired: DesiredRelease;
  prior: PriorRelease;
  /** A fresh id for the run of its hooks. */
  runId: string;
}

/** The releases of the entries to apply. */
export function desiredReleases({ desired, open }: Delta): DesiredRelease[] {
  const releases = desired.releases.filter(({ entry }) => open.some((other) => sameEntry(entry, other)));
  return releases.map((release) => desiredRelease(release, desired.objects));
}

export function desiredRelease(release: RenderedRelease, all: readonly PlacedObject[]): DesiredRelease {
  const objects = all.filter(({ entries }) => entries.some((entry) => sameEntry(entry, release.entry)));
  // A restart is no change to the release, so it runs no hooks.
  const ordinary = objects.filter((object) => object.release).map((object) => object.forms?.ordinary ?? object);
  const hashes = [...ordinary, ...release.hooks].map(({ hash }) => withoutStamp(hash));
  return { ...release, objects, digest: digestOf([release.input, hashes]) };
}

/** Whether the release's install has ended, so that the next change to it is an upgrade. */
export function isInstalled({ digest, run }: InventoryRelease): boolean {
  return digest !== undefined || run?.event === 'upgrade' || run?.event === 'rollback';
}

export function releaseOf(inventory: Inventory | undefined, entry: EntryId): InventoryRelease | undefined {
  return inventory?.releases?.find((release) => sameEntry(release.entry, entry));
}

/** Whether the inventory has neither finished nor started this digest. */
export function isNewRelease(inventory: Inventory, { entry, digest }: DesiredRelease): boolean {
  const known = releaseOf(inventory, entry);
  return (known?.run ?? known)?.digest !== digest;
}

/**
 * A patch or a new API changes a release although its chart and values are the same. Hooks that carry generated or
 * looked-up values do not run for that, since they would replace the ones in use.
 */
export function hooksWouldReplaceValues(known: InventoryRelease | undefined, desired: DesiredRelease): boolean {
  const hasRunForInput = known?.digest !== undefined && !known.run && known.render?.input === desired.input;
  if (!hasRunForInput) return false;
  const formsWithValues = desired.objects.map(listForms).filter((forms) => forms.some(hasValues));
  const overwritesValues = (hash: string): boolean => formsWithValues.flat().some((form) => form.hash === hash);
  const hooksWithValues = desired.hooks.filter(
    ({ isGenerated, lookedUp, hash }) => isGenerated ?? lookedUp ?? overwritesValues(hash),
  );
  return hooksWithValues.some(({ events }) => events.some(isUpdateEvent));
}

function isUpdateEvent(event: string): boolean {
  return event.endsWith('-upgrade') || event.endsWith('-rollback');
}

export function withRelease(inventory: Inventory, release: InventoryRelease): Inventory {
  const releases = inventory.releases ?? [];
  const at = releases.findIndex(({ entry }) => sameEntry(entry, release.entry));
  return { ...inventory, releases: at === -1 ? [...releases, release] : releases.with(at, release) };
}

/** A release as the inventory has it before its hooks run. A release with no hooks is finished at once. */
export function beginRelease(
  desired: DesiredRelease,
  known: InventoryRelease | undefined,
  prior: PriorRelease,
  id: string,
  isRollback = false,
): InventoryRelease {
  const { entry, digest, hooks } = desired;
  const event = chooseEvent(prior, isRollback);
  const phase = (['pre', 'post'] as const).find((candidate) => hooksFor(hooks, { phase: candidate, event }).length > 0);
  const release = { entry, ...neededForUninstall(desired, known) };
  if (prior === 'same' || !phase) return { ...release, digest };
  return { ...release, digest: known?.digest, run: { id, event, digest, phase, done: 0 } };
}

function chooseEvent(prior: PriorRelease, isRollback: boolean): HookRun['event'] {
  if (prior === 'nothing') return 'install';
  return isRollback ? 'rollback' : 'upgrade';
}

export function neededForUninstall(
  { objects, hooks }: DesiredRelease,
  known?: InventoryRelease,
): Pick<InventoryRelease, 'objects' | 'deleteHooks'> {
  const keys = objects.filter((object) => !isDefinition(object)).map(objectKey);
  const deleteHooks = hooks.filter(({ events }) => events.some((event) => event.endsWith('-delete')));
  return {
    // The objects of an earlier version stay on the list, in case the upgrade never happens.
    objects: [...new Set([...(known?.objects ?? []), ...keys])],
    deleteHooks: deleteHooks.map(({ hash: _hash, ...hook }) => hook),
  };
}

/** The release with the render that the set wants now. `known` is the release as it was stored. */
export function withRender(
  release: InventoryRelease,
  known: InventoryRelease | undefined,
  desired: DesiredRelease,
): InventoryRelease {
  const { render } = desired;
  const applied = appliedRender(known);
  const { serial = 1 } = known ?? {};
  return {
    ...release,
    render,
    previous: applied?.id === render?.id ? undefined : applied,
    serial: known?.render && known.render.id !== render?.id ? Math.max(serial, known.render.revision) + 1 : serial,
    stateful: isStateful(desired) || undefined,
    ignoreFields: undefined,
  };
}

/** Notes on each render which is not applied in full that the cluster has failed it, so that its lookups are repeated. */
export function withFailedAttempts(inventory: Inventory): Inventory {
  const releases = inventory.releases?.map((release) => {
    const { render } = release;
    if (!render?.attempt) return release;
    return { ...release, render: { ...render, attempt: { ...render.attempt, hasFailed: true as const } } };
  });
  return { ...inventory, releases };
}

/** Whether the release has hooks, or values or names that a new render would not give again. */
export function isStateful({ hooks, objects }: DesiredRelease): boolean {
  return hooks.length > 0 || objects.some((object) => hasValues(object) || object.randomName);
}

/** The render that the release's objects had before any change that is under way. */
export function appliedRender(release: InventoryRelease | undefined): StoredRender | undefined {
  return release?.previous ?? release?.render;
}

export function hooksFor<T extends Hook>(hooks: readonly T[], { phase, event }: Pick<HookRun, 'phase' | 'event'>): T[] {
  return hooks.filter(({ events }) => events.includes(`${phase}-${event}`));
}

/** The keys of the objects that wait for hooks. A chart's `crds` folder and its Namespace go before those, as under Helm. */
export function keysWaitingForHooks(inventory: Inventory, releases: readonly DesiredRelease[]): Set<string> {
  const waiting = releases.filter(({ entry }) => releaseOf(inventory, entry)?.run?.phase === 'pre');
  return new Set(waiting.flatMap(({ objects }) => objects.filter(waitsForHooks).map(objectKey)));
}

export function waitsForHooks(object: PlacedObject): boolean {
  return object.release !== undefined && (!isDefinition(object) || object.afterHooks === true);
}

/** The releases of entries that the set no longer has. */
export function removedReleases(inventory: Inventory | undefined): InventoryRelease[] {
  return inventory?.releases?.filter(({ entry }) => !inventory.entries.some((other) => sameEntry(entry, other))) ?? [];
}

// Decides where a chart's output on one cluster comes from. As under Helm, a release is rendered once for each change,
// and the render is stored in the cluster and used until the next, or until it is retried. renderer.ts calls these functions in the order below
// and stops at the first answer, so it reads no more of the cluster than that answer needs.
import type { Inventory, InventoryRelease, StoredRender } from '../../api/inventory.js';
import type { NamespacedName } from '../../api/object.js';
import { sameEntry, type EntryId } from '../../api/set.js';
import { hasLaterClaim } from '../../inventory/claims.js';
import { hasMoved } from '../../inventory/delta.js';
import { findGoodRender } from '../../inventory/last-good.js';
import type { StoredOutput } from '../../inventory/render-store.js';
import { isJsonObject, parseExactJson, valueAt, type Json } from '../../lib/json.js';
import type { ChartRequest } from '../../manifests/job.js';
import type { DeployedRelease } from './helm-storage.js';
import { isInstalled, releaseOf } from './releases.js';

/** A render that is stored in the cluster. It is used, and Helm does not run, if it is still current and can be read. */
export interface StoredChoice {
  state:
    /** The render of the set's own release, or the one before it while a change is under way. */
    | 'OwnRender'
    /** The set's render from when this revision was last healthy, so that a rollback gets the values of that time. */
    | 'LastGoodRender'
    /** The render of the same release under another set or entry, as after a rename or where sets share a chart. */
    | 'OtherSetsRender';
  /** The set whose Secret contains the render. */
  set: NamespacedName;
  record: StoredRender;
}

/**
 * The release was installed before Outfitter stored renders, so the chart is rendered as it was then: not rewritten, and
 * as revision 1. That render is right only if it gives the release one of the `expected` digests.
 */
interface LegacyRender {
  state: 'LegacyRender';
  revision: 1;
  expected: string[];
}

/** A render for which Helm runs. `revision` is the chart's `.Release.Revision`. */
export type HelmChoice =
  | LegacyRender
  /** An inventory has the release as installed. */
  | { state: 'Upgrade'; revision: number }
  /** The release's render has failed on the cluster, and what it looked up has changed since. */
  | { state: 'Retry'; revision: number; failed: InventoryRelease; earlier: StoredOutput }
  /** Only Helm has installed the release. `lostValues` are the paths of its values that the set does not give. */
  | { state: 'TakeoverFromHelm'; revision: number; lostValues: string[] }
  /** Nobody has installed the release. */
  | { state: 'Install'; revision: 1 };

export const INSTALL: HelmChoice = { state: 'Install', revision: 1 };

/** A release in one set's inventory. */
export interface RecordedRelease extends InventoryRelease {
  set: NamespacedName;
}

/** What the set's own inventory says about one chart entry. */
export interface OwnHistory {
  /** Undefined if the entry has no release, or has one in another namespace. */
  release: RecordedRelease | undefined;
  renders: StoredChoice[];
  /** Whether the set waits to write objects that it shares with a set which claimed them first. */
  isBehindAnotherSet: boolean;
}

export function findOwnHistory(
  inventory: Inventory | undefined,
  set: NamespacedName,
  revisionId: string,
  { entry, namespace }: Pick<ChartRequest, 'entry' | 'namespace'>,
): OwnHistory {
  const recorded = releaseOf(inventory, entry);
  const release = recorded && !hasMoved(recorded, namespace) ? { ...recorded, set } : undefined;
  const renders = release ? reusableRenders(release, 'OwnRender') : [];
  const lastGood = findGoodRender(inventory, revisionId, entry);
  if (lastGood) renders.push({ state: 'LastGoodRender', set, record: lastGood });
  return { release, renders, isBehindAnotherSet: waitsForSharedObjects(inventory, entry) };
}

/**
 * Step 1: the renders to try before any other inventory is read. Sets that share a chart must agree on one render, so a
 * set that is behind another tries that set's render first, in step 2.
 */
export function rendersToTryFirst(own: OwnHistory): StoredChoice[] {
  return own.isBehindAnotherSet ? [] : own.renders;
}

/** Step 2: the renders to try once the same release has been looked for in the cluster's other inventories. */
export function rendersToTryNext(own: OwnHistory, others: readonly RecordedRelease[]): StoredChoice[] {
  const theirs = others.flatMap((release) => reusableRenders(release, 'OtherSetsRender'));
  return own.isBehindAnotherSet ? [...theirs, ...own.renders] : theirs;
}

/**
 * Step 3: a legacy render, if inventories have the release and none of them has a render.
 * `hasChanged` says that such a render has been tried already, and gave none of the expected digests.
 */
export function chooseLegacyRender(
  releases: readonly RecordedRelease[],
  hasChanged: boolean,
): LegacyRender | undefined {
  if (releases.length === 0 || releases.some(({ render }) => render) || hasChanged) return undefined;
  const digests = releases.flatMap(({ digest, run }) => [digest, run?.digest]);
  return { state: 'LegacyRender', revision: 1, expected: digests.filter((digest) => digest !== undefined) };
}

/** Step 4: an upgrade, if the release's install has ended in any inventory. */
export function chooseUpgrade(releases: readonly RecordedRelease[]): HelmChoice | undefined {
  const installed = releases.filter(isInstalled);
  if (installed.length === 0) return undefined;
  // After a rollback the render is an old one, and only the serial shows which revisions have been used.
  const revisions = installed.flatMap(({ render, previous, serial = 1 }) => [
    render?.revision ?? 1,
    previous?.revision ?? 1,
    serial,
  ]);
  return { state: 'Upgrade', revision: Math.max(0, ...revisions) + 1 };
}

/** Step 5: a takeover if Helm's own storage has the release, and otherwise an install. `values` are the set's, in JSON. */
export function chooseTakeoverOrInstall(
  releases: readonly RecordedRelease[],
  byHelm: DeployedRelease | undefined,
  values: string,
): HelmChoice {
  if (!byHelm) return INSTALL;
  // Once an inventory has the release, the takeover has begun and its values are not compared again.
  const lostValues = releases.length === 0 ? pathsMissingFrom(parseExactJson(values), byHelm.values) : [];
  return { state: 'TakeoverFromHelm', revision: byHelm.revision + 1, lostValues };
}

/** The dotted paths of the values in `before` that `after` does not have. A list counts as one value. */
export function pathsMissingFrom(after: Json | undefined, before: Json | undefined, path: string[] = []): string[] {
  if (!isJsonObject(before)) return after === undefined && path.length > 0 ? [path.join('.')] : [];
  // A null or a scalar in place of a map replaces all of it on purpose.
  if (after !== undefined && !isJsonObject(after)) return [];
  return Object.entries(before).flatMap(([key, value]) => pathsMissingFrom(valueAt(after, key), value, [...path, key]));
}

/** A release whose delete hooks have begun must be installed anew, so the render of an upgrade is of no use to it. */
function reusableRenders(release: RecordedRelease, state: StoredChoice['state']): StoredChoice[] {
  const { set, render, previous, run } = release;
  return [render, previous]
    .filter((record) => record !== undefined)
    .filter(({ revision }) => revision === 1 || run?.event !== 'delete')
    .map((record) => ({ state, set, record }));
}

function waitsForSharedObjects(inventory: Inventory | undefined, entry: EntryId): boolean {
  const objects = inventory?.objects ?? [];
  return objects.some((object) => hasLaterClaim(object) && object.pending && sameEntry(object.entry, entry));
}

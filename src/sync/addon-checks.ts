import type { CustomCheck } from '../api/health-checks.js';
import type { InventoryEntry } from '../api/inventory.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { sameEntry } from '../api/set.js';
import type { InventoryStore } from '../inventory/store.js';
import { sameJson } from '../lib/json.js';
import type { Revision } from '../revisions/revision.js';
import type { Engine } from './engine.js';
import type { BindingScope } from './scope.js';

/**
 * Copies each installed add-on's health checks to the inventory, where they outlast its catalog. The checks are no part
 * of a revision's id, so today's catalog takes precedence over a stored revision for as long as it has the installed
 * version.
 */
export async function recordAddonChecks(
  { revisions }: Engine,
  { set, cluster, track }: BindingScope,
  store: InventoryStore,
  frozen: Revision | Problem | undefined,
): Promise<void> {
  const hasAddons = set.spec.resources.some(({ kind }) => kind === 'Addon');
  const { inventory } = store;
  if (!hasAddons || !inventory || inventory.released) return;

  const current = await revisions.readAddons(set, cluster.metadata.labels, track);
  const storedSources = frozen && !isProblem(frozen) ? frozen.sources : [];
  const sources = [...current, ...storedSources];
  const entries = inventory.entries.map((entry) => ({ ...entry, healthChecks: findChecks(entry, sources) }));
  if (!sameJson(entries, inventory.entries)) await store.save({ ...inventory, entries });
}

/** The checks of the first source that has the entry's installed version. If none has, the recorded checks stay. */
function findChecks(entry: InventoryEntry, sources: Revision['sources']): CustomCheck[] | undefined {
  const offered = sources
    .filter((source) => 'versions' in source)
    .filter((source) => sameEntry(source.entry, entry))
    .flatMap((source) => source.versions);
  // An entry has no version until it is first applied in full.
  const installed = entry.version === undefined ? offered[0] : offered.find(({ version }) => version === entry.version);
  return installed ? installed.healthChecks : entry.healthChecks;
}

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
 * Copies each installed add-on's health checks to the inventory, where they outlast its catalog. They are no part of a
 * revision's id, so the catalog as it is now goes before a stored revision, for as long as it has the installed version.
 */
export async function recordAddonChecks(
  { revisions }: Engine,
  { set, track }: BindingScope,
  store: InventoryStore,
  frozen: Revision | Problem | undefined,
): Promise<void> {
  const resources = set.spec.resources.filter(({ kind }) => kind === 'Addon');
  const { inventory } = store;
  if (resources.length === 0 || !inventory || inventory.released) return;
  const current = await revisions.read({ ...set, spec: { resources } }, track);
  const sources = [...current.sources, ...(frozen && !isProblem(frozen) ? frozen.sources : [])];
  const checksOf = (entry: InventoryEntry): CustomCheck[] | undefined => {
    const offered = sources.flatMap((one) => ('versions' in one && sameEntry(one.entry, entry) ? one.versions : []));
    // An entry has no version until it is first applied in full.
    return (offered.find(({ version }) => version === (entry.version ?? version)) ?? entry).healthChecks;
  };
  const entries = inventory.entries.map((entry) => ({ ...entry, healthChecks: checksOf(entry) }));
  if (!sameJson(entries, inventory.entries)) await store.save({ ...inventory, entries });
}

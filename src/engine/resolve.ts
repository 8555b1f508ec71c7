import type { Inventory } from '../api/inventory.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { entriesOf, strategyOf, targetNamespaceOf } from '../api/set.js';
import { resolveScope } from '../apply/context.js';
import { importsFor, withImports } from '../fleet/adoption.js';
import type { DesiredState } from '../inventory/delta.js';
import type { InventoryStore } from '../inventory/store.js';
import { namesOfEmpty } from '../sources/empty-inputs.js';
import type { Revision } from '../sources/revision.js';
import type { BindingScope, Engine } from './target.js';

export interface Resolved {
  desired: DesiredState | Problem;
  /** The values that no message may show. */
  secrets: string[];
}

/**
 * Step 1 of a sync: what the set wants on this cluster. `frozen` is a stored revision to use in place of the set's own.
 * Undefined if an input changed meanwhile.
 */
export async function resolveDesired(
  { renderer }: Engine,
  scope: BindingScope,
  inventory: Inventory | undefined,
  frozen?: Revision | Problem,
): Promise<Resolved | undefined> {
  const { pair, installation, connection } = scope;
  const { spec } = scope.set;
  const { result, revision, secrets, empty } = await renderer.render({ ...scope, inventory, frozen });
  if (!result || isProblem(result)) return result && { desired: result, secrets };
  const objects = await resolveScope(connection, result.objects, targetNamespaceOf(spec));
  if (isProblem(objects)) return { desired: objects, secrets };
  const fromSpec = { strategy: strategyOf(spec), listed: entriesOf(spec), takeOverFrom: spec.takeOverFrom };
  const emptyInputs = namesOfEmpty(empty);
  return { desired: { ...pair, ...result, ...fromSpec, installation, revision, emptyInputs, objects }, secrets };
}

/** Records what core's ClusterResourceSet applied before its set was adopted, so that ApplyOnce does not apply it again. */
export async function importFromCore(
  { pair, set, cluster, binding }: BindingScope,
  store: InventoryStore,
): Promise<void> {
  const imports = importsFor(set, cluster, binding);
  if (imports.length > 0) await store.save(withImports(store.inventory, pair.set, set.spec, imports));
}

import type { Inventory } from '../../api/inventory.js';
import type { Wait } from '../../runtime/reconcile.js';
import type { BindingScope } from '../scope.js';

export interface GateInput extends Pick<BindingScope, 'pair' | 'set' | 'cluster' | 'binding' | 'track'> {
  /** `install`: the cluster has no other revision of the set. `rollback`: it returns to the last good one. */
  change: 'install' | 'update' | 'rollback';
  /** The set's inventory as it was before this reconcile's writes. */
  inventory: Inventory | undefined;
}

/**
 * Decides whether a set may change a cluster now, and resolves to undefined if it may. A gate is asked only if something
 * is to be written or pruned, and never delays a drift repair. It tracks what it reads, or gives a `requeueAfter`.
 */
export type Gate = (input: GateInput) => Promise<Wait | undefined>;

/** Why the set must wait, as the first gate that is closed says it. A change that `isLogin` passes every gate. */
export async function checkGates(
  gates: readonly Gate[],
  input: GateInput,
  isLogin: () => Promise<boolean>,
): Promise<Wait | undefined> {
  for (const gate of gates) {
    const wait = await gate(input);
    if (wait) return (await isLogin()) ? undefined : wait;
  }
  return undefined;
}

export function classifyChange(inventory: Inventory | undefined, revision: string): GateInput['change'] {
  return inventory?.revision === undefined || inventory.revision === revision ? 'install' : 'update';
}

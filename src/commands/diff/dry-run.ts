// What the online and the offline diff share in running the controller's engine as a dry run.
import type { Inventory } from '../../api/inventory.js';
import { whyPaused } from '../../fleet/pauses.js';
import { droppedObjects } from '../../inventory/delta.js';
import { inStages } from '../../inventory/stages.js';
import type { DryRunInventories } from '../../inventory/store.js';
import { canonicalJson } from '../../lib/json.js';
import { upgradeGate } from '../../lifecycle/upgrade-gate.js';
import { UNTRACKED } from '../../runtime/dependencies.js';
import type { Engine } from '../../sync/engine.js';
import { DependsOn } from '../../sync/gates/depends-on.js';
import type { PruneWait } from '../../sync/prune/plan.js';
import type { ChangeSetEntry } from '../../workload/context.js';
import type { Workspace } from '../../workspace/workspace.js';

/** Moving an object takes several rounds: one set drops it, the next takes it over, and the first then prunes the rest. */
const MAX_ROUNDS = 4;

/** A dry run happens once, so nothing watches its inputs or supersedes it. */
export const DRY_RUN_CONTEXT = { track: UNTRACKED, changed: () => undefined, superseded: () => false };

/** By default every cluster gets the newest revision, which is what a rollout brings it in the end. */
export function dryRunEngine(
  { fleet, renderer, parts: { revisions, providers } }: Workspace,
  assignments: Engine['assignments'] = { of: () => Promise.resolve({}) },
): Engine {
  const dependsOn = new DependsOn(fleet, revisions, { positionOf: () => 'unread' });
  return { fleet, renderer, revisions, assignments, gates: [dependsOn.gate, upgradeGate(providers)] };
}

/** Repeats a round, in which each set on a cluster takes one step, until a round changes no inventory. */
export async function repeatUntilSettled(
  inventories: DryRunInventories,
  runRound: () => Promise<void>,
  { minRounds = 1 } = {},
): Promise<void> {
  let before = canonicalJson([...inventories]);
  for (let round = 1; round <= MAX_ROUNDS; round++) {
    await runRound();
    const after = canonicalJson([...inventories]);
    if (after === before && round >= minRounds) return;
    before = after;
  }
}

/** What would become of the dropped objects once the prune's wait ends. */
export function waitingDeletions(inventory: Inventory | undefined, wait: PruneWait | undefined): ChangeSetEntry[] {
  if (!wait) return [];
  const { plan, reason, message } = wait;
  if (!plan) {
    const change =
      reason === 'NothingRendered'
        ? ({ action: 'keep', note: 'the set renders nothing' } as const)
        : ({ action: 'delete', note: `not yet, and not if something protects it: ${message}` } as const);
    return droppedObjects(inventory).map((object) => ({ ...change, object }));
  }
  // The set's summary already says that the prune awaits approval.
  const note = reason === 'WaitingForApproval' ? undefined : `not yet: ${message}`;
  const deleted = inStages(plan.delete).reverse().flat();
  const kept = [...plan.protected, ...plan.awaited];
  return [
    ...deleted.map((object): ChangeSetEntry => ({ action: 'delete', object, note })),
    ...kept.map(({ recorded, why }): ChangeSetEntry => ({ action: 'keep', object: recorded, note: why })),
  ];
}

export function pauseNote(objects: Parameters<typeof whyPaused>[0]): string | undefined {
  const pause = whyPaused(objects);
  return pause && `nothing is written while ${pause}`;
}

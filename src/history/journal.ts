import type { Binding } from '../api/binding.js';
import type { HistoryChange } from '../api/history.js';
import type { Inventory } from '../api/inventory.js';
import { pairKey, type Pair } from '../fleet/fleet-index.js';
import { droppedObjects } from '../inventory/delta.js';
import { sameJson } from '../lib/json.js';
import type { AppliedInputs } from './applied-inputs.js';
import { historyAfter, lastApply, type Installed, type Sync } from './entries.js';

/** What a sync set out to apply, and from which inputs. */
export type SyncNotes = Pick<Sync, 'desired' | 'assignedBy' | 'inputs' | 'secrets'>;

interface Remembered {
  inputs?: AppliedInputs;
  /** The whole history, while it has changes that no status write has stored. */
  unwritten?: HistoryChange[];
}

/** Carries what the history needs from one sync of a binding to the next. It is in memory, so it costs no request. */
export class ChangeJournal {
  private readonly pairs = new Map<string, Remembered>();

  /** The inputs of the last sync that was applied in full. */
  inputsOf(pair: Pair): AppliedInputs | undefined {
    return this.pairs.get(pairKey(pair))?.inputs;
  }

  unwritten(pair: Pair): HistoryChange[] | undefined {
    return this.pairs.get(pairKey(pair))?.unwritten;
  }

  /** `opened` is the inventory as the sync found it. Returns the change that the sync completed, if there is one. */
  record(
    { pair, binding }: { pair: Pair; binding: Binding },
    opened: Inventory | undefined,
    sync: SyncNotes & Pick<Sync, 'isComplete' | 'now' | 'after' | 'changes'>,
  ): HistoryChange | undefined {
    const known = this.pairs.get(pairKey(pair));
    const stored = binding.status?.history ?? [];
    // The last process may have ended between a change and its report. The status then still says what was before.
    const missedAt = known ? undefined : unreportedAt(opened, binding.status);
    const { appliedRevision: revision, resources: entries = [] } = binding.status ?? {};
    const before = missedAt ? { revision, entries } : installedBy(opened);
    const hasDropped = droppedObjects(sync.after).length > droppedObjects(opened).length;
    const hasPruned = sync.changes.some(({ action }) => action === 'delete');
    const earlier = known?.unwritten ?? stored;
    const history = historyAfter(earlier, {
      ...sync,
      before,
      now: missedAt && sync.changes.length === 0 ? missedAt : sync.now,
      hasOtherEffect: hasDropped || hasPruned || missedAt !== undefined,
      lastInputs: known?.inputs,
    });
    if (!known && !sync.isComplete && sameJson(history, stored)) return undefined;
    this.pairs.set(pairKey(pair), {
      inputs: sync.isComplete ? sync.inputs : known?.inputs,
      unwritten: sameJson(history, stored) ? undefined : history,
    });
    const applied = lastApply(history);
    return applied === lastApply(earlier) || applied?.incomplete ? undefined : applied;
  }

  /** A binding that replaces another, as a tenant's replaces the generated one, goes on with its history. */
  inherit(pair: Pair, binding: Binding, earlier: readonly Binding[]): void {
    const history = binding.status?.history
      ? undefined
      : earlier.find(({ status }) => status?.history)?.status?.history;
    const known = this.pairs.get(pairKey(pair));
    if (history) this.pairs.set(pairKey(pair), { ...known, unwritten: known?.unwritten ?? history });
  }

  written(pair: Pair): void {
    const known = this.pairs.get(pairKey(pair));
    if (known) known.unwritten = undefined;
  }

  forget(pair: Pair): void {
    this.pairs.delete(pairKey(pair));
  }
}

function installedBy(inventory: Inventory | undefined): Installed {
  return inventory?.revision === undefined || inventory.released ? { entries: [] } : inventory;
}

/** When the inventory was last applied, if the status is from before that. A lost status says nothing. */
function unreportedAt(inventory: Inventory | undefined, status: Binding['status']): string | undefined {
  if (status?.appliedRevision === undefined || installedBy(inventory).revision === undefined) return undefined;
  const reported = latestOf(status.resources);
  const applied = latestOf(inventory?.entries);
  return reported && applied && applied > reported ? applied : undefined;
}

function latestOf(entries: readonly { lastAppliedTime?: string }[] = []): string | undefined {
  return entries
    .flatMap(({ lastAppliedTime }) => lastAppliedTime ?? [])
    .sort()
    .at(-1);
}

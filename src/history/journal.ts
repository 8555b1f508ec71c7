import type { Binding } from '../api/binding.js';
import type { HistoryChange } from '../api/history.js';
import type { Inventory } from '../api/inventory.js';
import { pairKey, type Pair } from '../fleet/fleet-index.js';
import { droppedObjects } from '../inventory/delta.js';
import { sameJson } from '../lib/json.js';
import type { AppliedInputs } from './applied-inputs.js';
import { historyAfter, lastApply, type InstalledRevision, type SyncFacts } from './entries.js';

/** What a sync set out to apply, and from which inputs. */
export type SyncNotes = Pick<SyncFacts, 'desired' | 'assignedBy' | 'inputs' | 'secrets'>;

/** What the caller knows of a sync. The journal adds what was before it. */
type ReportedSync = SyncNotes & Pick<SyncFacts, 'isComplete' | 'now' | 'after' | 'changes'>;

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
    sync: ReportedSync,
  ): HistoryChange | undefined {
    const known = this.pairs.get(pairKey(pair));
    const stored = binding.status?.history ?? [];
    const earlier = known?.unwritten ?? stored;
    const facts = known ? sinceLastSync(sync, opened, known.inputs) : sinceRestart(sync, opened, binding.status);
    const history = historyAfter(earlier, facts);
    const isStored = sameJson(history, stored);
    if (!known && !sync.isComplete && isStored) return undefined;
    this.pairs.set(pairKey(pair), {
      inputs: sync.isComplete ? sync.inputs : known?.inputs,
      unwritten: isStored ? undefined : history,
    });
    return newlyCompleted(earlier, history);
  }

  written(pair: Pair): void {
    const known = this.pairs.get(pairKey(pair));
    if (known) known.unwritten = undefined;
  }

  forget(pair: Pair): void {
    this.pairs.delete(pairKey(pair));
  }
}

function sinceLastSync(sync: ReportedSync, opened: Inventory | undefined, lastInputs?: AppliedInputs): SyncFacts {
  const hasDropped = droppedObjects(sync.after).length > droppedObjects(opened).length;
  const hasPruned = sync.changes.some(({ action }) => action === 'delete');
  return { ...sync, before: installedBy(opened), hasOtherEffect: hasDropped || hasPruned, lastInputs };
}

/** The last process may have ended between a change and its report. The status then still says what was before. */
function sinceRestart(sync: ReportedSync, opened: Inventory | undefined, status: Binding['status']): SyncFacts {
  const missedAt = unreportedAt(opened, status);
  if (!missedAt) return sinceLastSync(sync, opened);
  const before = { revision: status?.appliedRevision, entries: status?.resources ?? [] };
  return { ...sync, before, now: sync.changes.length === 0 ? missedAt : sync.now, hasOtherEffect: true };
}

function newlyCompleted(before: readonly HistoryChange[], after: readonly HistoryChange[]): HistoryChange | undefined {
  const applied = lastApply(after);
  return applied === lastApply(before) || applied?.incomplete ? undefined : applied;
}

function installedBy(inventory: Inventory | undefined): InstalledRevision {
  return inventory?.revision === undefined || inventory.released ? { entries: [] } : inventory;
}

/** When the inventory was last applied, if the status is from before that. A lost status says nothing. */
function unreportedAt(inventory: Inventory | undefined, status: Binding['status']): string | undefined {
  if (status?.appliedRevision === undefined || installedBy(inventory).revision === undefined) return undefined;
  const reported = lastAppliedAt(status.resources);
  const applied = lastAppliedAt(inventory?.entries);
  return reported && applied && applied > reported ? applied : undefined;
}

function lastAppliedAt(entries: readonly { lastAppliedTime?: string }[] = []): string | undefined {
  return entries
    .map(({ lastAppliedTime }) => lastAppliedTime)
    .filter((time) => time !== undefined)
    .sort()
    .at(-1);
}

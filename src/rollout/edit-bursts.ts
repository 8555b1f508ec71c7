// One `kubectl apply` or one commit changes a set and its sources one after another. Only the end of that is a revision.

/** A source that never stops changing delays its rollout by at most this many quiet times. */
const MAX_WAITS = 10;

interface Burst {
  revision: string;
  startedAt: number;
  editedAt: number;
}

/** Remembers, by set, the edits that its rollout has yet to start on. */
export class EditBursts {
  private readonly bursts = new Map<string, Burst>();

  constructor(private readonly quietMs: number) {}

  /** How long to wait for further edits before `revision` is rolled out. Zero once they have ended. */
  remainingMs(set: string, revision: string, now: number): number {
    const before = this.bursts.get(set);
    const burst =
      before?.revision === revision ? before : { revision, startedAt: before?.startedAt ?? now, editedAt: now };
    this.bursts.set(set, burst);
    const endsAt = Math.min(burst.editedAt + this.quietMs, burst.startedAt + MAX_WAITS * this.quietMs);
    return Math.max(endsAt - now, 0);
  }

  forget(set: string): void {
    this.bursts.delete(set);
  }
}

import { isLive, type NamespacedName } from '../api/object.js';
import { count, namesOf } from '../api/reasons.js';
import type { FleetIndex } from '../fleet/fleet-index.js';
import { guardUninstalls } from '../rollout/uninstall-guard.js';

/** A deletion that would wait for an approval. */
export interface ForeseenHold {
  action: 'Uninstall' | 'Prune';
  message: string;
}

/** `fleet` is as the files would leave it. `prunes` has each cluster whose prune would be held, with the cause. */
export function foreseenHolds(
  fleet: FleetIndex,
  name: NamespacedName,
  prunes: readonly { cluster: string; held?: string }[],
): ForeseenHold[] {
  const set = fleet.sets.get(name);
  if (!isLive(set)) return [];
  const { pending } = guardUninstalls({
    ...fleet.departuresOf(set),
    setUid: set.metadata.uid,
    spec: set.spec,
    before: set.status?.deletions,
    approved: new Set(),
    isUnderWay: false,
    isRolloutPaused: false,
    now: Date.now(),
  });
  const held = [...new Set(prunes.flatMap((one) => one.held ?? []))].map((cause): ForeseenHold => {
    const clusters = prunes.filter((one) => one.held === cause).map(({ cluster }) => cluster);
    return {
      action: 'Prune',
      message: `On ${count(clusters.length, 'cluster')}, since ${cause}: ${namesOf(clusters)}`,
    };
  });
  return pending ? [{ action: 'Uninstall', message: pending.message }, ...held] : held;
}

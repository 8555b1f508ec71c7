import type { PendingApproval } from '../api/deletion-guard.js';
import { isLive } from '../api/object.js';
import { count, namesOf } from '../api/reasons.js';
import type { ResourceSet } from '../api/set.js';
import type { FleetIndex } from '../fleet/fleet-index.js';
import { guardUninstalls, type GuardResult } from '../rollout/uninstall-guard.js';

/** A deletion that would wait for an approval. */
export interface ForeseenHold {
  action: 'Uninstall' | 'Prune';
  message: string;
}

/** What the set's reconciler would decide about its uninstalls. `fleet` is as the files would leave it. */
export function guardOf(fleet: FleetIndex, set: ResourceSet): GuardResult | undefined {
  if (!isLive(set) || set.spec.deletionPolicy !== 'Delete') return undefined;
  const { metadata, spec, status } = set;
  const atRest = { approved: new Set<string>(), isUnderWay: false, isRolloutPaused: false, now: Date.now() };
  return guardUninstalls({
    ...fleet.departuresOf(set),
    ...atRest,
    setUid: metadata.uid,
    spec,
    before: status?.deletions,
  });
}

/** `prunes` has each cluster whose prune would be held, with the cause. */
export function foreseenHolds(
  uninstall: PendingApproval | undefined,
  prunes: readonly { cluster: string; held?: string }[],
): ForeseenHold[] {
  const held = [...new Set(prunes.flatMap((one) => one.held ?? []))].map((cause): ForeseenHold => {
    const clusters = prunes.filter((one) => one.held === cause).map(({ cluster }) => cluster);
    return {
      action: 'Prune',
      message: `On ${count(clusters.length, 'cluster')}, since ${cause}: ${namesOf(clusters)}`,
    };
  });
  return uninstall ? [{ action: 'Uninstall', message: uninstall.message }, ...held] : held;
}

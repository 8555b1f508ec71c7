import { randomUUID } from 'node:crypto';
import type { Problem } from '../../api/reasons.js';
import type { Hook, HookRun, Inventory, InventoryRelease } from '../../api/inventory.js';
import type { PeerInventories } from '../../inventory/claims.js';
import { byObjectKey, objectKey } from '../../inventory/objects.js';
import {
  begun,
  isNewRelease,
  releaseOf,
  waitsForHooks,
  withRelease,
  type Prior,
  type WantedRelease,
} from '../../inventory/releases.js';
import { anyRemains } from '../finished-jobs.js';
import { deployedByHelm } from './helm-release.js';
import { runPhase } from './hook-runner.js';
import type { ApplyContext } from '../context.js';

/** The inventory with a run begun for each release that has changed. */
export async function beginReleases(
  visit: ApplyContext,
  base: Inventory,
  releases: readonly WantedRelease[],
  others: PeerInventories,
): Promise<Inventory> {
  let inventory = base;
  for (const wanted of releases) {
    const known = releaseOf(base, wanted.entry);
    // A set that let go may come back to a cluster from which the release has been removed by hand.
    if (!isNewRelease(base, wanted) && !(known?.digest && visit.store.inventory?.released)) continue;
    const release = begun(wanted, known, await priorOf(visit, base, wanted, others), randomUUID().slice(0, 8));
    // Sets that share a chart share its hooks, or each would delete the other's.
    const shared = others.inventories
      .map((other) => releaseOf(other, wanted.entry)?.run)
      .find((run) => run?.digest === wanted.digest);
    inventory = withRelease(inventory, release.run && shared ? { ...release, run: shared } : release);
  }
  return inventory;
}

async function priorOf(
  visit: ApplyContext,
  base: Inventory,
  wanted: WantedRelease,
  others: PeerInventories,
): Promise<Prior> {
  const keys = new Set(wanted.objects.filter(waitsForHooks).map(objectKey));
  let prior: Prior = 'nothing';
  for (const inventory of [base, ...others.inventories]) {
    const ownDigest = inventory === base && !visit.store.inventory?.released && releaseOf(base, wanted.entry)?.digest;
    for (const { digest, objects, run } of inventory.releases ?? []) {
      const shared = new Set(objects.filter((key) => keys.has(key)));
      const witnesses = inventory.objects.filter((object) => shared.has(objectKey(object)));
      const isFinished = digest !== undefined || run?.event === 'upgrade';
      if (!isFinished || !((ownDigest && digest === ownDigest) || (await anyRemains(visit.connection, witnesses))))
        continue;
      // An upgrade that got past its first hooks has written objects, so going back is an upgrade too.
      if (digest === wanted.digest && run?.phase !== 'post') return 'same';
      prior = 'other';
    }
  }
  const deployed = prior === 'nothing' ? await deployedByHelm(visit.connection.client, wanted) : undefined;
  if (!deployed) return prior;
  const message = `Taking over the Helm release ${wanted.namespace}/${wanted.name}. Do not run helm uninstall: delete its Secrets, labelled owner=helm,name=${wanted.name}`;
  visit.notify({ type: 'Normal', reason: 'HelmReleaseTakenOver', message });
  return deployed.version?.replace(/^v/, '') === wanted.version.replace(/^v/, '') ? 'same' : 'other';
}

/** Runs the hooks whose turn has come. `advanced`: a phase has ended, so there is more to write or to settle. */
export async function advanceReleases(
  visit: ApplyContext,
  releases: readonly WantedRelease[],
): Promise<{ advanced: boolean; problem?: Problem }> {
  const problems: Problem[] = [];
  let advanced = false;
  for (const wanted of releases) {
    const release = releaseOf(visit.store.inventory, wanted.entry);
    if (!release?.run || !hasItsObjects(visit, wanted, release.run)) continue;
    const problem = await advance(visit, release, release.run, wanted.hooks);
    if (problem) problems.push(problem);
    else advanced = true;
  }
  return { advanced, problem: problems.find(({ reason }) => reason === 'HookFailed') ?? problems[0] };
}

/** Runs one phase, and once it has ended moves the release on to the next or finishes it. */
export async function advance(
  visit: ApplyContext,
  release: InventoryRelease,
  run: HookRun,
  hooks: readonly Hook[],
): Promise<Problem | undefined> {
  const { store } = visit;
  const save = async (changed: InventoryRelease): Promise<void> =>
    store.inventory && store.save(withRelease(store.inventory, changed));
  const problem = await runPhase(visit, run, hooks, (next) => save({ ...release, run: next }));
  if (problem) return problem;
  await save(
    run.phase === 'pre'
      ? { ...release, run: { ...run, phase: 'post', done: 0, next: undefined, temporary: undefined } }
      : { ...release, digest: run.digest, run: undefined },
  );
  return undefined;
}

/** The first hooks need the chart's definitions, and the last need all of it. None run for a chart that a rival owns. */
function hasItsObjects({ store }: ApplyContext, { objects }: WantedRelease, { phase }: HookRun): boolean {
  const recorded = byObjectKey(store.inventory?.objects ?? []);
  return objects.every((object) => {
    const known = recorded.get(objectKey(object));
    return (phase === 'pre' && waitsForHooks(object)) || (known !== undefined && known.pending === undefined);
  });
}

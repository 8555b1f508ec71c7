// Lifecycle holds, which make Cluster API wait with an upgrade or a deletion: their schema, their keys and how to skip
// them.
import * as z from 'zod';
import type { Cluster } from './cluster.js';
import { findCondition } from './conditions.js';
import * as field from './fields.js';
import { withV } from './kubernetes-versions.js';
import { Annotation, GROUP, labelValue } from './names.js';
import { isLive } from './object.js';

const teardown = field
  .ruled(
    z.object({
      deleteLoadBalancers: field.flag(
        'Delete every LoadBalancer Service, Ingress and Gateway in the cluster, and wait until they are gone.',
      ),
      uninstall: field.flag("Delete the set's objects, whatever its deletionPolicy. Volumes stay."),
      keepWorkers: field.flag('Keep the worker Machines running meanwhile, and not only the control plane.'),
      timeout: field.duration.optional().describe('How long the deletion of the Cluster may be held. Default: 15m.'),
    }),
    {
      'teardown needs deleteLoadBalancers or uninstall': [
        '(has(self.deleteLoadBalancers) && self.deleteLoadBalancers) || (has(self.uninstall) && self.uninstall)',
        ({ deleteLoadBalancers, uninstall }) => Boolean(deleteLoadBalancers) || Boolean(uninstall),
      ],
    },
  )
  .describe('What to clean up when a Cluster is deleted. Its control plane is kept until that is done.');

export const lifecycle = z
  .object({
    holdUpgrade: field.flag(
      'Hold a Kubernetes upgrade until the set is Ready, and its add-ons have versions for it. Default: false.',
    ),
    teardown: teardown.optional(),
  })
  .describe("Holds on a Cluster's upgrade and deletion. The chart needs the value lifecycle.enabled.");

export type Teardown = z.infer<typeof teardown>;

/** The types of the conditions in which a binding says what protection its cluster has. */
export const HOLD_CONDITIONS = ['UpgradeHold', 'TeardownHold'] as const;

export type HoldCondition = (typeof HOLD_CONDITIONS)[number];

/** The types of the hold conditions that a set's `lifecycle` calls for. */
export function wantedHoldConditions({
  holdUpgrade,
  teardown: wantedTeardown,
}: z.infer<typeof lifecycle> = {}): HoldCondition[] {
  return HOLD_CONDITIONS.filter((type) => (type === 'UpgradeHold' ? holdUpgrade : wantedTeardown));
}

export function findHoldConditions(conditions: readonly field.Condition[] | undefined): field.Condition[] {
  return HOLD_CONDITIONS.map((type) => findCondition(conditions, type)).filter((condition) => condition !== undefined);
}

/** The condition that a Cluster gets if it lists it among its availability gates. */
export const ADDONS_READY = 'AddonsReady';

/** The keys of one controller's holds. They are stored on Cluster API's objects, so they must not change. */
export interface HoldKeys {
  /** An annotation on the Cluster, which Cluster API reads. */
  upgrade: string;
  /** A finalizer on MachineDeployments and MachinePools. As an annotation on the Cluster, it says that those may exist. */
  teardown: string;
  /** An annotation on worker Machines, which Cluster API reads. */
  machine: string;
}

const PREFIXES: HoldKeys = {
  upgrade: 'before-upgrade.hook.cluster.cluster.x-k8s.io/outfitter',
  teardown: `${GROUP}/teardown`,
  machine: 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/outfitter',
};

/** Controllers with different watch filters each have holds of their own. */
export function buildHoldKeys(watchFilter?: string): HoldKeys {
  const key = (prefix: string): string =>
    watchFilter ? prefix.replace(/[^/]+$/, (name) => labelValue(`${name}.${watchFilter}`)) : prefix;
  return { upgrade: key(PREFIXES.upgrade), teardown: key(PREFIXES.teardown), machine: key(PREFIXES.machine) };
}

/** Which kind of hold an annotation or a finalizer is, of whichever controller. */
export function holdKindOf(key: string): keyof HoldKeys | undefined {
  const kinds = Object.keys(PREFIXES) as (keyof HoldKeys)[];
  return kinds.find((kind) => key === PREFIXES[kind] || key.startsWith(`${PREFIXES[kind]}.`));
}

/** Whether the Cluster has opted out of all holds. Only `true` does, so that a slip never removes them. */
export function skipsHolds({ metadata }: Cluster): boolean {
  return metadata.annotations?.[Annotation.skipHolds]?.trim().toLowerCase() === 'true';
}

/**
 * Whether the `skip-holds` annotation lets an upgrade to this version go ahead. A full version as its value is for
 * that one upgrade, and a minor version is for an upgrade to any of its patches.
 */
export function skipsUpgradeTo(cluster: Cluster, version = ''): boolean {
  if (skipsHolds(cluster)) return true;
  const skipped = withV(cluster.metadata.annotations?.[Annotation.skipHolds]?.trim() ?? '');
  const isMinor = /^v\d+\.\d+$/.test(skipped);
  if (isMinor) return withV(version).startsWith(`${skipped}.`);
  return version !== '' && skipped === withV(version);
}

/** Whether the Cluster is being deleted, and a teardown has yet to lift its hold. Meanwhile its sets stay bound. */
export function isTearingDown(cluster: Cluster | undefined): boolean {
  if (!cluster || isLive(cluster as Cluster | undefined) || skipsHolds(cluster)) return false;
  return Object.keys(cluster.metadata.annotations ?? {}).some((key) => holdKindOf(key) === 'teardown');
}

export function teardownTimeoutOf({ timeout = '15m' }: Teardown): string {
  return timeout;
}

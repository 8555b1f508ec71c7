// The schema of an AddonBinding: one set on one cluster.
import * as z from 'zod';
import { heldInstall } from './approvals.js';
import { basePin } from './base-pins.js';
import { findCondition } from './conditions.js';
import { heldPrune, heldUninstall } from './deletion-guard.js';
import * as field from './fields.js';
import { history } from './history.js';
import { layerSelection } from './layers.js';
import { Annotation } from './names.js';
import type { KubeObject, NamespacedName } from './object.js';
import { reporter } from './reporter.js';
import { revisionId, rolloutPosition, turnStatus } from './rollout.js';

const IMMUTABLE: Record<string, field.ValidationRule<string>> = {
  'cannot be changed: make a new AddonBinding': ['self == oldSelf'],
};

const reference = field.ruled(field.objectName, IMMUTABLE);

export const bindingSpec = field
  .ruled(
    z.object({
      clusterName: reference.describe("Name of a Cluster in the binding's namespace."),
      setName: reference.describe('Name of a ClusterResourceSet.'),
      setNamespace: field
        .ruled(field.namespaceName, IMMUTABLE)
        .optional()
        .describe("Namespace of a fleet-wide set whose namespaceSelector matches this one. Default: the binding's."),
      values: field.values("Values for this cluster only, merged over the set's."),
      patches: field.list(field.patch, "Patches for this cluster only, applied after the set's."),
      revision: revisionId.optional().describe("Pin this cluster to a revision from the set's rollout history."),
      suspend: field.flag('Pause the binding: write nothing for this set to this cluster. Default: false.'),
    }),
    {
      'setNamespace cannot be changed: make a new AddonBinding': [
        'has(self.setNamespace) == has(oldSelf.setNamespace)',
      ],
    },
  )
  .describe('Which set goes on which cluster.');

const resourceStatus = z.object({
  kind: z.string().describe("The entry's kind."),
  name: z.string().describe("The entry's name."),
  version: z.string().optional().describe('The version of an Addon or a HelmChart that was last applied in full.'),
  applied: z.boolean().describe("Whether all of the entry's objects are in the cluster."),
  lastAppliedTime: field.time('When the entry was last applied in full.').optional(),
});

const keep = z
  .object({
    dropped: field.flag('The set had prune off while this cluster was behind, so the next update prunes nothing.'),
    released: field.flag('The cluster left the set under deletionPolicy Orphan, so its objects are not uninstalled.'),
    objects: z
      .array(z.string())
      .optional()
      .describe('Objects that the source annotates prune: disabled, as group/kind/namespace/name.'),
  })
  .describe(
    'What must not be deleted, because of changes to the set that this cluster has missed. It is stored in the cluster once that can be written to.',
  );

const server = z
  .object({
    address: z.string().describe("The API server's address."),
    ca: z.string().describe('A digest of its CA certificates.'),
    clusterUID: z.string().describe('The UID of the Cluster whose kubeconfig named it.'),
  })
  .describe("The API server that has the set's inventory. Installing on another needs an approval.");

export const bindingStatus = z
  .object({
    observedGeneration: field.observedGeneration,
    appliedRevision: z.string().optional().describe('The revision of the set that was last applied in full.'),
    sameAs: z
      .string()
      .optional()
      .describe('A revision that is being rolled out, and that would give this cluster the same.'),
    resources: z.array(resourceStatus).optional().describe("The state of each entry of the set's resources."),
    selection: layerSelection.optional(),
    rollout: turnStatus.optional(),
    position: rolloutPosition.optional(),
    bases: z.array(basePin).optional().describe('The commits of the remote bases that the cluster was last offered.'),
    replaces: field.flag(
      'The set is new on this cluster and would change what another set installed, so it waits for its wave.',
    ),
    leftAsIs: z
      .array(z.string())
      .optional()
      .describe('The first few objects that a rollback could not take back, each with the cause.'),
    refetchAfter: field.epochMs(
      'Present while a stored copy of a source is older than the one in use: when that was fetched.',
    ),
    server: server.optional(),
    heldInstall: heldInstall.optional(),
    heldPrune: heldPrune.optional(),
    heldUninstall: heldUninstall.optional(),
    keep: keep.optional(),
    history: history.optional(),
    reportedBy: reporter.optional(),
    conditions: field.conditions(
      'Ready, Applied, Healthy and Paused. Also Drifted, Pruned, UpgradeHold and TeardownHold, if the set uses them.',
    ),
  })
  .describe('The observed state. The source of truth is the inventory in the workload cluster.');

export type BindingSpec = z.infer<typeof bindingSpec>;
export type BindingStatus = z.infer<typeof bindingStatus>;
export type ServerIdentity = z.infer<typeof server>;
export type Keep = z.infer<typeof keep>;
export type ResourceStatus = z.infer<typeof resourceStatus>;

export interface Binding extends KubeObject {
  spec: BindingSpec;
  status?: BindingStatus;
}

export function setOfBinding({ metadata, spec }: Binding): NamespacedName {
  return { namespace: spec.setNamespace ?? metadata.namespace, name: spec.setName };
}

export function clusterOfBinding({ metadata, spec }: Binding): NamespacedName {
  return { namespace: metadata.namespace, name: spec.clusterName };
}

/** An id that lasts for as long as some binding joins the set and the cluster. See `Inventory.installation`. */
export function installationOf(binding: Binding | undefined): string | undefined {
  return binding?.metadata.annotations?.[Annotation.installation];
}

/** Whether the cluster left the set under `deletionPolicy: Orphan`, so that its objects must not be uninstalled. */
export function leavesObjectsBehind(binding: Binding | undefined): boolean {
  return binding?.status?.keep?.released === true;
}

/** Whether the binding has reported that its objects have failed, or have not become healthy in time. */
export function isUnhealthy(binding: Binding | undefined): boolean {
  return findCondition(binding?.status?.conditions, 'Healthy')?.reason === 'Unhealthy';
}

// The last changes that sets have made to a cluster: a binding's `status.history`, and the cluster's AddonHistory.
import * as z from 'zod';
import * as field from './fields.js';
import type { KubeObject } from './object.js';

/** Repairs are counted apart, so that repeated drift cannot push out the upgrades. */
export const HISTORY_LIMITS = { changes: 10, repairs: 5, objects: 5, versions: 10 };

const versionChange = z.object({
  kind: z.string().describe("The entry's kind: Addon or HelmChart."),
  name: z.string().describe("The entry's name."),
  from: z.string().optional().describe('The version before. Absent if the entry is new.'),
  to: z.string().optional().describe('The version after. Absent if the entry has left the set.'),
});

const changedObject = z.object({
  action: z.string().describe('create, update, recreate, repair or delete.'),
  object: z.string().describe('Its kind, namespace and name.'),
});

const change = z.object({
  time: field.time('When the change was made, or last repeated.'),
  reason: z
    .enum([
      'Install',
      'NewRevision',
      'Rollback',
      'KubernetesUpgrade',
      'ClusterInputs',
      'DriftRepair',
      'Prune',
      'Uninstall',
    ])
    .describe('Why the cluster was changed.'),
  message: z.string().describe('The cause in detail: which inputs changed, or whose drift was repaired.'),
  revision: z.string().optional().describe('The revision of the set that was applied.'),
  previousRevision: z.string().optional().describe('The revision before, if it was another.'),
  versions: z.array(versionChange).optional().describe('The add-ons and charts whose version changed.'),
  objects: z.array(changedObject).optional().describe('The first few objects, workloads first.'),
  objectCount: z.int().describe('How many objects were written or deleted.'),
  incomplete: field.flag('The change was begun, and has not been applied in full.'),
  count: z.int().optional().describe('How often the same repair was made, if more than once.'),
  firstTime: field.time('When the first of those repairs was made, or a change in several steps began.').optional(),
});

export const history = z
  .array(change)
  .describe(
    `The last ${HISTORY_LIMITS.changes} changes to the cluster and the last ${HISTORY_LIMITS.repairs} repairs, oldest first.`,
  );

export const historySpec = z
  .object({
    sets: z
      .array(
        z.object({
          namespace: z.string().describe("The set's namespace."),
          name: z.string().describe("The set's name."),
          changes: z.array(change).describe('Its last changes to the cluster, oldest first.'),
        }),
      )
      .describe('Each set that has changed the cluster.'),
  })
  .describe('Outfitter writes this. It is no status, since clusterctl move and most restores drop those.');

/** It has the namespace and the name of its Cluster. */
export interface AddonHistory extends KubeObject {
  spec: z.infer<typeof historySpec>;
}

export type SetHistory = AddonHistory['spec']['sets'][number];
export type HistoryChange = z.infer<typeof change>;
export type VersionChange = z.infer<typeof versionChange>;

/** Such as `Addon cilium 1.16.1 -> 1.17.0`. */
export function describeVersionChange({ kind, name, from, to }: VersionChange): string {
  if (from && to) return `${kind} ${name} ${from} -> ${to}`;
  if (to !== undefined) return `${kind} ${name} ${to}`;
  return `${kind} ${name} ${from} removed`;
}

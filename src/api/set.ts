import * as z from 'zod';
import { chartRef, hookPolicy } from './chart.js';
import { deletionGuard, deletionsStatus, pendingApprovals } from './deletion-guard.js';
import * as field from './fields.js';
import { sameJson } from './json.js';
import type { KubeObject, NamespacedName } from './object.js';
import { rolloutSpec, rolloutStatus } from './rollout.js';

const resource = field.ruled(
  z.object({
    kind: z
      .enum(['ConfigMap', 'Secret', 'Addon', 'HelmChart'])
      .describe('Where the objects come from. A Secret must have the type addons.cluster.x-k8s.io/resource-set.'),
    name: field.objectName.describe("A ConfigMap or Secret in the set's namespace, an add-on, or a chart's release."),
    template: z
      .boolean()
      .optional()
      .describe('Render the ConfigMap or Secret with Handlebars for each cluster. Default false.'),
    version: z
      .string()
      .min(1)
      .max(128)
      .optional()
      .describe("An Addon's version, exact or a range. A cluster gets the highest that fits its Kubernetes version."),
    catalog: field.objectName
      .optional()
      .describe("The AddonCatalog, in the set's namespace, that has the Addon. Default: the built-in catalog."),
    chart: chartRef.optional().describe('Where a HelmChart comes from.'),
    namespace: field.namespaceName
      .optional()
      .describe("A HelmChart's release namespace, which is created. Default: targetNamespace."),
    valuesTemplate: z
      .string()
      .max(256 * 1024)
      .optional()
      .describe(
        "A template for a HelmChart's values. It is all that the chart receives: {{toYaml values}} passes the set's.",
      ),
    hooks: hookPolicy
      .optional()
      .describe("Whether a chart's hooks run. Skip is for a CNI whose hook Jobs would need a network. Default Run."),
  }),
  {
    'an Addon must give a version, and no other kind may': [
      "(self.kind == 'Addon') == has(self.version)",
      ({ kind, version }) => (kind === 'Addon') === (version !== undefined),
    ],
    'template is for a ConfigMap or a Secret': [
      "self.kind in ['ConfigMap', 'Secret'] || !has(self.template)",
      (entry) => isData(entry) || entry.template === undefined,
    ],
    'catalog is for an Addon': [
      "self.kind == 'Addon' || !has(self.catalog)",
      ({ kind, catalog }) => kind === 'Addon' || catalog === undefined,
    ],
    'a HelmChart must give a chart, and no other kind may': [
      "(self.kind == 'HelmChart') == has(self.chart)",
      ({ kind, chart }) => (kind === 'HelmChart') === (chart !== undefined),
    ],
    'namespace and valuesTemplate are for a HelmChart': [
      "self.kind == 'HelmChart' || (!has(self.__namespace__) && !has(self.valuesTemplate))",
      ({ kind, namespace, valuesTemplate }) => kind === 'HelmChart' || (namespace ?? valuesTemplate) === undefined,
    ],
    'hooks is for a HelmChart or an Addon': [
      "self.kind in ['HelmChart', 'Addon'] || !has(self.hooks)",
      (entry) => !isData(entry) || entry.hooks === undefined,
    ],
    "a release's name has at most 53 characters": [
      "self.kind != 'HelmChart' || size(self.name) <= 53",
      ({ kind, name }) => kind !== 'HelmChart' || name.length <= 53,
    ],
  },
);

const resources = field.ruled(z.array(resource).min(1).max(100), {
  'two resources of one kind and name must be the same': [
    'self.all(a, self.all(b, a.name != b.name || a.kind != b.kind || a == b))',
    (all) => all.every((a) => all.every((b) => !sameEntry(a, b) || sameJson(a, b))),
  ],
});

const valuesSource = field.ruled(
  z.object({
    kind: z
      .enum(['ConfigMap', 'Secret'])
      .describe('A Secret must have the resource-set type or the label outfitter.cluster.x-k8s.io/values: "true".'),
    name: field.shortText.describe('The name. It may use the cluster, as in "{{cluster.name}}-cloud".'),
    as: field.shortText.optional().describe('The key of values that holds the data. Default: the top level.'),
    optional: z.boolean().optional().describe('Go on without these values if the object is missing. Default false.'),
    from: z
      .enum(['Cluster', 'Set'])
      .optional()
      .describe("Whose namespace to read. With Set the name is literal and the data is part of the set's revision."),
  }),
  {
    'with from: Set the name is literal': [
      "!has(self.from) || self.from != 'Set' || !self.name.contains('{{')",
      ({ from, name }) => from !== 'Set' || !name.includes('{{'),
    ],
  },
);

export const ignoreRule = z.object({
  target: field.target.optional().describe('The objects that match every field given. Default: all of them.'),
  paths: z
    .array(
      z
        .string()
        .max(1024)
        .regex(/^\/.+$/),
    )
    .min(1)
    .max(100)
    .describe('JSON pointers, such as /spec/replicas. A * stands for every item of a list or key of a map.'),
});

const dependency = z.object({
  name: field.objectName.describe('A ClusterResourceSet.'),
  namespace: field.namespaceName.optional().describe("Its namespace, for a fleet-wide set. Default: this set's."),
});

const RECONCILES = "(has(self.strategy) && self.strategy == 'Reconcile')";

// Defaults are set in code, not here: the server fills a CRD's defaults in before CEL could see that a field is absent.
export const setSpec = field
  .ruled(
    z.object({
      clusterSelector: field.clusterSelector
        .optional()
        .describe(
          "Selects Clusters in the set's namespace. Without it, only AddonBindings that you write use the set.",
        ),
      namespaceSelector: field.labelSelector
        .optional()
        .describe(
          'Admits Clusters of the namespaces that match, too; {} matches all. Honoured only in a --fleet-namespace.',
        ),
      strategy: z
        .enum(['ApplyOnce', 'Reconcile'])
        .optional()
        .describe('ApplyOnce, the default, creates each resource once per cluster. Reconcile follows every change.'),
      resources: resources.describe('What to install. Objects are ordered across all entries.'),
      values: field.values("Values for templates, merged over an add-on's defaults."),
      valuesFrom: z
        .array(valuesSource)
        .max(100)
        .optional()
        .describe('ConfigMaps and Secrets whose keys become string values, merged in order over values.'),
      patches: field.patches('JSON patches for the rendered objects.'),
      targetNamespace: field.namespaceName
        .optional()
        .describe('The namespace for namespaced objects that name none. Default "default".'),
      prune: z
        .boolean()
        .optional()
        .describe('Delete the objects that the set no longer renders. For Reconcile only. Default false.'),
      deletionPolicy: z
        .enum(['Orphan', 'Delete'])
        .optional()
        .describe('What becomes of the objects when the set is deleted or a cluster stops matching. Default Orphan.'),
      deletionGuard: deletionGuard.optional(),
      driftPolicy: z
        .enum(['Repair', 'Report', 'Ignore'])
        .optional()
        .describe('What to do when someone changes or deletes an object. For Reconcile only. Default Repair.'),
      ignoreFields: z
        .array(ignoreRule)
        .max(100)
        .optional()
        .describe('Fields that are sent when an object is created, and keep their live value from then on.'),
      takeOverFrom: z
        .array(z.string().min(1).max(128))
        .max(20)
        .optional()
        .describe("Prefixes of field managers, such as kubectl, whose fields become the set's. For Reconcile only."),
      dependsOn: z
        .array(dependency)
        .max(100)
        .optional()
        .describe('Sets that must be Ready on a cluster before this one is installed or upgraded there.'),
      healthTimeout: field.duration
        .optional()
        .describe(
          'How long objects may be Progressing before they count as Unhealthy, such as 90s or 1h30m. Default 10m.',
        ),
      rollout: rolloutSpec.optional(),
      suspend: z.boolean().optional().describe('Stop all writes and new bindings for this set. Default false.'),
    }),
    {
      'a set with an Addon or a HelmChart must name its strategy: Reconcile upgrades it, ApplyOnce never does': [
        "has(self.strategy) || self.resources.all(r, r.kind in ['ConfigMap', 'Secret'])",
        (spec) => spec.strategy !== undefined || spec.resources.every(isData),
      ],
      'prune needs strategy: Reconcile, since ApplyOnce never prunes': [
        `!has(self.prune) || !self.prune || ${RECONCILES}`,
        ({ prune, strategy }) => !prune || strategy === 'Reconcile',
      ],
      'driftPolicy needs strategy: Reconcile, since ApplyOnce never looks for drift': [
        `!has(self.driftPolicy) || ${RECONCILES}`,
        ({ driftPolicy, strategy }) => !driftPolicy || strategy === 'Reconcile',
      ],
      'takeOverFrom needs strategy: Reconcile, since ApplyOnce leaves existing objects alone': [
        `!has(self.takeOverFrom) || ${RECONCILES}`,
        ({ takeOverFrom, strategy }) => !takeOverFrom || strategy === 'Reconcile',
      ],
      'rollout needs strategy: Reconcile, since ApplyOnce never updates': [
        `!has(self.rollout) || ${RECONCILES}`,
        ({ rollout, strategy }) => !rollout || strategy === 'Reconcile',
      ],
    },
  )
  .describe('What to install, and on which clusters.');

export const setStatus = z
  .object({
    observedGeneration: field.observedGeneration,
    revision: z.string().optional().describe('A digest of what all clusters share: the spec and its sources.'),
    clusters: z
      .object({
        matched: z.int().describe('Clusters that the selector matches or a binding names.'),
        updated: z.int().describe('Clusters that have the current revision.'),
        ready: z.int().describe('Clusters that are reachable and healthy, and have all that the strategy asks for.'),
        failed: z.int().describe('Clusters whose binding reports a failure.'),
        drifted: z.int().optional().describe('Clusters with drift that has not been repaired. Absent if none.'),
      })
      .optional()
      .describe('Counts of clusters.'),
    rollout: rolloutStatus.optional(),
    approvals: pendingApprovals.optional(),
    deletions: deletionsStatus.optional(),
    conditions: field.conditions('Ready, ResourcesApplied and Paused.'),
  })
  .describe('A report on the whole fleet. Each AddonBinding has the details for its cluster.');

export type SetSpec = z.infer<typeof setSpec>;
export type SetStatus = z.infer<typeof setStatus>;
export type ResourceRef = z.infer<typeof resource>;
export type ValuesSource = z.infer<typeof valuesSource>;
export type IgnoreRule = z.infer<typeof ignoreRule>;
export type DriftPolicy = NonNullable<SetSpec['driftPolicy']>;
export type Strategy = NonNullable<SetSpec['strategy']>;

/** What an entry of `resources` is known by. */
export interface EntryId {
  kind: string;
  name: string;
}

export interface ResourceSet extends KubeObject {
  spec: SetSpec;
  status?: SetStatus;
}

export function strategyOf(spec: SetSpec): Strategy {
  return spec.strategy ?? 'ApplyOnce';
}

export function driftPolicyOf(spec: SetSpec): DriftPolicy {
  return strategyOf(spec) === 'ApplyOnce' ? 'Ignore' : (spec.driftPolicy ?? 'Repair');
}

export function healthTimeoutOf(spec: SetSpec): string {
  return spec.healthTimeout ?? '10m';
}

export function targetNamespaceOf(spec: SetSpec): string {
  return spec.targetNamespace ?? 'default';
}

export function dependenciesOf({ metadata, spec }: ResourceSet): NamespacedName[] {
  return (spec.dependsOn ?? []).map(({ name, namespace = metadata.namespace }) => ({ namespace, name }));
}

/** The pointers of the rules that are for this object. */
export function ignoredPaths(rules: readonly IgnoreRule[], object: Parameters<typeof field.isTarget>[1]): string[] {
  return rules.flatMap(({ target, paths }) => (!target || field.isTarget(target, object) ? paths : []));
}

/** Whether the entry is a ConfigMap or a Secret. */
export function isData({ kind }: EntryId): boolean {
  return kind === 'ConfigMap' || kind === 'Secret';
}

export function describeEntry({ kind, name }: EntryId): string {
  return `${kind} ${name}`;
}

export function sameEntry(a: EntryId, b: EntryId): boolean {
  return a.kind === b.kind && a.name === b.name;
}

/** The entries of `resources` without repeats, which a core set may have. */
export function entriesOf(spec: SetSpec): ResourceRef[] {
  return spec.resources.filter((entry, index, all) => all.findIndex((other) => sameEntry(entry, other)) === index);
}

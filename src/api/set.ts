// The schema of Outfitter's ClusterResourceSet, and the defaults of its fields.
import * as z from 'zod';
import { sameJson } from '../lib/json.js';
import { pendingApprovals } from './approvals.js';
import { basePin } from './base-pins.js';
import { CHART_OPTION_NAMES, chartOptions, entryChart, extraVersion, type ChartOptions } from './chart.js';
import { deletionGuard, deletionsStatus } from './deletion-guard.js';
import * as field from './fields.js';
import { customCheck } from './health-checks.js';
import { layers, valueFile } from './layers.js';
import { lifecycle } from './lifecycle.js';
import { keyOf, type KubeObject, type NamespacedName } from './object.js';
import { reporter } from './reporter.js';
import { decryption, kustomizeFields, repositoryPath, sourceRef, substitute } from './repository.js';
import { rolloutSpec, rolloutStatus } from './rollout.js';

const resource = field.ruled(
  z.object({
    kind: z
      .enum(['ConfigMap', 'Secret', 'Addon', 'HelmChart', 'Directory'])
      .describe('Where the objects come from. A Secret must have the type addons.cluster.x-k8s.io/resource-set.'),
    name: field.objectName.describe(
      "An add-on, a Helm release, a ConfigMap or Secret in the set's namespace, or any name for a Directory.",
    ),
    template: field.flag('Render the ConfigMap or Secret as a Handlebars template for each cluster. Default: false.'),
    version: z
      .string()
      .min(1)
      .max(128)
      .optional()
      .describe("An Addon's version or range. Each cluster gets the highest one that supports its Kubernetes version."),
    extraVersions: field.list(
      extraVersion,
      "Versions of an Addon to offer beside those in its range. Each gets the templates and values of the catalog's nearest lower version.",
      20,
    ),
    catalog: field.objectName
      .optional()
      .describe("The AddonCatalog, in the set's namespace, that provides the Addon. Default: the built-in catalog."),
    chart: entryChart.optional().describe("Where a HelmChart's chart is."),
    namespace: field.namespaceName
      .optional()
      .describe(
        "A HelmChart's release namespace, which is created if missing. Default: targetNamespace. For a Directory, a namespace that replaces those of its objects.",
      ),
    valuesTemplate: z
      .string()
      .max(256 * 1024)
      .optional()
      .describe(
        "Template for the values of the entry's chart. values.chartValues.<name> is merged over them. For an Addon with no chart it gives the add-on's values, and values is merged over them.",
      ),
    ...chartOptions.shape,
    sourceRef: sourceRef.optional().describe("The repository of a Directory, in the set's namespace."),
    path: repositoryPath
      .optional()
      .describe(
        "A Directory's folder: a kustomization if it has one, else manifests. It starts at the repository's root, which is the default.",
      ),
    components: field.list(
      repositoryPath,
      'Kustomize components to add to a Directory, by their paths from its folder.',
      20,
    ),
    kustomize: kustomizeFields.optional(),
    fileRules: z
      .enum(['Flux'])
      .optional()
      .describe(
        "Choose a Directory's files as Flux does: .yaml and .yml, also in hidden folders, less those in .sourceignore. Default: .yaml, .yml and .json that are not hidden.",
      ),
    substitute: substitute
      .optional()
      .describe(
        "Replaces Flux's post-build variables in a Directory, or in a HelmChart's chartValues. Each value is a template. Other names are read from values. Absent: the text is left alone.",
      ),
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
    'extraVersions is for an Addon': [
      "self.kind == 'Addon' || !has(self.extraVersions)",
      ({ kind, extraVersions }) => kind === 'Addon' || extraVersions === undefined,
    ],
    'a HelmChart must give a chart, and no other kind may': [
      "(self.kind == 'HelmChart') == has(self.chart)",
      ({ kind, chart }) => (kind === 'HelmChart') === (chart !== undefined),
    ],
    'namespace is for a HelmChart or a Directory': [
      "self.kind in ['HelmChart', 'Directory'] || !has(self.__namespace__)",
      ({ kind, namespace }) => kind === 'HelmChart' || kind === 'Directory' || namespace === undefined,
    ],
    'valuesTemplate is for a HelmChart or an Addon': [
      "self.kind in ['HelmChart', 'Addon'] || !has(self.valuesTemplate)",
      ({ kind, valuesTemplate }) => kind === 'HelmChart' || kind === 'Addon' || valuesTemplate === undefined,
    ],
    'a Directory must give a sourceRef, and no other kind may': [
      "(self.kind == 'Directory') == has(self.sourceRef)",
      (entry) => (entry.kind === 'Directory') === (entry.sourceRef !== undefined),
    ],
    'path, components, kustomize and fileRules are for a Directory': [
      "self.kind == 'Directory' || (!has(self.path) && !has(self.components) && !has(self.kustomize) && !has(self.fileRules))",
      ({ kind, path, components, kustomize, fileRules }) =>
        kind === 'Directory' || (path ?? components ?? kustomize ?? fileRules) === undefined,
    ],
    'substitute is for a Directory or a HelmChart': [
      "self.kind in ['Directory', 'HelmChart'] || !has(self.substitute)",
      (entry) => entry.kind === 'Directory' || entry.kind === 'HelmChart' || entry.substitute === undefined,
    ],
    ...Object.fromEntries(CHART_OPTION_NAMES.map(onlyForCharts)),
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
    name: field.shortText.describe('Name of the object. It may be a template, such as "{{cluster.name}}-cloud".'),
    as: field.shortText.optional().describe('Put the data under this key of values. Default: the top level.'),
    optional: field.flag('Continue without these values if the object is missing. Default: false.'),
    from: z
      .enum(['Cluster', 'Set'])
      .optional()
      .describe("Whose namespace to read. With Set, the data is part of the set's revision. Default: Cluster."),
  }),
  {
    'with from: Set the name is literal': [
      "!has(self.from) || self.from != 'Set' || !self.name.contains('{{')",
      ({ from, name }) => from !== 'Set' || !name.includes('{{'),
    ],
  },
);

export const ignoreRule = z.object({
  target: field.target.optional().describe('Selects the objects that match every field given. Default: all objects.'),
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

export const role = field.namespaceName;

const dependency = field.ruled(
  z.object({
    name: field.objectName.optional().describe('Name of a ClusterResourceSet.'),
    namespace: field.namespaceName.optional().describe("Namespace of a fleet-wide set. Default: this set's."),
    provides: role.optional().describe('In place of a name: whichever set has this role on the cluster.'),
  }),
  {
    'a dependency must give either name or provides': [
      'has(self.name) != has(self.provides)',
      ({ name, provides }) => (name === undefined) !== (provides === undefined),
    ],
    'namespace goes with name': [
      'has(self.name) || !has(self.__namespace__)',
      ({ name, namespace }) => name !== undefined || namespace === undefined,
    ],
  },
);

const overrides = z
  .object({
    values: field.list(
      field.valuePath,
      'The values that a binding may set, with all below them, such as replicaCount or chartValues.app.resources. [] allows none. Default: all.',
    ),
    patches: field.flag('Whether a binding may have patches. Default: true.'),
    revision: field.flag('Whether a binding may pin a revision. Default: true.'),
    suspend: field.flag('Whether a binding may be suspended, or annotated as paused. Default: true.'),
  })
  .describe('What an AddonBinding may change. One that oversteps gets no updates. Default: everything.');

const RECONCILES = "(has(self.strategy) && self.strategy == 'Reconcile')";

/** The rule that a field may be set only with strategy Reconcile. */
function needsReconcile<K extends string>(
  name: K,
): field.ValidationRule<{ strategy?: string } & { [key in K]?: unknown }> {
  return [`!has(self.${name}) || ${RECONCILES}`, (spec) => !spec[name] || spec.strategy === 'Reconcile'];
}

// Defaults are applied in code: the API server fills in a CRD's defaults before CEL can see that a field is absent.
export const setSpec = field
  .ruled(
    z.object({
      clusterSelector: field.clusterSelector
        .optional()
        .describe("Selects Clusters in the set's namespace. Without it, only AddonBindings that you write apply."),
      namespaceSelector: field.labelSelector
        .optional()
        .describe('Extends the set to matching namespaces; {} matches all. The set must be in a --fleet-namespace.'),
      strategy: z
        .enum(['ApplyOnce', 'Reconcile'])
        .optional()
        .describe('ApplyOnce creates each entry once per cluster. Reconcile applies every change. Default: ApplyOnce.'),
      resources: resources.describe('The entries to install. Their objects are sorted together into apply order.'),
      values: field.values("Values for templates, merged over an add-on's defaults."),
      valueFiles: field.list(valueFile, 'YAML files in a repository that are merged over values, in order.', 20),
      decryption: decryption.optional(),
      layers: layers
        .optional()
        .describe('Settings for groups of clusters. Every layer that matches applies, in order.'),
      valuesFrom: field.list(valuesSource, 'ConfigMaps and Secrets whose keys are merged over the layers, in order.'),
      patches: field.list(field.patch, 'JSON patches or strategic merge patches for the rendered objects.'),
      targetNamespace: field.namespaceName
        .optional()
        .describe('Namespace for namespaced objects that specify none. It is not created. Default: "default".'),
      prune: field.flag('Delete objects that the set no longer renders. Reconcile only. Default: false.'),
      deletionPolicy: z
        .enum(['Orphan', 'Delete'])
        .optional()
        .describe('What happens to the objects when the set is deleted or a cluster stops matching. Default: Orphan.'),
      deletionGuard: deletionGuard.optional(),
      driftPolicy: z
        .enum(['Repair', 'Report', 'Ignore'])
        .optional()
        .describe('What to do when someone changes or deletes an object. Reconcile only. Default: Repair.'),
      ignoreFields: field.list(ignoreRule, 'Fields that are set on creation, and keep their live value afterwards.'),
      restartOnChange: field.flag(
        'Roll a workload when a ConfigMap or Secret of this set that it uses changes. Turning it on or off rolls it once. Reconcile only. Default: false.',
      ),
      takeOverFrom: field.list(
        z.string().min(1).max(128),
        'Prefixes of field managers, such as kubectl, whose fields the set takes over. Reconcile only.',
        20,
      ),
      dependsOn: field.list(dependency, 'Sets that must be Ready on a cluster before this set is applied there.'),
      provides: field.list(
        role,
        "Roles, such as cni, that only one set may have on a cluster. It also has its add-ons' roles.",
        20,
      ),
      lifecycle: lifecycle.optional(),
      healthChecks: field.list(
        customCheck,
        "Health rules in CEL, as Flux's healthCheckExprs. They win over an add-on's and the built-in ones.",
      ),
      healthTimeout: field.duration
        .optional()
        .describe('How long objects may be Progressing before they are Unhealthy, such as 90s or 1h30m. Default: 10m.'),
      rollout: rolloutSpec.optional(),
      overrides: overrides.optional(),
      suspend: field.flag('Pause the set: write nothing to its clusters, and create no bindings. Default: false.'),
    }),
    {
      'a set with an Addon, a HelmChart or a Directory must name its strategy: Reconcile upgrades it, ApplyOnce never does':
        [
          "has(self.strategy) || self.resources.all(r, r.kind in ['ConfigMap', 'Secret'])",
          (spec) => spec.strategy !== undefined || spec.resources.every(isData),
        ],
      'prune needs strategy: Reconcile, since ApplyOnce never prunes': [
        `!has(self.prune) || !self.prune || ${RECONCILES}`,
        ({ prune, strategy }) => !prune || strategy === 'Reconcile',
      ],
      'restartOnChange needs strategy: Reconcile, since ApplyOnce never updates': [
        `!has(self.restartOnChange) || !self.restartOnChange || ${RECONCILES}`,
        ({ restartOnChange, strategy }) => !restartOnChange || strategy === 'Reconcile',
      ],
      'driftPolicy needs strategy: Reconcile, since ApplyOnce never looks for drift': needsReconcile('driftPolicy'),
      'takeOverFrom needs strategy: Reconcile, since ApplyOnce leaves existing objects alone':
        needsReconcile('takeOverFrom'),
      'rollout needs strategy: Reconcile, since ApplyOnce never updates': needsReconcile('rollout'),
    },
  )
  .describe('What to install, and on which clusters.');

export const setStatus = z
  .object({
    observedGeneration: field.observedGeneration,
    revision: z.string().optional().describe('Digest of the inputs that all clusters share: the spec and its sources.'),
    clusters: z
      .object({
        matched: z.int().describe('Clusters that the selector matches or a binding names.'),
        updated: z.int().describe('Clusters that have the current revision.'),
        ready: z.int().describe('Clusters that are reachable and healthy, and fully applied under the strategy.'),
        failed: z.int().describe('Clusters whose binding reports a failure.'),
        drifted: z.int().optional().describe('Clusters with drift that has not been repaired. Absent if none.'),
      })
      .optional()
      .describe('Counts of clusters.'),
    directories: z
      .array(
        z.object({
          name: z.string().describe("The entry's name, or valueFiles and the path of an item of that list."),
          path: z.string().optional().describe("The folder, if it is a layer's."),
          revision: z.string().optional().describe("The commit, or Flux's revision, of the build in use."),
          rejected: z.string().optional().describe('A newer one that cannot be used.'),
        }),
      )
      .optional()
      .describe('The state of each Directory entry and each item of valueFiles.'),
    bases: z
      .array(basePin)
      .optional()
      .describe('The commits of the remote bases that name a branch or a tag. A lost build is made again from these.'),
    inheritedRoles: z
      .array(z.string())
      .optional()
      .describe("The roles that the set's add-ons provide. Absent if it has no add-on, or they are not known."),
    refetchAfter: field.epochMs(
      "Present while a stored copy of a source is older than what is in use. The set's sources are fetched again, unless they have been after this time.",
    ),
    rollout: rolloutStatus.optional(),
    approvals: pendingApprovals.optional(),
    deletions: deletionsStatus.optional(),
    reportedBy: reporter.optional(),
    conditions: field.conditions(
      'Ready, ResourcesApplied and Paused. Also Protected with lifecycle holds, DirectoriesCurrent with a Directory or valueFiles, and ChartsCurrent while a version in use is withdrawn.',
    ),
  })
  .describe('A summary of all selected clusters. Each AddonBinding has the details for its cluster.');

export type SetSpec = z.infer<typeof setSpec>;
export type SetStatus = z.infer<typeof setStatus>;
export type ResourceRef = z.infer<typeof resource>;
export type ValuesSource = z.infer<typeof valuesSource>;
export type IgnoreRule = z.infer<typeof ignoreRule>;
export type DriftPolicy = NonNullable<SetSpec['driftPolicy']>;
export type Strategy = NonNullable<SetSpec['strategy']>;

/** Identifies an entry of `resources`. */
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

/** The sets that `dependsOn` names. `providersOf` gives the sets that have a role, which depends on the cluster. */
export function dependenciesOf(
  { metadata, spec }: ResourceSet,
  providersOf: (role: string) => NamespacedName[] = () => [],
): NamespacedName[] {
  return (spec.dependsOn ?? []).flatMap(({ name, namespace = metadata.namespace, provides = '' }) =>
    name ? { namespace, name } : providersOf(provides).filter((other) => keyOf(other) !== keyOf(metadata)),
  );
}

/** The JSON pointers of the rules that target this object. */
export function ignoredPaths(rules: readonly IgnoreRule[], object: Parameters<typeof field.isTarget>[1]): string[] {
  return rules.filter(({ target }) => !target || field.isTarget(target, object)).flatMap(({ paths }) => paths);
}

/** Whether the entry is a ConfigMap or a Secret. */
export function isData({ kind }: EntryId): boolean {
  return kind === 'ConfigMap' || kind === 'Secret';
}

export function describeEntry({ kind, name }: EntryId): string {
  return `${kind} ${name}`;
}

export function describeValuesSource({ kind, name, as }: ValuesSource): string {
  return `valuesFrom ${kind} ${name}${as ? ` as ${as}` : ''}`;
}

export function sameEntry(a: EntryId, b: EntryId): boolean {
  return a.kind === b.kind && a.name === b.name;
}

/** The entries of `resources` without duplicates, which a core set may have. */
export function entriesOf(spec: SetSpec): ResourceRef[] {
  return spec.resources.filter((entry, index, all) => all.findIndex((other) => sameEntry(entry, other)) === index);
}

/** The rule that refuses a chart option on an entry that has no chart. */
function onlyForCharts(option: keyof ChartOptions): [string, field.ValidationRule<{ kind: string } & ChartOptions>] {
  const hasChart = (kind: string): boolean => kind === 'HelmChart' || kind === 'Addon';
  return [
    `${option} is for a HelmChart or an Addon`,
    [
      `self.kind in ['HelmChart', 'Addon'] || !has(self.${option})`,
      (entry) => hasChart(entry.kind) || entry[option] === undefined,
    ],
  ];
}

// Every field of a set's spec that is in neither of the next two lists is part of its revision, and so goes through the waves.
// `deletionPolicy` is part of it too, but an uninstall goes by the set as it is now.

/** The fields that say which clusters get the set, and when. Read them from the set as it is now, never from `setAsAssigned`. */
export const TARGETING_FIELDS = [
  'clusterSelector',
  'namespaceSelector',
  'rollout',
  'suspend',
  'overrides',
] as const satisfies (keyof SetSpec)[];

/** The fields that a sync uses, and that count at once, even on a cluster that is assigned an earlier revision. */
export const IMMEDIATE_FIELDS = [
  'deletionGuard',
  'provides',
  'lifecycle',
  'healthChecks',
] as const satisfies (keyof SetSpec)[];

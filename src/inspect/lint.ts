import { join } from 'node:path';
import { setOfBinding, type Binding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import type { Limits } from '../api/limits.js';
import { GROUP } from '../api/names.js';
import { keyOf, nameOf, type KubeObject } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { hideValues } from '../render/redact.js';
import { dependenciesOf, targetNamespaceOf, type EntryId, type ResourceSet } from '../api/set.js';
import { dependencyCycle } from '../fleet/dependency-cycle.js';
import type { AddonVersion } from '../render/job.js';
import { wavesOf } from '../rollout/waves.js';
import { UNTRACKED } from '../runtime/dependencies.js';
import type { Chart } from '../sources/chart-archive.js';
import type { Revision } from '../sources/revision.js';
import type { CatalogFolder, Finding } from './files.js';
import { NO_OBJECTS } from './fleet-objects.js';
import { amongFiles, inCatalog, locate } from './locator.js';
import { ASSUMED_VERSION, assumedConnection, place } from './preview.js';
import type { Proposal } from './proposal.js';
import { Workspace, type WorkspaceSettings } from './workspace.js';

/** It has all that every Cluster can have, so that a name which a template misses on it is misspelt. */
const SAMPLE = {
  metadata: { name: 'sample', namespace: 'default', uid: 'sample' },
  spec: {
    clusterNetwork: {
      pods: { cidrBlocks: ['10.244.0.0/16', 'fd00::/56'] },
      services: { cidrBlocks: ['10.96.0.0/12'] },
    },
    controlPlaneEndpoint: { host: 'sample.example.com', port: 6443 },
    infrastructureRef: { kind: 'SampleCluster', name: 'sample' },
  },
} as Cluster;

/** What fails on the sample alone: a real cluster, a binding or a Secret may bring what is missed. */
const UNKNOWABLE =
  /(values|infrastructure|controlPlane|cluster\.(labels|annotations|variables))\b[^:]* (is missing|is required|must have required)|the result of|no version in range/;

/** Lint fetches nothing, so to it a chart has no objects and a catalog in Git is unknown. */
const OFFLINE: WorkspaceSettings['remote'] = {
  charts: {
    get: () => Promise.resolve({ digest: '' } as Chart),
    restore: () => Promise.resolve({ digest: '' } as Chart),
  },
  helm: { render: () => Promise.resolve({ input: '', files: [] }) },
  providers: undefined,
  catalogFiles: ({ metadata: { name } }) =>
    Promise.resolve({
      reason: 'FetchFailed',
      message: `AddonCatalog ${name} is not checked. Give --catalog ${name}=FOLDER`,
    }),
};

/** All that can be found wrong in the files with no server and no network. */
export async function lint(
  proposal: Proposal,
  named: ReadonlyMap<string, CatalogFolder>,
  limits: Limits,
): Promise<Finding[]> {
  const workspace = new Workspace({
    proposal,
    named,
    limits,
    live: NO_OBJECTS,
    mirrors: [],
    env: {},
    signal: AbortSignal.abort(),
    remote: OFFLINE,
  });
  const findings = [
    ...proposal.findings,
    ...[...proposal.folders, ...named.values()].flatMap((folder) => lintCatalog(workspace, folder)),
    ...(await Promise.all(proposal.sets.map((set) => lintSet(workspace, set)))).flat(),
    ...proposal.bindings.flatMap((binding) => lintBinding(proposal, binding)),
  ];
  // One fault in a source shows for each cluster, and for each set that has the source.
  const distinct = new Map(
    findings.reverse().map((one) => [`${one.file}:${one.line}:${one.message.replace(/ \(on .*\)$/, '')}`, one]),
  );
  return [...distinct.values()].sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line);
}

/** Advice that fails no run, not even a strict one. */
export function suggestions(proposal: Proposal): Finding[] {
  return proposal.sets.flatMap((set) => {
    const { prune, deletionPolicy, deletionGuard } = set.spec;
    const bounds = [deletionPolicy === 'Delete' && 'maxClusters: 10%', prune && 'maxObjects: 50%'].filter(Boolean);
    const message = `${set.metadata.name} can delete with no bound. To hold a large deletion for approval, add deletionGuard: {${bounds.join(', ')}}`;
    return deletionGuard || bounds.length === 0
      ? []
      : at(proposal, set, 'note', message, 'spec', prune ? 'prune' : 'deletionPolicy');
  });
}

/** Each add-on by itself, so that one fault does not hide the next. */
function lintCatalog({ engine }: Workspace, catalog: CatalogFolder): Finding[] {
  const names = new Set([...catalog.files.keys()].map((path) => path.split('/')[0] ?? ''));
  return [...names].flatMap((name) => {
    const read = engine.catalog(new Map([...catalog.files].filter(([path]) => path.startsWith(`${name}/`))));
    const trial = (one: AddonVersion): Problem | [] => {
      const inputs = { cluster: SAMPLE, kubernetesVersion: ASSUMED_VERSION, infrastructure: {}, controlPlane: {} };
      const sources = [{ entry: { kind: 'Addon', name }, versions: [{ ...one, kubernetes: undefined }] }];
      const result = engine.render({
        sources,
        inputs,
        values: [],
        secretValues: false,
        setPatches: [],
        bindingPatches: [],
        targetNamespace: 'default',
      });
      return isProblem(result) && !isUnknowable(result) ? result : [];
    };
    return (isProblem(read) ? [read] : (read.get(name) ?? []).flatMap(trial)).map(({ message }): Finding => {
      const anywhere = { file: join(catalog.folder, name, 'addon.yaml'), line: 1, message };
      return { severity: 'error', ...(inCatalog(catalog, message) ?? anywhere) };
    });
  });
}

async function lintSet(workspace: Workspace, set: ResourceSet): Promise<Finding[]> {
  const { fleet, engine, parts, settings } = workspace;
  const finding = (severity: Finding['severity'], message: string, binding?: Binding): Finding[] => {
    const located = locate(workspace, set, binding, message);
    return located ? [{ severity, ...located }] : [];
  };
  const revision = await parts.revisions.read(set, UNTRACKED);
  const isRefused = ({ kind, name }: EntryId): boolean =>
    settings.proposal.refuses('', kind, { ...set.metadata, name });
  const faults = [
    ...revision.sources
      .filter(({ entry }) => !isRefused(entry))
      .map((source) => (isProblem(source) ? source : 'files' in source ? engine.check([source]) : undefined)),
    ...revision.layers,
  ].filter((part) => part !== undefined && isProblem(part));
  const findings = faults.flatMap((fault) =>
    finding(isElsewhere(fault) ? 'warning' : 'error', amongFiles(fault.message)),
  );
  const isWhole = findings.length === 0 && !revision.sources.some(isProblem);
  const members = fleet.membersOf(nameOf(set));
  for (const { key, clusterName, binding } of isWhole ? members : []) {
    const cluster = fleet.clusters.all().find(({ metadata }) => keyOf(metadata) === key) ?? SAMPLE;
    const problem = await tryOn(workspace, set, revision, cluster, binding);
    if (problem)
      findings.push(
        ...finding(
          isElsewhere(problem) ? 'warning' : 'error',
          `${amongFiles(problem.message)} (on ${clusterName})`,
          binding,
        ),
      );
  }
  const onSample = isWhole && members.length === 0 ? await tryOn(workspace, set, revision, SAMPLE) : undefined;
  if (onSample?.reason === 'RenderFailed' && !isUnknowable(onSample))
    findings.push(...finding('error', onSample.message));
  return [...findings, ...lintOrder(workspace, set)];
}

async function tryOn(
  workspace: Workspace,
  set: ResourceSet,
  revision: Revision,
  cluster: Cluster,
  binding?: Binding,
): Promise<Problem | undefined> {
  // A patch may be for one of a chart's objects.
  const hasChart = revision.sources.some((one) =>
    ('versions' in one ? one.versions : [one]).some((part) => 'chart' in part && part.chart),
  );
  const unpatched = <T extends object>(spec: T): T => (hasChart ? { ...spec, patches: undefined } : spec);
  const connection = await assumedConnection(workspace, cluster, { note: () => undefined });
  const { result, secrets } = await workspace.renderer.render({
    set,
    cluster,
    binding: binding && { ...binding, spec: unpatched(binding.spec) },
    frozen: { ...revision, spec: unpatched(revision.spec) },
    inventory: undefined,
    connection,
    track: UNTRACKED,
    superseded: () => false,
  });
  const placed = !result || isProblem(result) ? result : await place(result.objects, targetNamespaceOf(set.spec));
  return !placed || Array.isArray(placed) ? undefined : { ...placed, message: hideValues(placed.message, secrets) };
}

/** What holds a set back though it renders. */
function lintOrder({ fleet, settings: { proposal } }: Workspace, set: ResourceSet): Finding[] {
  const cycle = dependencyCycle(keyOf(set.metadata), (key) => {
    const other = proposal.sets.find(({ metadata }) => keyOf(metadata) === key);
    return other ? dependenciesOf(other).map(keyOf) : [];
  });
  const { rollout } = set.spec;
  const members = fleet.membersOf(nameOf(set));
  const waves = rollout && members.length > 0 ? wavesOf({ spec: { ...set.spec, rollout }, members }) : [];
  return [
    ...(cycle ? at(proposal, set, 'error', cycle.message, 'spec', 'dependsOn') : []),
    ...waves.flatMap(({ name, chosen, members: some }, index) =>
      chosen && some.length === 0
        ? at(
            proposal,
            set,
            'warning',
            `wave ${name} has none of the Clusters in the files, and a wave with no cluster holds a rollout`,
            'spec',
            'rollout',
            'waves',
            index,
          )
        : [],
    ),
  ];
}

function lintBinding(proposal: Proposal, binding: Binding): Finding[] {
  const name = setOfBinding(binding);
  const set = proposal.find<ResourceSet>(GROUP, 'ClusterResourceSet', name);
  if (!set || set.spec.rollout || !binding.spec.revision) return [];
  return at(
    proposal,
    binding,
    'error',
    `a pin needs a set with a rollout, and ${name.name} has none`,
    'spec',
    'revision',
  );
}

function at(
  proposal: Proposal,
  object: KubeObject,
  severity: Finding['severity'],
  message: string,
  ...path: (string | number)[]
): Finding[] {
  const origin = proposal.originOf(object);
  return origin ? [{ file: origin.file, line: origin.lineOf(...path), severity, message }] : [];
}

/** Secrets, catalogs and what is a cluster's own are often kept outside the repository. A ConfigMap of a set is not. */
function isElsewhere({ reason, message }: Problem): boolean {
  if (reason === 'SourceNotFound') return !/^(ConfigMap|Addon) /.test(message);
  return (
    reason === 'FetchFailed' ||
    reason === 'WaitingForCluster' ||
    /\b(cluster\.endpoint|infrastructure|controlPlane)\b[^:]* is missing/.test(message)
  );
}

/** A `required` helper has words of its own, so only a fault in the template's form, or in a name, is certain. */
function isUnknowable({ message }: Problem): boolean {
  return (
    UNKNOWABLE.test(message) ||
    !/is missing|invalid YAML|the object has no|is not valid|must be|stands where|patches\[|not a Kubernetes object|defined twice/.test(
      message,
    )
  );
}

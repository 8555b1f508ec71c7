import type { Binding } from '../../api/binding.js';
import type { Cluster } from '../../api/cluster.js';
import { findCondition } from '../../api/conditions.js';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { keyOf, nameOf, type KubeObject } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import { staysOnCluster } from '../../fleet/pairing.js';
import { exactJson, type Json } from '../../lib/json.js';
import { listNames, shorten } from '../../lib/text.js';
import { HIDDEN } from '../../manifests/redact.js';
import type { Revision } from '../../revisions/revision.js';
import { RevisionStore } from '../../rollout/revision-store.js';
import { UNTRACKED } from '../../runtime/dependencies.js';
import { readFiles } from '../../workspace/files.js';
import { assumedConnection, FROM_SCRATCH } from '../../workspace/preview.js';
import type { Workspace } from '../../workspace/workspace.js';
import { printData } from '../shared/data-output.js';
import { tryToConnect, whyNotSelected, withWorkspace } from '../shared/previews.js';
import { answersTo, requireClusters } from '../shared/selection.js';
import { harmless, print, table, warn } from '../shared/terminal.js';
import { explainValues } from './explain.js';
import type { ValuesFlags } from './flags.js';
import type { TracedValue } from './trace.js';

const MAX_VALUE = 50;

export async function runValues(setName: string, flags: ValuesFlags): Promise<void> {
  const files = await readFiles(flags.filename ?? [], DEFAULT_LIMITS, undefined, flags.showSecrets);
  await withWorkspace(files, { ...flags, cluster: [flags.cluster] }, async (workspace) => {
    const { set, cluster, binding } = choosePair(workspace, setName, flags.cluster);
    const note = (text: string): void => warn(`note: ${text}`);
    const isProposed = Boolean(flags.latest ?? flags.filename ?? flags.source ?? flags.catalog);
    const installed = isProposed ? undefined : await loadInstalled(workspace, set, binding, note);
    const frozen = installed ?? (await workspace.readWithoutCharts(set));
    const unapplied = findCondition(binding?.status?.conditions, 'Applied');
    if (!isProposed && unapplied?.status === 'False') note(`The cluster may not have these yet: ${unapplied.message}`);
    const live = await tryToConnect(workspace, cluster, note);
    try {
      const connection = live ?? (await assumedConnection(workspace, cluster, { ...flags, note }));
      const values = await explainValues(workspace, { ...FROM_SCRATCH, set, cluster, binding, connection, frozen });
      if (isProblem(values)) throw new Error(values.message);
      if (flags.output && flags.output !== 'wide') printData(values, flags.output);
      else print(valuesText(values, flags.output === 'wide'));
    } finally {
      live?.close();
    }
  });
}

/** Throws unless the set is on the cluster. */
function choosePair(
  { fleet, settings }: Workspace,
  setName: string,
  clusterName: string,
): { set: ResourceSet; cluster: Cluster; binding?: Binding } {
  const { namespace } = settings.proposal;
  requireClusters([clusterName], fleet.clusters.all(), settings.client ? 'on the management cluster' : 'in the files');
  const cluster = findNamed(fleet.clusters.all(), clusterName, namespace) as Cluster;
  const bound = fleet.setsOn(cluster).map(({ set }) => set);
  const set = findNamed(bound, setName, namespace) ?? findNamed(fleet.sets.all(), setName, namespace);
  if (!set)
    throw new Error(
      `there is no set ${setName}. ${clusterName} has ${listNames(bound.map(({ metadata }) => metadata.name)) || 'none'}`,
    );
  const pairing = fleet.pairing({ set: nameOf(set), cluster: nameOf(cluster) });
  if (!staysOnCluster(pairing))
    throw new Error(`${setName} is not for ${clusterName}, which ${whyNotSelected(set, cluster)}`);
  return { set, cluster, binding: pairing.active };
}

/** The object of that name in the namespace, or else the only one in any other. */
function findNamed<T extends KubeObject>(objects: T[], name: string, namespace: string): T | undefined {
  const named = objects.filter(({ metadata }) => answersTo(metadata, name));
  const own = named.find(({ metadata }) => metadata.namespace === namespace);
  if (own || named.length < 2) return own ?? named[0];
  throw new Error(`${name} could be ${listNames(named.map(({ metadata }) => keyOf(metadata)))}. Give one of those`);
}

/** The stored revision that a rollout or a pin has the cluster at. Undefined if the cluster has the set's newest. */
async function loadInstalled(
  { settings: { client } }: Workspace,
  set: ResourceSet,
  binding: Binding | undefined,
  note: (text: string) => void,
): Promise<Revision | undefined> {
  const installed = binding?.status?.appliedRevision;
  if (!client || !set.spec.rollout || !installed || installed === set.status?.revision) return undefined;
  const stored = await new RevisionStore(client).load(set, installed, UNTRACKED);
  if (isProblem(stored)) throw new Error(`${stored.message}. --latest shows the values of the set's newest revision`);
  note(
    `These are the values of revision ${installed}, which the cluster has. --latest shows those of the set's newest`,
  );
  return stored;
}

/** Unless `wide`, long values are cut. */
function valuesText(values: TracedValue[], wide: boolean): string {
  if (values.length === 0) return 'The set gives this cluster no values.';
  const show = (value: Json): string =>
    shorten(value === HIDDEN ? HIDDEN : exactJson(value), wide ? Infinity : MAX_VALUE);
  const rows = values.flatMap(({ path, value, from, overrode = [] }) => [
    [path, show(value), from],
    ...overrode.map((old) => [`  overrode${old.path ? ` ${old.path}` : ''}`, show(old.value), old.from]),
  ]);
  return table([['PATH', 'VALUE', 'FROM'], ...rows.map((row) => row.map(harmless))]);
}

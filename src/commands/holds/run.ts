import PQueue from 'p-queue';
import { versionsOfControlPlane } from '../../api/kubernetes-versions.js';
import { buildHoldKeys } from '../../api/lifecycle.js';
import { Annotation } from '../../api/names.js';
import { isLive, keyOf, relativeName } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import { whyPaused } from '../../fleet/pauses.js';
import type { KubeClient } from '../../kube/client.js';
import { valueAt } from '../../lib/json.js';
import { count, messageOf } from '../../lib/text.js';
import { isUpgradePending } from '../../lifecycle/holds.js';
import { UNTRACKED } from '../../runtime/dependencies.js';
import { providersReadOnce } from '../../sources/data/provider-objects.js';
import { printData } from '../shared/data-output.js';
import { answersTo, namespaceInScope, requireClusters, type NamespaceScope } from '../shared/selection.js';
import { withManagement, type ManagementAccess } from '../shared/server.js';
import { detectStyle, print, table, warn, wrap } from '../shared/terminal.js';
import type { HoldsFlags, LiftHoldsFlags, ListHoldsFlags } from './flags.js';
import { findHolds, liftHolds, type ClusterHold, type HeldObject } from './holds.js';

const CONCURRENCY = 16;

/** A hold as `holds list` prints it. The keys are those of `-o json`. */
interface HoldRow {
  namespace: string;
  cluster: string;
  hold: ClusterHold['hold'];
  /** `Armed`, `Holding`, or the reason why a binding cannot have the hold. */
  state: string;
  message: string | undefined;
  sets: string[];
  objects: Pick<HeldObject, 'kind' | 'name' | 'keys'>[];
}

type Providers = ReturnType<typeof providersReadOnce>;

export function runListHolds(names: string[], flags: ListHoldsFlags): Promise<void> {
  return withManagement(flags, async (server) => {
    const { holds, namespace, where } = await chooseHolds(server, names, flags);
    const providers = providersReadOnce(server.client);
    const queue = new PQueue({ concurrency: CONCURRENCY });
    const rows = await queue.addAll(holds.map((hold) => () => describeHold(hold, providers)));
    if (flags.output) return printData({ holds: rows }, flags.output);
    print(rows.length > 0 ? holdsText(rows, namespace) : `There is no hold ${where}.`);
  });
}

async function describeHold(hold: ClusterHold, providers: Providers): Promise<HoldRow> {
  const { state, message } = stateOfHold(hold, await isHolding(hold, providers));
  return {
    namespace: hold.namespace,
    cluster: hold.name,
    hold: hold.hold,
    state,
    message,
    sets: hold.reports.map(({ set }) => set),
    objects: hold.objects.map(({ kind, name, keys }) => ({ kind, name, keys })),
  };
}

/** Asks Cluster API's objects, since a binding's status stands still while no controller runs. */
async function isHolding(hold: ClusterHold, providers: Providers): Promise<boolean> {
  const { cluster } = hold;
  if (hold.hold === 'teardown' || !cluster) return !isLive(cluster);
  const controlPlane = await providers.read(cluster, 'controlPlane', UNTRACKED);
  if (isProblem(controlPlane)) return holdingReport(hold) !== undefined;
  return isUpgradePending(cluster, versionsOfControlPlane(valueAt(controlPlane, 'object')));
}

function stateOfHold(hold: ClusterHold, holding: boolean): Pick<HoldRow, 'state' | 'message'> {
  if (hold.waitingRevision) return { state: 'Holding', message: hold.waitingRevision };
  const lacking = hold.reports.find(({ condition }) => condition.status === 'False')?.condition;
  if (lacking) return { state: lacking.reason, message: lacking.message };
  if (!holding) return { state: 'Armed', message: undefined };
  const { cluster } = hold;
  const unreported = cluster
    ? 'The controller has not said why. See that it runs'
    : 'The Cluster is gone, and has left held workers';
  return { state: 'Holding', message: whyPaused({ cluster }) ?? holdingReport(hold) ?? unreported };
}

function holdsText(rows: HoldRow[], namespace = ''): string {
  const clusterName = (row: HoldRow): string =>
    relativeName({ namespace: row.namespace, name: row.cluster }, namespace);
  const cells = rows.map((row) => [clusterName(row), row.hold, row.state, row.sets.join(',') || '-']);
  const paragraphs = [table([['CLUSTER', 'HOLD', 'STATE', 'SETS'], ...cells])];
  for (const row of rows) {
    if (row.message)
      paragraphs.push([`${clusterName(row)}, ${row.hold}:`, ...wrap(row.message, detectStyle(), 2)].join('\n'));
  }
  return paragraphs.join('\n\n');
}

export function runLiftHolds(names: string[], flags: LiftHoldsFlags): Promise<void> {
  const hasNames = names.length > 0;
  if (hasNames === Boolean(flags.all)) throw new Error('give either the names of Clusters, or --all');
  return withManagement(flags, async (server) => {
    const { holds, namespace, where } = await chooseHolds(server, names, flags);
    const ambiguous = names.find((name) => new Set(holds.filter((hold) => hold.name === name).map(keyOf)).size > 1);
    if (ambiguous) throw new Error(`several namespaces have a Cluster ${ambiguous}. Give NAMESPACE/${ambiguous}`);
    if (holds.length === 0) return print(`There is no hold to release ${where}.`);

    const lifting = holds.map((hold) => () => liftAndReport(server.client, hold, namespace, flags));
    const outcomes = await new PQueue({ concurrency: CONCURRENCY }).addAll(lifting);
    const failures = outcomes.filter((outcome) => outcome === 'failed').length;
    if (failures > 0) throw new Error(`${count(failures, 'hold')} could not be released`);
    const note = `A running controller arms its holds again for the next upgrade or deletion. To stop that, annotate the Cluster ${Annotation.skipHolds}=true`;
    if (!flags.dryRun && holds.some(({ cluster }) => isLive(cluster)))
      print(`\n${wrap(note, detectStyle()).join('\n')}`);
  });
}

async function liftAndReport(
  client: KubeClient,
  hold: ClusterHold,
  namespace: string | undefined,
  { dryRun }: LiftHoldsFlags,
): Promise<'lifted' | 'failed'> {
  const what = `the ${hold.hold} hold of ${relativeName(hold, namespace ?? '')}`;
  try {
    const version = await versionToSkip(client, hold);
    const annotations: Record<string, string> = version ? { [Annotation.skipHolds]: version } : {};
    if (!dryRun) for (const object of hold.objects) await liftHolds(client, object, annotations);
    print(`${dryRun ? 'Would release' : 'Released'} ${what}${version ? `, for ${version}` : ''}`);
    return 'lifted';
  } catch (error) {
    warn(`Failed to release ${what}: ${messageOf(error)}`);
    return 'failed';
  }
}

/**
 * The version for the annotation `skip-holds`, if something waits. The annotation prevents a running controller from
 * putting the hold back before Cluster API has looked, and lets a revision through that waits for the upgrade.
 */
async function versionToSkip(client: KubeClient, hold: ClusterHold): Promise<string | undefined> {
  const { cluster, waitingRevision } = hold;
  if (hold.hold !== 'upgrade' || !cluster || !(waitingRevision ?? holdingReport(hold))) return undefined;
  if (cluster.spec?.topology?.version) return cluster.spec.topology.version;
  const controlPlane = await providersReadOnce(client).read(cluster, 'controlPlane', UNTRACKED);
  if (isProblem(controlPlane)) throw new Error(controlPlane.message);
  return versionsOfControlPlane(controlPlane.object).desired;
}

/** The holds of the named Clusters, or of all Clusters in scope if none is named. */
async function chooseHolds(
  server: ManagementAccess,
  names: string[],
  flags: HoldsFlags,
): Promise<NamespaceScope & { holds: ClusterHold[] }> {
  const scope = namespaceInScope(flags, server, names);
  const keys: string[] | undefined =
    flags.watchFilter === undefined ? undefined : Object.values(buildHoldKeys(flags.watchFilter));
  const { clusters, holds } = await findHolds(server.client, scope.namespace, (key) => !keys || keys.includes(key));
  if (names.length === 0) return { ...scope, holds };
  // A name that has a hold is valid even if its Cluster is gone.
  const namesWithoutHold = names.filter((name) => !holds.some((hold) => answersTo(hold, name)));
  requireClusters(namesWithoutHold, clusters, scope.where);
  return { ...scope, holds: holds.filter((hold) => names.some((name) => answersTo(hold, name))) };
}

function holdingReport({ reports }: ClusterHold): string | undefined {
  return reports.find(({ condition }) => condition.reason === 'Holding')?.condition.message;
}

import PQueue from 'p-queue';
import { versionsOfControlPlane } from '../../api/kubernetes-versions.js';
import { holdKeysOf } from '../../api/lifecycle.js';
import { Annotation } from '../../api/names.js';
import { isLive, keyOf, relativeName } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import { pauseOf } from '../../fleet/pauses.js';
import { valueAt } from '../../lib/json.js';
import { count, messageOf } from '../../lib/text.js';
import { isUpgradePending } from '../../lifecycle/holds.js';
import { UNTRACKED } from '../../runtime/dependencies.js';
import { providersReadOnce } from '../../sources/data/provider-objects.js';
import { printData } from '../shared/data-output.js';
import type { ServerFlags } from '../shared/flags.js';
import { namespaceInScope, requireClusters } from '../shared/inputs.js';
import { withManagement, type ManagementAccess } from '../shared/server.js';
import { print, styleOf, table, warn, wrap } from '../shared/terminal.js';
import { findHolds, releaseObject, type ClusterHold } from './holds.js';

export interface Flags extends ServerFlags {
  watchFilter?: string;
  all?: boolean;
  dryRun?: boolean;
  output?: string;
}

const CONCURRENCY = 16;

export function list(names: string[], flags: Flags): Promise<void> {
  return withManagement(flags, async (server) => {
    const { holds, namespace, where } = await chosenHolds(server, names, flags);
    const providers = providersReadOnce(server.client);
    // The state is read from Cluster API's objects, since a binding's status stands still while no controller runs.
    const isHolding = async (one: ClusterHold): Promise<boolean> => {
      if (one.hold === 'teardown' || !one.cluster) return !isLive(one.cluster);
      const found = await providers.read(one.cluster, 'controlPlane', UNTRACKED);
      if (isProblem(found)) return holdingReport(one) !== undefined;
      return isUpgradePending(one.cluster, versionsOfControlPlane(valueAt(found, 'object')));
    };
    const describing = holds.map((one) => async () => {
      const [lacking, holding] = [
        one.reports.find(({ condition }) => condition.status === 'False'),
        await isHolding(one),
      ];
      const message =
        lacking?.condition.message ?? (holding ? (pauseOf(one) ?? holdingReport(one) ?? unreported(one)) : undefined);
      return {
        namespace: one.namespace,
        cluster: one.name,
        hold: one.hold,
        state: lacking?.condition.reason ?? (holding ? 'Holding' : 'Armed'),
        message,
        sets: one.reports.map(({ set }) => set),
        objects: one.objects.map(({ kind, name, keys }) => ({ kind, name, keys })),
      };
    });
    const rows = await new PQueue({ concurrency: CONCURRENCY }).addAll(describing);
    if (flags.output) return printData({ holds: rows }, flags.output);
    if (rows.length === 0) return print(`There is no hold ${where}.`);
    const nameFor = (row: (typeof rows)[number]): string =>
      relativeName({ ...row, name: row.cluster }, namespace ?? '');
    const cells = rows.map((row) => [nameFor(row), row.hold, row.state, row.sets.join(',') || '-']);
    const reasons = rows.flatMap((row) =>
      row.message ? [`${nameFor(row)}, ${row.hold}:`, ...wrap(row.message, styleOf(), 2)].join('\n') : [],
    );
    print([table([['CLUSTER', 'HOLD', 'STATE', 'SETS'], ...cells]), ...reasons].join('\n\n'));
  });
}

export function release(names: string[], flags: Flags): Promise<void> {
  if (names.length > 0 === Boolean(flags.all)) throw new Error('give either the names of Clusters, or --all');
  return withManagement(flags, async (server) => {
    const { holds, namespace, where } = await chosenHolds(server, names, flags);
    const ambiguous = names.find((name) => new Set(holds.filter((one) => one.name === name).map(keyOf)).size > 1);
    if (ambiguous) throw new Error(`several namespaces have a Cluster ${ambiguous}. Give NAMESPACE/${ambiguous}`);
    if (holds.length === 0) return print(`There is no hold to release ${where}.`);
    let failures = 0;
    const releasing = holds.map((one) => async () => {
      const what = `the ${one.hold} hold of ${relativeName(one, namespace ?? '')}`;
      // A running controller would put the hold back before Cluster API has looked.
      const version = one.hold === 'upgrade' && holdingReport(one) ? one.cluster?.spec?.topology?.version : undefined;
      try {
        for (const object of flags.dryRun ? [] : one.objects)
          await releaseObject(server.client, object, version ? { [Annotation.skipHolds]: version } : {});
        print(`${flags.dryRun ? 'Would release' : 'Released'} ${what}${version ? `, for ${version}` : ''}`);
      } catch (error) {
        failures++;
        warn(`Failed to release ${what}: ${messageOf(error)}`);
      }
    });
    await new PQueue({ concurrency: CONCURRENCY }).addAll(releasing);
    if (failures > 0) throw new Error(`${count(failures, 'hold')} could not be released`);
    const note = `A running controller arms its holds again for the next upgrade or deletion. To stop that, annotate the Cluster ${Annotation.skipHolds}=true`;
    if (!flags.dryRun && holds.some(({ cluster }) => isLive(cluster))) print(`\n${wrap(note, styleOf()).join('\n')}`);
  });
}

async function chosenHolds(
  server: ManagementAccess,
  names: string[],
  flags: Flags,
): Promise<{ holds: ClusterHold[] } & ReturnType<typeof namespaceInScope>> {
  const scope = namespaceInScope(flags, server, names);
  const keys: string[] | undefined =
    flags.watchFilter === undefined ? undefined : Object.values(holdKeysOf(flags.watchFilter));
  const { clusters, holds } = await findHolds(server.client, scope.namespace, (key) => keys?.includes(key) ?? true);
  const isCalled = (one: ClusterHold, name: string): boolean => name === one.name || name === keyOf(one);
  requireClusters(
    names.filter((name) => !holds.some((one) => isCalled(one, name))),
    clusters,
    scope.where,
  );
  return { ...scope, holds: holds.filter((one) => names.length === 0 || names.some((name) => isCalled(one, name))) };
}

function holdingReport({ reports }: ClusterHold): string | undefined {
  return reports.find(({ condition }) => condition.reason === 'Holding')?.condition.message;
}

function unreported({ cluster }: ClusterHold): string {
  return cluster
    ? 'The controller has not said why. See that it runs'
    : 'The Cluster is gone, and has left held workers';
}

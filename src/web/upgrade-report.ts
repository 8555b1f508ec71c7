import PQueue from 'p-queue';
import { isLive, keyOf } from '../api/object.js';
import type { KubeClient } from '../kube/client.js';
import { digestCause, groupProblems } from '../reports/causes.js';
import { checkUpgrade, type UpgradeCheck } from '../reports/upgrade-check.js';
import type { Workspace } from '../workspace/workspace.js';
import type { CauseGroup, UpgradeReport } from './protocol.js';
import type { ReportProgress } from './task.js';

const CONCURRENCY = 20;

interface FleetUpgradeRequest {
  workspace: Workspace;
  client: KubeClient;
  namespace: string | undefined;
  to: string;
  progress: ReportProgress;
}

/** What `outfitter upgrade check` finds, grouped by cause. */
export async function checkFleetUpgrade(request: FleetUpgradeRequest): Promise<UpgradeReport> {
  const checks = await checkClusters(request);
  return {
    to: request.to,
    clusters: checks.map((check) => ({
      key: keyOf(check),
      from: check.from,
      fit: check.fit,
      isThere: check.warnings.some(({ reason }) => reason === 'NoUpgrade') || undefined,
    })),
    problems: groupFindings(checks, 'problems'),
    warnings: groupFindings(checks, 'warnings'),
    changes: groupFindings(checks, 'changes'),
  };
}

async function checkClusters({
  workspace,
  client,
  namespace,
  to,
  progress,
}: FleetUpgradeRequest): Promise<UpgradeCheck[]> {
  const clusters = workspace.fleet.clusters
    .all()
    .filter((cluster) => isLive(cluster) && (namespace === undefined || cluster.metadata.namespace === namespace));
  const queue = new PQueue({ concurrency: CONCURRENCY });
  let done = 0;
  progress(done, clusters.length);
  queue.on('completed', () => progress(++done, clusters.length));
  const { signal } = workspace.settings;
  const checks = clusters.map((cluster) => async () => {
    signal.throwIfAborted();
    return checkUpgrade(workspace, client, cluster, to);
  });
  return queue.addAll(checks).finally(() => queue.removeAllListeners('completed').clear());
}

/** A finding about a cluster as a whole has no set, so its group lists none. */
function groupFindings(checks: UpgradeCheck[], kind: 'problems' | 'warnings' | 'changes'): CauseGroup[] {
  const occurrences = checks.flatMap((check) =>
    check[kind].map(({ set = '', reason, message }) => {
      const qualifiedSet = set === '' || set.includes('/') ? set : keyOf({ namespace: check.namespace, name: set });
      return { cluster: keyOf(check), set: qualifiedSet, reason, message };
    }),
  );
  return groupProblems(occurrences).map((group) => ({
    ...group,
    id: digestCause(group),
    sets: group.sets.filter(Boolean),
  }));
}

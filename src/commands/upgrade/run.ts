import type { Cluster } from '../../api/cluster.js';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { isLive, keyOf, relativeName } from '../../api/object.js';
import { count } from '../../lib/text.js';
import { groupProblems } from '../../reports/causes.js';
import { checkUpgrade, type UpgradeCheck } from '../../reports/upgrade-check.js';
import { readFiles } from '../../workspace/files.js';
import type { Workspace } from '../../workspace/workspace.js';
import { printData } from '../shared/data-output.js';
import { forEachCluster, type QueueOptions } from '../shared/each-cluster.js';
import { openWorkspace, validProposal } from '../shared/inputs.js';
import { problemText } from '../shared/problem-text.js';
import {
  clusterFilter,
  isOnlyInFiles,
  namespaceInScope,
  requireClusters,
  type NamespaceScope,
} from '../shared/selection.js';
import { withManagement } from '../shared/server.js';
import { detectStyle, print, startProgress, wrap, type Colour } from '../shared/terminal.js';
import type { UpgradeCheckFlags } from './flags.js';

/** Returns the exit code. */
export async function runUpgradeCheck(flags: UpgradeCheckFlags): Promise<number> {
  const { filename = [], to, output } = flags;
  const files = await readFiles(filename, DEFAULT_LIMITS);
  return withManagement(flags, async (server) => {
    const workspace = await openWorkspace(flags, validProposal(files, server.namespace), server);
    const scope = namespaceInScope(flags, server, flags.cluster);
    const clusters = chooseClusters(workspace, scope, flags);
    const client = server.client.writingOnlyIf(() => false);
    const progress = startProgress();
    const queue: QueueOptions = {
      concurrency: flags.concurrency,
      progress: (done, total) => progress.show(`Checked ${done} of ${total} clusters`),
    };
    const checking = forEachCluster(clusters, queue, (cluster) => checkUpgrade(workspace, client, cluster, to));
    const checks = await checking.finally(() => progress.end());
    const fit = checks.every((check) => check.fit);
    if (output && output !== 'wide') printData({ to, fit, clusters: checks }, output);
    else print(checkText(checks, to, scope.namespace, output === 'wide'));
    return fit ? 0 : 1;
  });
}

function chooseClusters(
  { fleet }: Workspace,
  { namespace, where }: NamespaceScope,
  flags: UpgradeCheckFlags,
): Cluster[] {
  const inScope = fleet.clusters
    .all()
    .filter((cluster) => isLive(cluster) && !isOnlyInFiles(cluster))
    .filter(({ metadata }) => !namespace || metadata.namespace === namespace);
  requireClusters(flags.cluster, inScope, where);
  const chosen = inScope.filter(clusterFilter(flags));
  // A misspelt label or namespace must not pass for success.
  if (chosen.length === 0) throw new Error(`there is no Cluster ${flags.selector ? 'with those labels ' : ''}${where}`);
  return chosen.sort((a, b) => keyOf(a.metadata).localeCompare(keyOf(b.metadata), 'en', { numeric: true }));
}

function checkText(checks: UpgradeCheck[], to: string, namespace: string | undefined, whole: boolean): string {
  const style = detectStyle();
  const paragraphs = (key: 'problems' | 'changes' | 'warnings', colour: Colour): string[] => {
    const findings = checks.flatMap((check) =>
      check[key].map((finding) => ({
        set: '',
        ...finding,
        reason: key === 'warnings' ? `Warning, ${finding.reason}` : finding.reason,
        cluster: relativeName(check, namespace ?? ''),
      })),
    );
    const ofClusters = groupProblems(findings.filter(({ set }) => !set));
    const ofSets = groupProblems(findings.filter(({ set }) => set));
    return [
      ...problemText(ofClusters, colour, style, { whole }),
      ...problemText(ofSets, colour, style, { withSets: true, whole }),
    ];
  };
  const details = [
    ...paragraphs('problems', 'red'),
    ...paragraphs('warnings', 'yellow'),
    ...paragraphs('changes', 'cyan'),
  ];
  const fit = checks.filter((check) => check.fit).length;
  const headline = wrap(`${fit} of ${count(checks.length, 'cluster')} fit for Kubernetes ${to}`, style, 0, 'bold');
  return `${headline.join('\n')}\n\n${details.join('\n\n') || 'No set would change.'}`;
}

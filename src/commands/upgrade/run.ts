import PQueue from 'p-queue';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { isLive, keyOf, relativeName } from '../../api/object.js';
import { count } from '../../lib/text.js';
import { groupedProblems } from '../../reports/causes.js';
import { checkUpgrade, type UpgradeCheck } from '../../reports/upgrade-check.js';
import { readFiles } from '../../workspace/files.js';
import { printData } from '../shared/data-output.js';
import type { RenderingFlags } from '../shared/flags.js';
import { chooserOf, namespaceInScope, openWorkspace, proposalOf, requireClusters } from '../shared/inputs.js';
import { problemText } from '../shared/problem-text.js';
import { withManagement } from '../shared/server.js';
import { print, startProgress, styleOf, wrap, type Colour } from '../shared/terminal.js';

export interface Flags extends Partial<RenderingFlags> {
  to: string;
  concurrency: number;
}

/** Returns the exit code. */
export async function runUpgradeCheck(flags: Flags): Promise<number> {
  const { filename = [], to } = flags;
  const files = await readFiles(filename, DEFAULT_LIMITS);
  return withManagement(flags, async (server) => {
    const workspace = await openWorkspace({ ...flags, filename }, proposalOf(files, server.namespace), server);
    const { namespace, where } = namespaceInScope(flags, server, flags.cluster);
    const inScope = workspace.fleet.clusters
      .all()
      .filter(
        (one) =>
          isLive(one) && one.metadata.resourceVersion !== '' && (!namespace || one.metadata.namespace === namespace),
      );
    requireClusters(flags.cluster, inScope, where);
    const chosen = inScope.filter(chooserOf(flags));
    // A misspelt label or namespace must not pass for success.
    if (chosen.length === 0)
      throw new Error(`there is no Cluster ${flags.selector ? 'with those labels ' : ''}${where}`);
    chosen.sort((a, b) => keyOf(a.metadata).localeCompare(keyOf(b.metadata), 'en', { numeric: true }));
    const [queue, progress] = [new PQueue({ concurrency: flags.concurrency }), startProgress()];
    let done = 0;
    queue.on('completed', () => progress.show(`Checked ${++done} of ${chosen.length} clusters`));
    const client = server.client.writingOnlyIf(() => false);
    const checking = chosen.map((cluster) => queue.add(() => checkUpgrade(workspace, client, cluster, to)));
    const clusters = await Promise.all(checking).finally(() => progress.end());
    const fit = clusters.every((one) => one.fit);
    if (flags.output && flags.output !== 'wide') printData({ to, fit, clusters }, flags.output);
    else print(checkText(clusters, to, namespace, flags.output === 'wide'));
    return Number(!fit);
  });
}

function checkText(clusters: UpgradeCheck[], to: string, namespace: string | undefined, whole: boolean): string {
  const style = styleOf();
  const paragraphs = (key: 'problems' | 'changes' | 'warnings', colour: Colour): string[] => {
    const found = clusters.flatMap((one) =>
      one[key].map((finding) => ({
        set: '',
        ...finding,
        reason: key === 'warnings' ? `Warning, ${finding.reason}` : finding.reason,
        cluster: relativeName(one, namespace ?? ''),
      })),
    );
    return [false, true].flatMap((withSets) =>
      problemText(groupedProblems(found.filter(({ set }) => Boolean(set) === withSets)), colour, style, {
        withSets,
        whole,
      }),
    );
  };
  const fit = clusters.filter((one) => one.fit).length;
  const details = [
    ...paragraphs('problems', 'red'),
    ...paragraphs('warnings', 'yellow'),
    ...paragraphs('changes', 'cyan'),
  ];
  const headline = `${fit} of ${count(clusters.length, 'cluster')} fit for Kubernetes ${to}`;
  return [
    wrap(headline, style, 0, 'bold').join('\n'),
    ...(details.length > 0 ? details : ['No set would change.']),
  ].join('\n\n');
}

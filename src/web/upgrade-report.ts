import PQueue from 'p-queue';
import { isLive, keyOf } from '../api/object.js';
import type { KubeClient } from '../kube/client.js';
import { groupedProblems } from '../reports/causes.js';
import { checkUpgrade } from '../reports/upgrade-check.js';
import type { Workspace } from '../workspace/workspace.js';
import { causeOf } from './fleet-view.js';
import type { Cause, UpgradeReport } from './protocol.js';
import type { Progress } from './task.js';

const CONCURRENCY = 20;

interface Request {
  workspace: Workspace;
  client: KubeClient;
  namespace: string | undefined;
  to: string;
  progress: Progress;
}

/** What `outfitter upgrade check` finds, grouped by cause. */
export async function upgradeReportOf({ workspace, client, namespace, to, progress }: Request): Promise<UpgradeReport> {
  const chosen = workspace.fleet.clusters
    .all()
    .filter((one) => isLive(one) && (namespace === undefined || one.metadata.namespace === namespace));
  const queue = new PQueue({ concurrency: CONCURRENCY });
  let done = 0;
  progress(done, chosen.length);
  queue.on('completed', () => progress(++done, chosen.length));
  const { signal } = workspace.settings;
  const checking = chosen.map((cluster) => async () => {
    signal.throwIfAborted();
    return checkUpgrade(workspace, client, cluster, to);
  });
  const checks = await queue.addAll(checking).finally(() => queue.removeAllListeners('completed').clear());
  const grouped = (key: 'problems' | 'warnings' | 'changes'): Cause[] => {
    const found = checks.flatMap((check) =>
      check[key].map(({ set = '', reason, message }) => {
        const qualified = set === '' || set.includes('/') ? set : keyOf({ namespace: check.namespace, name: set });
        return { cluster: keyOf(check), set: qualified, reason, message };
      }),
    );
    return groupedProblems(found).map((group) => causeOf({ ...group, sets: group.sets.filter(Boolean) }));
  };
  return {
    to,
    clusters: checks.map((check) => ({ key: keyOf(check), from: check.from, fit: check.fit })),
    problems: grouped('problems'),
    warnings: grouped('warnings'),
    changes: grouped('changes'),
  };
}

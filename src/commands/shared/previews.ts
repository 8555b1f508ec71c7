// What `render` and `values` share: each works on files alone if those have the Cluster, and otherwise asks the management cluster.
import type { Cluster } from '../../api/cluster.js';
import { isProblem } from '../../api/reasons.js';
import { describeSelectorMismatch } from '../../api/selector.js';
import type { ResourceSet } from '../../api/set.js';
import type { Connection } from '../../clusters/connection.js';
import { messageOf } from '../../lib/text.js';
import type { UserFiles } from '../../workspace/findings.js';
import type { Proposal } from '../../workspace/proposal.js';
import type { Workspace } from '../../workspace/workspace.js';
import type { RenderingFlags } from './flags.js';
import { openWorkspace, validProposal } from './inputs.js';
import { answersTo, isOnlyInFiles, requireClusters } from './selection.js';

type PreviewFlags = Omit<RenderingFlags, 'filename'>;

export async function withWorkspace(
  files: UserFiles,
  flags: PreviewFlags,
  work: (workspace: Workspace) => Promise<void>,
): Promise<void> {
  const proposal = validProposal(files, flags.namespace || 'default');
  if (!needsServer(proposal, flags)) return work(await openWorkspace(flags, proposal));
  const { withManagement } = await import('./server.js');
  let isConnected = false;
  try {
    await withManagement(flags, async (server) => {
      const workspace = await openWorkspace(flags, validProposal(files, server.namespace), server);
      isConnected = true;
      await work(workspace);
    });
  } catch (error) {
    if (isConnected || flags.kubeconfig || flags.context || files.written.length === 0) throw error;
    // The user did not ask for a server, so the error says what the files lack.
    if (proposal.clusters.length > 0) requireClusters(flags.cluster, proposal.clusters, 'in the files');
    throw new Error(`the files hold no Cluster, so the management cluster is needed, but: ${messageOf(error)}`);
  }
}

function needsServer({ clusters }: Proposal, flags: PreviewFlags): boolean {
  if ((flags.kubeconfig ?? flags.context) || clusters.length === 0) return true;
  const isInFiles = (name: string): boolean => clusters.some(({ metadata }) => answersTo(metadata, name));
  return !(flags.cluster ?? []).every(isInFiles);
}

/** Without a connection, the render assumes which APIs the cluster serves. */
export async function tryToConnect(
  workspace: Workspace,
  cluster: Cluster,
  note: (message: string) => void,
): Promise<Connection | undefined> {
  const { client } = workspace.settings;
  if (!client || isOnlyInFiles(cluster)) return undefined;
  const { connectReadOnly } = await import('../../workspace/connect.js');
  const connection = await connectReadOnly(client, cluster, workspace.clock);
  if (!isProblem(connection)) return connection;
  note(`The APIs of Cluster ${cluster.metadata.name} are assumed. ${connection.message}`);
  return undefined;
}

export function whyNotSelected({ metadata, spec }: ResourceSet, cluster: Cluster): string {
  const { namespace, labels } = cluster.metadata;
  const isElsewhere = metadata.namespace !== namespace && !spec.namespaceSelector;
  const mismatch = spec.clusterSelector
    ? describeSelectorMismatch(spec.clusterSelector, labels)
    : 'has no binding to it';
  return isElsewhere || !mismatch ? `is in namespace ${namespace}, which the set does not serve` : mismatch;
}

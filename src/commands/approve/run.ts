import type { PendingApproval } from '../../api/approvals.js';
import { APPROVAL_KIND, approvalName } from '../../api/names.js';
import { ownerReferenceTo, type NamespacedName } from '../../api/object.js';
import type { ResourceSet } from '../../api/set.js';
import type { KubeClient } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import { pathOf } from '../../kube/paths.js';
import { comparisonCommands } from '../../rollout/remedies.js';
import { printData } from '../shared/data-output.js';
import { approvalLines } from '../shared/remedy-text.js';
import { readSet, withManagement } from '../shared/server.js';
import { detectStyle, print } from '../shared/terminal.js';
import type { ApproveFlags } from './flags.js';

export function runApprove(setName: string, flags: ApproveFlags): Promise<void> {
  return withManagement(flags, async (server) => {
    const set = await readSet(server, setName);
    const pending = set.status?.approvals ?? [];
    if (flags.dryRun && !flags.output && !flags.id && pending.length > 1) return print(describeActions(set, pending));
    const action = selectAction(set, flags.id);
    const approval = buildApproval(set, action);
    if (!flags.output) print(describeActions(set, [action]));
    if (!flags.dryRun) await createApproval(server.client, set, approval);
    if (flags.output) printData(approval, flags.output);
    else if (flags.dryRun) print('\nNot approved, since this is a dry run.');
    else print(`\nApproved by AddonApproval ${approval.metadata.name}.${windowNote(set, action)}`);
  });
}

interface ApprovalManifest {
  apiVersion: string;
  kind: string;
  metadata: NamespacedName;
  spec: { setName: string; id: string };
}

function buildApproval(set: ResourceSet, { id }: PendingApproval): ApprovalManifest {
  const { apiVersion, kind } = APPROVAL_KIND;
  const { namespace, name: setName } = set.metadata;
  return { apiVersion, kind, metadata: { name: approvalName(setName, id), namespace }, spec: { setName, id } };
}

async function createApproval(client: KubeClient, owner: ResourceSet, approval: ApprovalManifest): Promise<void> {
  const { name, namespace } = approval.metadata;
  const body = { ...approval, metadata: { name, namespace, ownerReferences: [ownerReferenceTo(owner)] } };
  try {
    await client.request('POST', pathOf(APPROVAL_KIND, { namespace }), { body });
  } catch (error) {
    if (hasCode(error, 404)) throw new Error(`the server has no ${APPROVAL_KIND.plural}: install Outfitter's CRDs`);
    if (hasCode(error, 409))
      throw new Error(`AddonApproval ${name} exists already. If the hold stays, delete that and approve again`);
    throw error;
  }
}

/** The action with this id, or with no id the only action. Throws unless exactly one matches. */
function selectAction(set: ResourceSet, id: string | undefined): PendingApproval {
  const { metadata, status } = set;
  const pending = status?.approvals ?? [];
  if (status?.observedGeneration !== metadata.generation)
    throw new Error(`the controller has not seen the latest change to ${metadata.name} yet. Try again`);
  const [first, second] = pending.filter((action) => id === undefined || action.id === id);
  if (first && !second) return first;
  if (pending.length === 0) throw new Error(`the set ${metadata.name} holds nothing that needs an approval`);
  const problem =
    id === undefined ? 'holds several actions. Give --id' : `holds no action ${id}, so nothing is approved`;
  throw new Error(`the set ${metadata.name} ${problem}. It holds:\n${describeActions(set, pending)}`);
}

function windowNote({ status }: ResourceSet, { wave }: PendingApproval): string {
  const { nextWindow } = status?.rollout?.waves.find(({ name }) => name === wave) ?? {};
  return nextWindow ? ` The wave starts in its next window, at ${nextWindow}.` : '';
}

function describeActions({ metadata }: ResourceSet, actions: readonly PendingApproval[]): string {
  return actions
    .flatMap((pending) => [
      `${pending.action} ${pending.id}`,
      ...approvalLines(pending, comparisonCommands(metadata, pending), detectStyle()),
    ])
    .join('\n');
}

import type { PendingApproval } from '../../api/deletion-guard.js';
import { APPROVAL_KIND, approvalName } from '../../api/names.js';
import { ownerReferenceTo } from '../../api/object.js';
import type { ResourceSet } from '../../api/set.js';
import { hasCode } from '../../kube/errors.js';
import { pathOf } from '../../kube/paths.js';
import { printData } from '../shared/data-output.js';
import type { ServerFlags } from '../shared/flags.js';
import { readSet, withManagement } from '../shared/server.js';
import { print, styleOf, wrap } from '../shared/terminal.js';

export interface Flags extends ServerFlags {
  id?: string;
  dryRun?: boolean;
  output?: string;
}

export function runApprove(given: string, flags: Flags): Promise<void> {
  return withManagement(flags, async (server) => {
    const set = await readSet(server, given);
    const { namespace, name: setName } = set.metadata;
    const pending = set.status?.approvals ?? [];
    if (flags.dryRun && !flags.output && !flags.id && pending.length > 1) return print(describeActions(pending));
    const action = selectAction(set, flags.id);
    const { apiVersion, kind } = APPROVAL_KIND;
    const metadata = { name: approvalName(setName, action.id), namespace };
    const approval = { apiVersion, kind, metadata, spec: { setName, id: action.id } };
    if (!flags.output) print(describeActions([action]));
    if (!flags.dryRun) {
      const body = { ...approval, metadata: { ...metadata, ownerReferences: [ownerReferenceTo(set)] } };
      await server.client.request('POST', pathOf(APPROVAL_KIND, { namespace }), { body }).catch((error: unknown) => {
        if (hasCode(error, 404)) throw new Error(`the server has no ${APPROVAL_KIND.plural}: install Outfitter's CRDs`);
        if (!hasCode(error, 409)) throw error;
        throw new Error(
          `AddonApproval ${metadata.name} exists already. If the hold stays, delete that and approve again`,
        );
      });
    }
    if (flags.output) printData(approval, flags.output);
    else if (flags.dryRun) print('\nNot approved, since this is a dry run.');
    else print(`\nApproved by AddonApproval ${metadata.name}.${windowNote(set, action)}`);
  });
}

function selectAction({ metadata, status }: ResourceSet, id: string | undefined): PendingApproval {
  const pending = status?.approvals ?? [];
  if (status?.observedGeneration !== metadata.generation)
    throw new Error(`the controller has not seen the latest change to ${metadata.name} yet. Try again`);
  const [first, second] = pending.filter((one) => id === undefined || one.id === id);
  if (first && !second) return first;
  if (pending.length === 0) throw new Error(`the set ${metadata.name} holds nothing that needs an approval`);
  const problem =
    id === undefined ? 'holds several actions. Give --id' : `holds no action ${id}, so nothing is approved`;
  throw new Error(`the set ${metadata.name} ${problem}. It holds:\n${describeActions(pending)}`);
}

function windowNote({ status }: ResourceSet, { wave }: PendingApproval): string {
  const { nextWindow } = status?.rollout?.waves.find(({ name }) => name === wave) ?? {};
  return nextWindow ? ` The wave starts in its next window, at ${nextWindow}.` : '';
}

function describeActions(actions: readonly PendingApproval[]): string {
  return actions.flatMap(({ id, action, message }) => [`${action} ${id}`, ...wrap(message, styleOf(), 2)]).join('\n');
}

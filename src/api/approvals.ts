// An AddonApproval, and what a status says of an action that awaits one.
import * as z from 'zod';
import * as field from './fields.js';
import type { KubeObject } from './object.js';

const pendingApproval = z.object({
  id: z.string().describe('The id to give in an AddonApproval. It changes when the action does.'),
  action: z
    .enum(['Uninstall', 'Prune', 'Wave', 'Takeover', 'Reinstall'])
    .describe('What is held: a deletion, a wave of the rollout, or a first install.'),
  message: z.string().describe('What would be deleted or updated, and why that is held.'),
  wave: z.string().optional().describe("The wave's name, if the action is Wave."),
  revision: z.string().optional().describe('The revision that the wave would get.'),
  from: z.array(z.string()).optional().describe("The revisions that the wave's clusters run."),
  changes: z.array(z.string()).optional().describe('The versions and the inputs in which it differs from those.'),
});

export const pendingApprovals = z.array(pendingApproval).describe('The actions that wait for an AddonApproval.');

export const heldInstall = z
  .object({
    action: z
      .enum(['Takeover', 'Reinstall'])
      .describe("Takeover: it would lose a Helm release's values. Reinstall: the kubeconfig names another server."),
    digest: z.string().describe('Identifies what would be done.'),
    since: field.time('When it was first held.'),
    cause: z.string().describe('Why it is held.'),
  })
  .describe('A first install that waits for an AddonApproval.');

export const approvalSpec = field
  .ruled(
    z.object({
      setName: field.objectName.describe("Name of a ClusterResourceSet in the approval's namespace."),
      id: z
        .string()
        .regex(/^[0-9a-f]{10}$/)
        .describe("An id from the set's status.approvals."),
    }),
    { 'cannot be changed: make a new AddonApproval': ['self == oldSelf'] },
  )
  .describe('The held action to approve.');

export const approvalStatus = z
  .object({ conditions: field.conditions('Ready, with the reason Used, NothingHeld (no such id) or SetNotFound.') })
  .describe('The outcome. An approval that has a status cannot be used again.');

export type PendingApproval = z.infer<typeof pendingApproval>;

export type HeldInstall = z.infer<typeof heldInstall>;

export interface Approval extends KubeObject {
  spec: z.infer<typeof approvalSpec>;
  status?: z.infer<typeof approvalStatus>;
}

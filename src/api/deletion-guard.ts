import * as z from 'zod';
import * as field from './fields.js';
import type { KubeObject } from './object.js';

export const deletionGuard = z
  .object({
    maxClusters: field
      .amount(1)
      .optional()
      .describe(
        'How many clusters may be uninstalled from within ten minutes after selector or label changes: a count, or a percentage of those that have the set. At least one may.',
      ),
    maxObjects: field
      .amount(0)
      .optional()
      .describe("How many objects one prune may delete on one cluster: a count, or a percentage of the set's."),
  })
  .refine((given) => Object.keys(given).length > 0, 'must give maxClusters or maxObjects')
  .meta({ minProperties: 1 })
  .describe('Hold larger deletions until an AddonApproval names them.');

const pendingApproval = z.object({
  id: z.string().describe('What an AddonApproval must name. It changes when the action does.'),
  action: z.enum(['Uninstall', 'Prune']).describe('What is held.'),
  message: z.string().describe('What would be deleted, and why that is held.'),
});

export const pendingApprovals = z.array(pendingApproval).describe('The actions that wait for an AddonApproval.');

const bindingIds = (description: string): z.ZodOptional<z.ZodArray<z.ZodString>> =>
  z.array(z.string()).optional().describe(description);

const selectors = z.object({
  clusterSelector: field.labelSelector.optional().describe("The set's field of this name."),
  namespaceSelector: field.labelSelector.optional().describe("The set's field of this name."),
});

export const deletionsStatus = z
  .object({
    selectors: selectors.optional().describe('The selectors before any edit whose uninstalls have yet to start.'),
    edits: z.array(selectors).optional().describe('The selectors that the set has had since those.'),
    held: bindingIds("Uninstalls that wait for an approval, each by the start of its binding's UID."),
    heldSince: field.time('When the first of those was held.').optional(),
    waiting: bindingIds('Uninstalls that wait for their wave.'),
    allowed: bindingIds('Uninstalls that may go ahead.'),
    wave: z.string().optional().describe('The wave that was last allowed.'),
    allowedAt: field.time('When that last allowed a cluster.').optional(),
    soakUntil: field.time('When the next wave may start.').optional(),
    recent: z
      .array(z.object({ time: field.time('When.'), clusters: z.int().describe('How many.') }))
      .optional()
      .describe('The uninstalls of the last ten minutes that needed no approval.'),
    prunes: z.array(z.string()).optional().describe('The digests of the held prunes that have been approved.'),
  })
  .describe('Which deletions may go ahead. If this is lost, they wait and are judged again.');

export const heldPrune = z
  .object({
    digest: z.string().describe('Identifies the objects that would be deleted.'),
    since: field.time('When it was first held.'),
    cause: z.string().describe('Why it is held.'),
    objects: z.string().describe('The objects that would be deleted, or the first few.'),
  })
  .describe('A prune that waits for an AddonApproval.');

export const approvalSpec = field
  .ruled(
    z.object({
      setName: field.objectName.describe("A ClusterResourceSet in the approval's namespace."),
      id: z
        .string()
        .regex(/^[0-9a-f]{10}$/)
        .describe("An id from the set's status.approvals."),
    }),
    { 'cannot be changed: make a new AddonApproval': ['self == oldSelf'] },
  )
  .describe('The held action to approve.');

export const approvalStatus = z
  .object({ conditions: field.conditions('Ready: Used, or NothingHeld if no action had that id.') })
  .describe('What came of it. An approval that has a status is spent.');

export type DeletionGuard = z.infer<typeof deletionGuard>;
export type PendingApproval = z.infer<typeof pendingApproval>;
export type Selectors = z.infer<typeof selectors>;
export type DeletionsStatus = z.infer<typeof deletionsStatus>;
export type HeldPrune = z.infer<typeof heldPrune>;

export interface Approval extends KubeObject {
  spec: z.infer<typeof approvalSpec>;
  status?: z.infer<typeof approvalStatus>;
}

// The schemas of a set's deletion guard, of the actions that await approval, and of the AddonApproval that approves
// one.
import * as z from 'zod';
import * as field from './fields.js';

export const deletionGuard = z
  .object({
    maxClusters: field
      .amount(1)
      .optional()
      .describe(
        'How many clusters may lose the set within ten minutes through selector or label changes: a count, or a percentage of the clusters that have the set. One is always allowed. For a set with the role cni or cloud-provider, deleting the set or a binding counts too, and the default is 1.',
      ),
    maxObjects: field
      .amount(0)
      .optional()
      .describe("How many objects one prune may delete on one cluster: a count, or a percentage of the set's."),
  })
  .refine((guard) => Object.keys(guard).length > 0, 'must give maxClusters or maxObjects')
  .meta({ minProperties: 1 })
  .describe('Hold larger deletions until an AddonApproval approves them.');

const bindingIds = (description: string): z.ZodOptional<z.ZodArray<z.ZodString>> =>
  z.array(z.string()).optional().describe(description);

const selectors = z.object({
  clusterSelector: field.labelSelector.optional().describe("The set's field of this name."),
  namespaceSelector: field.labelSelector.optional().describe("The set's field of this name."),
});

export const deletionsStatus = z
  .object({
    selectors: selectors.optional().describe('The selectors from before any edit whose uninstalls are pending.'),
    edits: z.array(selectors).optional().describe('The selectors that the set has had since then.'),
    held: bindingIds("Uninstalls that wait for an approval, as prefixes of their bindings' UIDs."),
    heldSince: field.time('When the first of the held uninstalls was held.').optional(),
    waiting: bindingIds('Uninstalls that wait for their wave.'),
    allowed: bindingIds('Uninstalls that may go ahead.'),
    wave: z.string().optional().describe('The wave that was last allowed.'),
    allowedAt: field.time('When an uninstall in that wave was last allowed.').optional(),
    soakUntil: field.time('When the next wave may start.').optional(),
    recent: z
      .array(z.object({ time: field.time('When they began.'), clusters: z.int().describe('How many clusters.') }))
      .optional()
      .describe('The uninstalls of the last ten minutes that needed no approval.'),
    prunes: z.array(z.string()).optional().describe('The digests of the held prunes that have been approved.'),
    installs: z.array(z.string()).optional().describe('The digests of the held installs that have been approved.'),
  })
  .describe('Which deletions may go ahead. If this is lost, they wait until they are evaluated again.');

export const heldPrune = z
  .object({
    digest: z.string().describe('Identifies the objects that would be deleted.'),
    since: field.time('When it was first held.'),
    cause: z.string().describe('Why it is held.'),
    objects: z.string().describe('The objects that would be deleted, or the first few.'),
  })
  .describe('A prune that waits for an AddonApproval.');

export const heldUninstall = z
  .object({ objects: z.string().describe('The most that would be deleted: a count, and the first few objects.') })
  .describe('An uninstall that may not start yet.');

export type DeletionGuard = z.infer<typeof deletionGuard>;
export type Selectors = z.infer<typeof selectors>;
export type DeletionsStatus = z.infer<typeof deletionsStatus>;
export type HeldUninstall = z.infer<typeof heldUninstall>;
export type HeldPrune = z.infer<typeof heldPrune>;

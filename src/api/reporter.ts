// Which controller has written a status, so that a reader can tell whether any still keeps it up.
import * as z from 'zod';

export const reporter = z
  .object({
    shard: z.string().optional().describe("The controller's --shard."),
    watchFilter: z.string().optional().describe("The controller's --watch-filter."),
    lease: z.string().optional().describe('The Lease that the controller renews while it runs, as namespace/name.'),
  })
  .describe('The controller that keeps this status up.');

export type Reporter = z.infer<typeof reporter>;

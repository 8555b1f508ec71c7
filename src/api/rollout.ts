import * as z from 'zod';
import * as field from './fields.js';

/** The wave of the clusters that no other wave selects. */
export const LAST_WAVE = 'rest';

export const revisionId = z.string().regex(/^[0-9a-f]{10}$/);

const wave = z.object({
  name: field.namespaceName.describe("The wave's name."),
  clusterSelector: field.clusterSelector
    .optional()
    .describe('Which clusters it has, of those that no earlier wave has. Default: all of them.'),
  soak: field.duration
    .optional()
    .describe('How long its clusters must stay healthy at the new revision before the rollout goes on. Default 0s.'),
});

const waves = field.ruled(z.array(wave).max(20), {
  'each wave needs a name of its own': [
    'self.all(a, self.exists_one(b, a.name == b.name))',
    (all) => new Set(all.map(({ name }) => name)).size === all.length,
  ],
  [`only the last wave may leave out clusterSelector, and only such a wave may be named ${LAST_WAVE}`]: [
    `self.all(w, has(w.clusterSelector) ? w.name != '${LAST_WAVE}' : w.name == self[size(self) - 1].name)`,
    (all) => all.every((one) => (one.clusterSelector ? one.name !== LAST_WAVE : one === all.at(-1))),
  ],
});

export const rolloutSpec = z
  .object({
    waves: waves.optional().describe(`In order. The clusters that no wave has form a last one, named ${LAST_WAVE}.`),
    maxConcurrent: field
      .amount(1)
      .optional()
      .describe(
        "How many clusters may be updating at once: a count, or a percentage of the set's. Default: a whole wave.",
      ),
    maxFailures: field
      .amount(0)
      .optional()
      .describe(
        "How many clusters may fail without stopping the rollout: a count, or a percentage of the set's. Default 0.",
      ),
    onFailure: z
      .enum(['Halt', 'Rollback'])
      .optional()
      .describe('Past maxFailures, stay as things are, or return to the last good revision. Default Halt.'),
  })
  .describe('Bring each change to the clusters in waves. For Reconcile only. Default: to all of them at once.');

const waveStatus = z.object({
  name: z.string().describe("The wave's name."),
  clusters: z.int().describe('Its clusters, but for those that are pinned.'),
  healthy: z.int().describe('Those that are healthy at the revision.'),
  failed: z.int().describe('Those that have failed since they got it.'),
  skipped: z.int().describe('Those that are paused, or were unreachable before their turn.'),
});

export const rolloutStatus = z
  .object({
    phase: z
      .enum(['Progressing', 'Soaking', 'Held', 'Paused', 'Halted', 'RolledBack', 'Undone', 'Complete'])
      .describe('Held, Paused, Halted, RolledBack and Undone wait for someone to act.'),
    revision: z.string().describe('The revision that the clusters are being brought to.'),
    lastGoodRevision: z.string().optional().describe('The last revision to pass every wave. New clusters get it.'),
    wave: z.string().optional().describe('The wave whose turn it is.'),
    message: z.string().describe('What is happening, or what stands in the way.'),
    waves: z.array(waveStatus).describe('Counts for each wave.'),
  })
  .describe('Where the rollout stands, if the set has one.');

export const turnStatus = z
  .object({
    ticket: z.int().meta({ format: 'int64', description: 'Tells a report on this turn from an older one.' }),
    awaiting: z.boolean().optional().describe('Only a kind, a namespace or a webhook is missing, which may yet come.'),
  })
  .describe("The cluster's latest turn in a rollout.");

export type RolloutSpec = z.infer<typeof rolloutSpec>;
export type RolloutStatus = z.infer<typeof rolloutStatus>;
export type TurnStatus = z.infer<typeof turnStatus>;

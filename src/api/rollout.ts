// The schemas of a set's `rollout`, and of what sets and bindings report about it.
import * as z from 'zod';
import * as field from './fields.js';
import { sourceMark } from './source-marks.js';

/** The wave of the clusters that no other wave selects. */
export const LAST_WAVE = 'rest';

export const revisionId = z.string().regex(/^[0-9a-f]{10}$/);

const window = z.object({
  schedule: field.shortText.describe('When the window opens, in the five fields of cron, such as "0 2 * * SAT".'),
  duration: field.duration.describe('How long it stays open, such as 4h.'),
  timeZone: field.shortText.optional().describe("The schedule's IANA time zone, such as Europe/Berlin. Default: UTC."),
});

const wave = z.object({
  name: field.namespaceName.describe("The wave's name."),
  clusterSelector: field.clusterSelector
    .optional()
    .describe('Selects from the clusters that are in no earlier wave. Default: all of them.'),
  optional: field.flag(
    'The wave passes if it has no clusters. Default: false, so that a mistyped selector holds the rollout.',
  ),
  soak: field.duration
    .optional()
    .describe(
      'How long each cluster must stay healthy at the new revision before the next wave. Default: 30s if a workload changed, otherwise 0s.',
    ),
  approval: z
    .enum(['Automatic', 'Manual'])
    .optional()
    .describe('With Manual, each revision waits for an AddonApproval before this wave. Default: Automatic.'),
  windows: field.list(window, 'A cluster starts an update only inside one of these. Default: at any time.', 20),
});

const waves = field.ruled(z.array(wave).max(20), {
  'each wave needs a name of its own': [
    'self.all(a, self.exists_one(b, a.name == b.name))',
    (all) => new Set(all.map(({ name }) => name)).size === all.length,
  ],
  [`only the last wave may leave out clusterSelector, and only such a wave may be named ${LAST_WAVE}`]: [
    `self.all(w, has(w.clusterSelector) ? w.name != '${LAST_WAVE}' : w.name == self[size(self) - 1].name)`,
    (all) =>
      all.every(({ name, clusterSelector }, index) =>
        clusterSelector ? name !== LAST_WAVE : index === all.length - 1,
      ),
  ],
});

export const rolloutSpec = z
  .object({
    waves: waves.optional().describe(`In order. Clusters in no wave form a final wave named ${LAST_WAVE}.`),
    maxConcurrent: field
      .amount(1)
      .optional()
      .describe("Clusters that may update at once: a count, or a percentage of the set's. Default: a whole wave."),
    maxFailures: field
      .amount(0)
      .optional()
      .describe(
        "Clusters that may fail without stopping the rollout: a count, or a percentage of the set's. Default: 0.",
      ),
    onFailure: z
      .enum(['Halt', 'Rollback'])
      .optional()
      .describe('When maxFailures is exceeded: stop, or return to the last good revision. Default: Halt.'),
  })
  .describe('Roll each change out in waves. Reconcile only. Default: all clusters are updated at once.');

const waveStatus = z.object({
  name: z.string().describe("The wave's name."),
  clusters: z.int().describe('Clusters in the wave, not counting pinned ones.'),
  healthy: z.int().describe('Clusters that are healthy at the revision.'),
  failed: z.int().describe('Clusters that have failed since they got the revision.'),
  skipped: z.int().describe('Clusters that were skipped, for example as paused or already unreachable.'),
  unchanged: z.int().optional().describe('Clusters to which the revision brings no change. Absent if none.'),
  approved: field.flag('Whether the revision is approved for this wave. Only for a Manual wave, during a rollout.'),
  nextWindow: field.time('When its next window opens. Only while it is closed and has clusters to update.').optional(),
});

export const rolloutStatus = z
  .object({
    phase: z
      .enum([
        'Progressing',
        'Soaking',
        'WaitingForApproval',
        'WaitingForWindow',
        'Held',
        'Paused',
        'Halted',
        'RolledBack',
        'Undone',
        'Complete',
      ])
      .describe('WaitingForApproval, Held, Paused, Halted, RolledBack and Undone wait for someone to act.'),
    rollingBack: field.flag('In the phase RolledBack: some clusters are not back and healthy yet.'),
    revision: z.string().describe('The revision that is being rolled out.'),
    lastGoodRevision: z.string().optional().describe('The last revision to pass every wave. New clusters get it.'),
    wave: z.string().optional().describe('The current wave.'),
    message: z.string().describe('What the rollout is doing, or what blocks it.'),
    nextWindow: field.time('When the window opens that the current wave waits for.').optional(),
    waves: z.array(waveStatus).describe('Counts for each wave.'),
    storedRevisions: z
      .array(z.string())
      .optional()
      .describe('The revisions that can be compared, pinned or returned to.'),
  })
  .describe('The progress of the rollout, if the set has one.');

export const turnStatus = z
  .object({
    ticket: z.int().meta({ format: 'int64', description: 'Identifies the assignment that this status reports on.' }),
    awaiting: field.flag('The update is blocked only by a missing kind, namespace or webhook, which may still appear.'),
    sparesWorkloads: field.flag('The update has changed no workload, so the wave needs no default soak here.'),
    isOwnFault: field.flag('The last good revision fails here in the same way, so the rollout skips this cluster.'),
  })
  .describe("The rollout's latest assignment of a revision to this cluster.");

export const rolloutPosition = z
  .object({
    observed: revisionId.describe("The set's latest revision."),
    target: revisionId.describe('The revision that was being rolled out.'),
    lastGood: revisionId.optional().describe('The last revision to pass every wave.'),
    attempt: z.int().meta({ format: 'int64', description: 'Counts up with each change of target.' }),
    promotion: z
      .int()
      .meta({ format: 'int64', description: 'Counts up with each change of lastGood. Absent for a first revision.' })
      .optional(),
    sources: z.array(sourceMark).optional().describe('The copies of repositories that the latest revision has.'),
  })
  .describe('Where the rollout stood when the cluster was last synced. A lost or old rollout is rebuilt from these.');

export type RolloutPosition = z.infer<typeof rolloutPosition>;
export type RolloutSpec = z.infer<typeof rolloutSpec>;
export type WaveSpec = z.infer<typeof wave>;
export type MaintenanceWindow = z.infer<typeof window>;
export type RolloutStatus = z.infer<typeof rolloutStatus>;
export type TurnStatus = z.infer<typeof turnStatus>;

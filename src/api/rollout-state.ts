import * as z from 'zod';
import { revisionId } from './rollout.js';

export const ROLLOUT_FORMAT = 1;

const historyEntry = z.object({
  revision: revisionId,
  /** It counts up, as a Deployment's revisions do. */
  number: z.int(),
  time: z.string(),
  /** What differs from the revision before, in words. */
  changes: z.array(z.string()),
  /** Absent while it is being rolled out. */
  result: z.enum(['Good', 'Failed', 'Undone', 'Superseded']).optional(),
});

/** One cluster's admission to the target. Times are in milliseconds. */
const turn = z.object({
  /** A binding's status counts only if it repeats a ticket of this attempt. */
  ticket: z.int(),
  /** When it got the ticket. */
  askedAt: z.int().optional(),
  /** Since when it has waited for another set or for an approval. */
  blockedSince: z.int().optional(),
  /** It has not answered its ticket in time, or has been blocked for too long. */
  stalled: z.enum(['silent', 'blocked']).optional(),
  /** The cluster may have been written to, so from here on losing it is a failure. */
  begun: z.literal(true).optional(),
  healthySince: z.int().optional(),
  soaked: z.literal(true).optional(),
  troubledSince: z.int().optional(),
  /** The rollout was resumed in spite of its failure. */
  excused: z.literal(true).optional(),
});

/** The position and the history of one set's rollout, as stored in a Secret that the set owns. */
export const rolloutState = z.object({
  format: z.literal(ROLLOUT_FORMAT),
  /** What the spec and the sources last came to. Only a change of this starts a rollout. */
  observed: revisionId,
  /** What the clusters are being brought to. Once it is `lastGood`, no cluster waits for it. */
  target: revisionId,
  lastGood: revisionId.optional(),
  /** Some cluster had another revision. Without `lastGood` and this, the set is new and needs no waves. */
  replaces: z.literal(true).optional(),
  paused: z.literal(true).optional(),
  /** Why it is halted, or why it went back. */
  failure: z.string().optional(),
  /** Oldest first. Each has its content stored. */
  history: z.array(historyEntry),
  /** The last ticket given out, and the first of this attempt. */
  tickets: z.object({ last: z.int(), first: z.int() }),
  /** The names of the waves that are done. */
  passed: z.array(z.string()),
  /** The controller process that has asked the current wave for a last report. */
  askedBy: z.string().optional(),
  /** By the Cluster's `namespace/name`. */
  turns: z.record(z.string(), turn),
  /** The revisions of the clusters that have neither the target nor the last good one. Status can be lost. */
  laggards: z.record(z.string(), z.string()),
});

export type RolloutState = z.infer<typeof rolloutState>;
export type HistoryEntry = z.infer<typeof historyEntry>;
export type Turn = z.infer<typeof turn>;

/** Whether clusters get the target without waiting for a turn. */
export function isSettled({ target, lastGood }: RolloutState): boolean {
  return target === lastGood;
}

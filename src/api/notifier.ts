// The schema of an AddonNotifier: where messages about sets go, and which have been sent.
import * as z from 'zod';
import * as field from './fields.js';
import type { KubeObject } from './object.js';

export const NOTIFIER_EVENTS = [
  'ApprovalNeeded',
  'RolloutHalted',
  'RolledBack',
  'RolloutComplete',
  'Failed',
  'Recovered',
] as const;

export const notifierSpec = z
  .object({
    format: z.enum(['Slack', 'Teams', 'JSON']).describe('What the receiver takes.'),
    secretRef: field.secretRef.describe(
      "The key url is the receiver's address. With JSON, the key token signs each message. ca.crt adds a CA to trust.",
    ),
    setSelector: field.labelSelector
      .optional()
      .describe('Selects sets in this namespace by their labels. Default: all.'),
    events: z
      .array(z.enum(NOTIFIER_EVENTS))
      .max(10)
      .optional()
      .describe('What to tell of. Default: all but RolloutComplete.'),
  })
  .describe('Where the messages go, and what they are about.');

const notice = z.object({
  id: z.string().describe('Stays the same each time that this message is tried.'),
  time: field.time('When it was noticed.'),
  event: z.enum([...NOTIFIER_EVENTS, 'Test']).describe('What has happened.'),
  namespace: z.string().describe("The set's namespace."),
  set: z.string().describe("The set's name. Empty in a test."),
  message: z.string().describe('The cause.'),
  clusters: z.array(z.string()).describe('The clusters that it concerns.'),
  commands: z
    .array(z.object({ purpose: z.string().describe('What it is for.'), command: z.string().describe('What to run.') }))
    .describe('What a person can do about it.'),
});

const toldOfSet = z.object({
  name: z.string().describe("The set's name."),
  waits: z
    .array(z.string())
    .optional()
    .describe('The approvals, the stopped rollout and the faults of the set that last.'),
  causes: z
    .array(
      z.object({
        id: z.string().describe('Identifies the cause.'),
        text: z.string().describe('A digest of its latest text.'),
        clusters: z.array(z.string()).describe('Some of the clusters that have it.'),
      }),
    )
    .optional()
    .describe('The failures of clusters that last.'),
  isTroubled: field.flag('A failure has been told, and no recovery yet.'),
  rolledOut: z.string().optional().describe('The last revision that was seen to be rolled out.'),
});

export const notifierStatus = z
  .object({
    observedGeneration: field.observedGeneration,
    pending: z.array(notice).optional().describe('The messages that the receiver has yet to take, oldest first.'),
    lastSentTime: field.time('When the receiver last took a message.').optional(),
    lastTest: z.string().optional().describe('The id of the last test that was asked for.'),
    told: z.array(toldOfSet).optional().describe('What has been told of each set, so that it is not told again.'),
    conditions: field.conditions('Ready: the Secret is sound, and the receiver took the last message that was tried.'),
  })
  .describe('What has been sent, and what has yet to be.');

export type NotifierEvent = (typeof NOTIFIER_EVENTS)[number];
export type Notice = z.infer<typeof notice>;
export type ToldOfSet = z.infer<typeof toldOfSet>;
export type NotifierStatus = z.infer<typeof notifierStatus>;

export interface Notifier extends KubeObject {
  spec: z.infer<typeof notifierSpec>;
  status?: NotifierStatus;
}

export function wantsEvent({ spec }: Notifier, event: NotifierEvent): boolean {
  return spec.events?.includes(event) ?? event !== 'RolloutComplete';
}

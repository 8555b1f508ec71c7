import { z } from 'zod';

export const RECORD_FORMAT = 1;

const entryId = { kind: z.string(), name: z.string() };

const entry = z.object({
  ...entryId,
  applied: z.boolean(),
  version: z.string().optional(),
  lastAppliedTime: z.string().optional(),
});

const object = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
  /** The first entry that renders it. */
  entry: z.object(entryId),
  /** Absent until the object is known to exist. */
  uid: z.string().optional(),
  /** Of the content last written. Absent while a write is under way or has failed, so the object is sent again. */
  hash: z.string().optional(),
  /** ApplyOnce found it there already. Never to be deleted. */
  foreign: z.literal(true).optional(),
});

/** What one set has installed on one cluster, as stored in that cluster. */
export const installRecord = z.object({
  format: z.literal(RECORD_FORMAT),
  set: z.object({ namespace: z.string(), name: z.string() }),
  strategy: z.enum(['ApplyOnce', 'Reconcile']),
  /** The last revision applied in full. */
  revision: z.string().optional(),
  /** The set let go of the cluster: the applied flags still count, but the objects are no longer the set's. */
  released: z.literal(true).optional(),
  entries: z.array(entry),
  objects: z.array(object),
});

export type InstallRecord = z.infer<typeof installRecord>;
export type RecordedEntry = z.infer<typeof entry>;
export type RecordedObject = z.infer<typeof object>;

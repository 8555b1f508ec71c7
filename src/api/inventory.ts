// The stored format of an inventory. Its keys are published, so their spelling must not change.
import * as z from 'zod';
import { customCheck } from './health-checks.js';
import { layerSelection } from './layers.js';
import { rolloutPosition } from './rollout.js';
import { ignoreRule } from './set.js';
import { sourceMark, type SourceMark } from './source-marks.js';

export const INVENTORY_FORMAT = 2;

const entryId = { kind: z.string(), name: z.string() };

const entry = z.object({
  ...entryId,
  applied: z.boolean(),
  version: z.string().optional(),
  lastAppliedTime: z.string().optional(),
  /** Cluster API's own controller applied the entry, before its set was adopted. */
  fromCore: z.literal(true).optional(),
  /** The health checks of the entry's add-on. */
  healthChecks: z.array(customCheck).optional(),
});

const jobOutcome = z.discriminatedUnion('state', [
  z.object({ state: z.literal('complete') }),
  z.object({ state: z.literal('failed'), why: z.string() }),
]);

const object = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
  /** The first entry that renders the object. */
  entry: z.object(entryId),
  /** Absent until the object is known to exist, and while it is being made anew. */
  uid: z.string().optional(),
  /** The hash of the content last written. */
  hash: z.string().optional(),
  /** The hash of content whose write is under way, has failed or is blocked by a conflict. The object is sent again. */
  pending: z.string().optional(),
  /** A digest of the set's `managedFields` entry after the last write. It changes when someone else edits one of the set's fields. */
  fields: z.string().optional(),
  /**
   * The time in that `managedFields` entry. A later time on the live object shows that this inventory is an old copy.
   */
  writtenAt: z.string().optional(),
  /** The set's place among those that want the object. The lowest live claim owns it. */
  claim: z.int().optional(),
  /** The object has left the set, and is yet to be pruned or orphaned. */
  dropped: z.literal(true).optional(),
  /** Someone has approved the object's deletion. */
  approved: z.literal(true).optional(),
  /** The object's prune has passed the guards, and waits only for a workload that uses it or for the cluster's wave. */
  awaitsWorkload: z.literal(true).optional(),
  /** The object was there before the set, and was not taken over. */
  foreign: z.literal(true).optional(),
  /** The set made the object or took it over. An object from an early inventory may have neither this nor `foreign`. */
  owned: z.literal(true).optional(),
  /** The object is a Job that Kubernetes removes once it has finished. */
  expires: z.literal(true).optional(),
  /** How a Job has ended. */
  outcome: jobOutcome.optional(),
  /** The `ttlSecondsAfterFinished` that a Job is yet to get, once it has an outcome. */
  ttl: z.number().optional(),
  /** The object could not go back to the content with the hash `wanted`, and is left as it is. */
  left: z.object({ wanted: z.string(), why: z.string() }).optional(),
  /** The object may contain secret values, which its status could repeat. */
  sensitive: z.literal(true).optional(),
  /** The object's chart made its name from what it looked up, so no message shows the name. */
  anonymous: z.literal(true).optional(),
  /** The object's chart is being changed, and the object may already have the new render's generated values. */
  renewed: z.literal(true).optional(),
  /** Only in format 1: the generated values that `ignoreFields` preserved, by JSON pointer. */
  keptValues: z.record(z.string(), z.string()).optional(),
});

const identity = object.pick({ apiVersion: true, kind: true, namespace: true, name: true, anonymous: true });

const hook = identity.extend({
  expires: object.shape.expires,
  body: z.string(),
  place: z.string(),
  sensitive: z.boolean(),
  lookedUp: z.literal(true).optional(),
  /** The hook has values that its chart generates anew in each run. */
  isGenerated: z.literal(true).optional(),
  /** The events on which the hook runs, by Helm's names, such as `pre-install`. */
  events: z.array(z.string()),
  deleteOnSuccess: z.boolean(),
  deleteOnFailure: z.literal(true).optional(),
  /** The hook's delete policy lacks `before-hook-creation`. */
  keepsEarlier: z.literal(true).optional(),
});

/** The progress of a chart's hooks during an install, an upgrade, a rollback or a deletion. */
const run = z.object({
  /** The run's id. The hook objects carry it, which distinguishes them from those of an earlier run. */
  id: z.string(),
  event: z.enum(['install', 'upgrade', 'rollback', 'delete']),
  /** The digest of the release that the run leads to. */
  digest: z.string().optional(),
  phase: z.enum(['pre', 'post']),
  /** How many of the phase's hooks have succeeded. */
  done: z.int(),
  /** The Job or Pod that may be running. It is noted before it is created. */
  current: identity.optional(),
  /** The chart's workloads have been ready, which a hook that turns their webhook on waits for. */
  hasReadyWorkloads: z.literal(true).optional(),
  /** Since when the next hook has been unable to start. */
  waitingSince: z.string().optional(),
  /** How often the phase has been started again after a failure. */
  retries: z.int().optional(),
  /** Why the next hook has failed. A hook that does not stay in the cluster is run again at `retryAt`. */
  failure: z.object({ why: z.string(), retryAt: z.string().optional() }).optional(),
  /** The hooks to delete when the phase ends, or if the chart is removed before that. */
  temporary: z.array(identity).optional(),
});

/** The arguments of a `lookup`, and a digest of its answer if it found something. */
const lookup = z.object({ args: z.array(z.string()), found: z.string().optional() });

/** What decides whether a render that is not applied in full is made again. */
const attempt = z.object({
  lookups: z.array(lookup),
  /** The cluster has failed the render, so it is made again once a lookup has another answer. */
  hasFailed: z.literal(true).optional(),
  /** The render was made again in that way, and has the generated values of the one that failed. */
  isRetry: z.literal(true).optional(),
});

/** One run of Helm: what it was given, and where its output is stored. */
const render = z.object({
  /** A digest of the output, which ends the name of its Secret. */
  id: z.string().regex(/^[0-9a-f]{16}$/),
  /** `.Release.Name`, `.Release.Namespace` and `.Release.Revision`. */
  name: z.string(),
  namespace: z.string(),
  revision: z.int(),
  /** The chart's `chartKey`, and the digest of its archive. */
  source: z.string(),
  chart: z.string(),
  /** A digest of the archive, the name, the namespace and the values. */
  input: z.string(),
  /** The Kubernetes version that Helm was given. Present only if the chart reads it. */
  kubeVersion: z.string().optional(),
  /** The APIs that the chart asks about, and whether each was served. */
  apis: z.record(z.string(), z.boolean()).optional(),
  /**
   * The output is from before `kubeVersion` or `apis` changed, since a new run could not preserve the generated values.
   */
  deferred: z.literal(true).optional(),
  /** Present if the chart has looked something up, and only until the render is applied in full. */
  attempt: attempt.optional(),
});

const release = z.object({
  entry: z.object(entryId),
  /** The digest of the inputs and objects whose hooks last ran to the end. */
  digest: z.string().optional(),
  /**
   * The keys of the release's objects, except Namespaces and CRDs. While any is wanted, the delete hooks must not run.
   */
  objects: z.array(z.string()),
  /** The delete hooks are stored whole, since the chart and its values may be gone when they are needed. */
  deleteHooks: z.array(hook),
  run: run.optional(),
  /** Absent in an inventory from before renders were stored. */
  render: render.optional(),
  /** The last render that was applied in full. Present only until `render` has been applied in full too. */
  previous: render.optional(),
  /**
   * Counts the release's renders, so that an old copy of the inventory can be distinguished from a newer render. The
   * next `.Release.Revision` is above it, so an upgrade after a rollback reuses none.
   */
  serial: z.int().optional(),
  /** The release has hooks or generated values, so installing it a second time would do harm. */
  stateful: z.literal(true).optional(),
  /** Only in format 1: the `ignoreFields` of the release's add-on. */
  ignoreFields: z.array(ignoreRule).optional(),
});

/** What a render's Secret says of its release, once that render has been applied in full. */
export const appliedRelease = release.pick({ entry: true, digest: true, serial: true }).extend({ render });

/** Where the content of the objects is stored. */
const contents = z.object({
  /** A digest of the document. It ends the name of its Secret, unless the inventory's own Secret contains it. */
  id: z.string().regex(/^[0-9a-f]{16}$/),
  /** The keys of the objects that have generated or looked-up values. */
  withValues: z.array(z.string()).optional(),
  /** How many objects the document lacks. They are added when the set next renders them. */
  lacks: z.int().optional(),
});

/** The part of the last good revision that cannot be rendered again: its charts' output, and the values in use. */
const good = z.object({
  revision: z.string(),
  releases: z.array(z.object({ entry: z.object(entryId), render })),
  /** By `objectKey`: the hash under which its content is stored. */
  objects: z.record(z.string(), z.string()),
});

/** What must not be deleted, because of the states of the set that this cluster has missed. */
const keep = z.object({
  /** The last of those states that was looked at. */
  revision: z.string().optional(),
  /** The set had prune off. */
  dropped: z.literal(true).optional(),
  /** The keys of the objects that were annotated `prune: disabled`. */
  objects: z.array(z.string()).optional(),
  /** Some of those states may be unknown, so a prune needs an approval. */
  unsure: z.literal(true).optional(),
});

const name = z.object({ namespace: z.string(), name: z.string() });

/** What one set has installed on one cluster, as stored in that cluster. */
export const inventorySchema = z.object({
  /** Format 2 only adds fields. An inventory in format 1 gets them at its next sync. */
  format: z.literal([1, INVENTORY_FORMAT]),
  set: name,
  /** The Cluster that the inventory belongs to. */
  cluster: name.optional(),
  /** The binding's `installation` annotation. If that differs, the set was unbound from the cluster in between. */
  installation: z.string().optional(),
  strategy: z.enum(['ApplyOnce', 'Reconcile']),
  /** The last revision applied in full. */
  revision: z.string().optional(),
  /** The objects of another revision have begun to be written since then. */
  isBetweenRevisions: z.literal(true).optional(),
  /** The set orphaned its objects. The applied flags still count, but it may not delete anything. */
  released: z.literal(true).optional(),
  /** `spec.takeOverFrom` when the objects were last applied. */
  takeOverFrom: z.array(z.string()).optional(),
  /** The set's `spec.provides`, so that its roles are known once the set is gone. */
  provides: z.array(z.string()).optional(),
  /** The inputs that were empty when nothing was left to prune. */
  emptyInputs: z.array(z.string()).optional(),
  /** How many objects the set had before it dropped some. Present while any object is `dropped`. */
  sizeBeforeDrop: z.int().optional(),
  entries: z.array(entry),
  objects: z.array(object),
  /** One release for each entry that is a chart. */
  releases: z.array(release).optional(),
  contents: contents.optional(),
  good: good.optional(),
  keep: keep.optional(),
  /** The layers and value files that the cluster was last given. */
  selection: layerSelection.optional(),
  /** For a set with no rollout: the marks of the copies of repositories that the cluster was last given. */
  sources: z.array(sourceMark).optional(),
  /** For a set with a rollout: where the rollout stood when the cluster was last synced. */
  position: rolloutPosition.optional(),
});

/** The marks that a cluster has, with a rollout or without. An orphaned inventory has none. */
export function marksInUse(inventory: Inventory | undefined): SourceMark[] {
  if (!inventory || inventory.released) return [];
  return inventory.sources ?? inventory.position?.sources ?? [];
}

export type Inventory = z.infer<typeof inventorySchema>;
export type InventoryEntry = z.infer<typeof entry>;
export type InventoryObject = z.infer<typeof object>;
export type JobOutcome = z.infer<typeof jobOutcome>;
export type InventoryRelease = z.infer<typeof release>;
export type HookRun = z.infer<typeof run>;
export type Hook = z.infer<typeof hook>;
export type RecordedLookup = z.infer<typeof lookup>;
export type StoredRender = z.infer<typeof render>;
export type AppliedRelease = z.infer<typeof appliedRelease>;
export type ContentsRef = z.infer<typeof contents>;
export type LastGood = z.infer<typeof good>;
export type MissedProtections = z.infer<typeof keep>;

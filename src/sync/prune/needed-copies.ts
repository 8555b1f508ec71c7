// The dropped ConfigMaps and Secrets that must stay for now. A kustomize generator, for one, gives changed content a new
// name, and the Pods that are being replaced still need the old one.
import type { InventoryObject } from '../../api/inventory.js';
import { describeObject, isConfig, isWorkload, type KubeObject } from '../../api/object.js';
import type { Connection } from '../../clusters/connection.js';
import { describeUnfinishedRollout } from '../../health/checks.js';
import { objectKey, type ObjectId } from '../../inventory/objects.js';
import { ApiError } from '../../kube/errors.js';
import { pathOf } from '../../kube/paths.js';
import { stringAt, valueAt } from '../../lib/json.js';
import { inParallel, readLive } from '../../workload/context.js';
import { catchRefusal } from '../../workload/refusals.js';

/** kustomize's hash suffix is hexadecimal, with 0, 1, 3, a and e replaced so that it spells no word. */
const GENERATOR_SUFFIX = /-[2456789bcdfghkmt]{10}$/;

/** What one workload may still need. */
type WorkloadNeeds =
  /** `templates` is the JSON of the current Pod template, and of the earlier ones while `why` says that it is rolling. */
  | { state: 'Read'; templates: string; why?: string }
  /** The workload cannot be read, so it may need anything in its namespace. */
  | { state: 'Unreadable'; why: string };

/** An old copy that must stay for now. */
export interface NeededCopy {
  key: string;
  message: string;
  /** The workload that may need the copy could not be read, and no watch shows when it can. */
  isUnknown: boolean;
}

/**
 * The generated ConfigMaps and Secrets among `leaving` that a workload among `own` has not moved on from. The answer is
 * read from the cluster each time, so a restart forgets nothing.
 */
export async function neededCopies(
  connection: Connection,
  leaving: readonly ObjectId[],
  own: readonly InventoryObject[],
): Promise<NeededCopy[]> {
  const copies = leaving.filter((object) => isConfig(object) && GENERATOR_SUFFIX.test(object.name));
  const workloads = own.filter(
    (object) => isWorkload(object) && copies.some(({ namespace }) => namespace === object.namespace),
  );
  const allNeeds = await inParallel(workloads, async (workload): Promise<WorkloadNeeds> => {
    const needs = await readNeeds(connection, workload).catch(catchRefusal);
    return needs instanceof ApiError ? { state: 'Unreadable', why: `it cannot be read: ${needs.message}` } : needs;
  });

  const needed: NeededCopy[] = [];
  for (const copy of copies) {
    const user = allNeeds.find(([workload, needs]) => workload.namespace === copy.namespace && mayNeed(needs, copy));
    if (!user) continue;
    const [workload, { state, why }] = user;
    const detail = why ? ` (${why})` : '';
    const message = `${describeObject(copy)} stays until ${describeObject(workload)} has moved on${detail}`;
    needed.push({ key: objectKey(copy), message, isUnknown: state === 'Unreadable' });
  }
  return needed;
}

/** Any mention of the name counts: kustomize rewrites it in many fields, and with its hash it means nothing else. */
function mayNeed(needs: WorkloadNeeds, copy: ObjectId): boolean {
  return needs.state === 'Unreadable' || needs.templates.includes(`"${copy.name}"`);
}

/** Until the cluster's wave has passed, a rollback may need any dropped ConfigMap or Secret as it is. */
export function neededForRollback(leaving: readonly ObjectId[], wave: string): NeededCopy[] {
  return leaving.filter(isConfig).map((object) => ({
    key: objectKey(object),
    message: `${describeObject(object)} stays until the wave ${wave} has passed`,
    isUnknown: false,
  }));
}

async function readNeeds(connection: Connection, workload: ObjectId): Promise<WorkloadNeeds> {
  const live = await readLive(connection, workload);
  const why = live && describeUnfinishedRollout(live);
  const earlier = live && why ? await readHistory(connection, live) : [];
  const templates = [live, ...earlier].map((revision) => valueAt(revision, 'spec', 'template', 'spec'));
  return { state: 'Read', templates: JSON.stringify(templates), why };
}

/** The revisions that the workload's controller has stored, each with a `spec.template`. */
async function readHistory({ client }: Connection, workload: KubeObject): Promise<unknown[]> {
  const { namespace, uid } = workload.metadata;
  const plural = workload.kind === 'Deployment' ? 'replicasets' : 'controllerrevisions';
  const labels = valueAt(workload, 'spec', 'selector', 'matchLabels') ?? {};
  const labelSelector = Object.keys(labels)
    .map((key) => `${key}=${stringAt(labels, key) ?? ''}`)
    .join(',');
  const path = pathOf({ apiVersion: 'apps/v1', plural }, { namespace });
  const { items } = await client.list<KubeObject>(path, { query: { labelSelector } });
  const own = items.filter(({ metadata }) => metadata.ownerReferences?.some((owner) => owner.uid === uid));
  return own.map((revision) => valueAt(revision, 'data') ?? revision);
}

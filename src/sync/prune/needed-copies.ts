// The dropped ConfigMaps and Secrets that must stay for now. A kustomize generator, for one, gives changed content a new
// name, and the Pods that are being replaced still need the old one.
import type { InventoryObject } from '../../api/inventory.js';
import { describeObject, isConfig, isWorkload, type KubeObject } from '../../api/object.js';
import type { Connection } from '../../clusters/connection.js';
import { unfinishedRollout } from '../../health/checks.js';
import { objectKey, type ObjectId } from '../../inventory/objects.js';
import { ApiError } from '../../kube/errors.js';
import { pathOf } from '../../kube/paths.js';
import { stringAt, valueAt } from '../../lib/json.js';
import { inParallel, readLive } from '../../workload/context.js';
import { catchRefusal } from '../../workload/refusals.js';

/** Hexadecimal, with 0, 1, 3, a and e replaced so that it spells no word. */
const GENERATOR_SUFFIX = /-[2456789bcdfghkmt]{10}$/;

/** What one workload may still need. */
interface Needs {
  /** Its Pod templates as JSON: the current one, and while it rolls the earlier ones. Absent: they cannot be read. */
  templates?: string;
  why?: string;
}

/** An old copy that must stay for now. */
export interface NeededCopy {
  key: string;
  message: string;
  /** Its workload could not be read, and no watch shows when it can. */
  isUnknown: boolean;
}

/**
 * The generated ConfigMaps and Secrets among `leaving` that a workload among `own` has not moved on from. It is all read
 * from the cluster, so a restart forgets nothing.
 */
export async function neededCopies(
  connection: Connection,
  leaving: readonly ObjectId[],
  own: readonly InventoryObject[],
): Promise<NeededCopy[]> {
  const copies = leaving.filter((one) => isConfig(one) && GENERATOR_SUFFIX.test(one.name));
  const workloads = own.filter((one) => isWorkload(one) && copies.some(({ namespace }) => namespace === one.namespace));
  const all = await inParallel(workloads, async (workload): Promise<Needs> => {
    const needs = await needsOf(connection, workload).catch(catchRefusal);
    return needs instanceof ApiError ? { why: `it cannot be read: ${needs.message}` } : needs;
  });
  return copies.flatMap((copy) => {
    // kustomize rewrites the name in many fields, and with its hash it means nothing else.
    const user = all.find(
      ([{ namespace }, { templates }]) =>
        namespace === copy.namespace && (templates?.includes(`"${copy.name}"`) ?? true),
    );
    if (!user) return [];
    const [workload, { templates, why }] = user;
    const message = `${describeObject(copy)} stays until ${describeObject(workload)} has moved on${why ? ` (${why})` : ''}`;
    return { key: objectKey(copy), message, isUnknown: templates === undefined };
  });
}

/** Until the cluster's wave has passed, a rollback may need any of them as it is. */
export function neededForRollback(leaving: readonly ObjectId[], wave: string): NeededCopy[] {
  return leaving.filter(isConfig).map((object) => ({
    key: objectKey(object),
    message: `${describeObject(object)} stays until the wave ${wave} has passed`,
    isUnknown: false,
  }));
}

async function needsOf(connection: Connection, workload: ObjectId): Promise<Needs> {
  const live = await readLive(connection, workload);
  const why = live && unfinishedRollout(live);
  const earlier = live && why ? await historyOf(connection, live) : [];
  const templates = [live, ...earlier].map((one) => valueAt(one, 'spec', 'template', 'spec'));
  return { templates: JSON.stringify(templates), why };
}

/** The revisions that the workload's controller keeps, each with a `spec.template`. */
async function historyOf({ client }: Connection, workload: KubeObject): Promise<unknown[]> {
  const { namespace, uid } = workload.metadata;
  const plural = workload.kind === 'Deployment' ? 'replicasets' : 'controllerrevisions';
  const labels = valueAt(workload, 'spec', 'selector', 'matchLabels') ?? {};
  const labelSelector = Object.keys(labels)
    .map((key) => `${key}=${stringAt(labels, key) ?? ''}`)
    .join(',');
  const path = pathOf({ apiVersion: 'apps/v1', plural }, { namespace });
  const { items } = await client.list<KubeObject>(path, { query: { labelSelector } });
  const own = items.filter(({ metadata }) => metadata.ownerReferences?.some((owner) => owner.uid === uid));
  return own.map((one) => valueAt(one, 'data') ?? one);
}

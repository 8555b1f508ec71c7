import type { Problem } from '../api/reasons.js';
import type { Connection } from '../clusters/connection.js';
import { ignoring } from '../kube/errors.js';
import { kindKey, placeObjects, type KindScope, type PlacedObject } from '../inventory/objects.js';
import type { RenderedObject } from '../render/job.js';

/** Asks the cluster which kinds are namespaced, and resolves each object's namespace. */
export async function resolveScope(
  { discovery }: Connection,
  objects: readonly RenderedObject[],
  targetNamespace: string,
): Promise<PlacedObject[] | Problem> {
  const served = new Map<string, KindScope>();
  const samples = new Map(objects.map((object) => [kindKey(object), object]));
  await Promise.all(
    [...samples].map(async ([key, { apiVersion, kind }]) => {
      // An APIService whose backend is down answers 503. Its kinds wait, and the rest go ahead.
      const scope = await discovery.find(apiVersion, kind).catch(ignoring(503));
      if (scope) served.set(key, scope);
    }),
  );
  return placeObjects(objects, served, targetNamespace);
}

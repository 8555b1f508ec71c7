// Where Outfitter leaves other objects than Helm on purpose. docs/reference/helm-differences.md gives users the same
// list. The oracle does not look away from these: it works out what Outfitter must have instead, and compares that.
import { ignoring } from '../../../src/kube/errors.js';
import { parseDocuments, splitBySource } from './chart-facts.js';
import type { Objects } from './side.js';

const OWNERS_MARK = /^(meta\.helm\.sh|outfitter\.cluster\.x-k8s\.io)\/|^app\.kubernetes\.io\/managed-by$/;
const NEVER_DELETED = /\/(customresourcedefinitions|persistentvolumeclaims)\//;
const FROM_CRDS_FOLDER = /^---\n# Source: ([^/\n]+(\/charts\/[^/\n]+)*\/)?crds\//;
const CRDS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';

/** 1. Each tool marks what it owns with labels and annotations of its own. */
export const isOwnersMark = (key: string) => OWNERS_MARK.test(key);

/** 2. Outfitter deletes no CRD and no claim, since they take data with them. */
export const isNeverDeleted = (path: string) => NEVER_DELETED.test(path);

/** What Helm has now, and each CRD and claim that it has deleted as it was before. */
export function withNeverDeleted(now: Objects, before: Objects = new Map()): Objects {
  return new Map([...[...before].filter(([path]) => isNeverDeleted(path)), ...now]);
}

/**
 * 3. Outfitter updates the CRDs of the `crds` folder, since a version of an operator needs its own. Helm leaves that to
 * its user, whose part this plays. `output` is that of `helm template --include-crds`.
 */
export async function replaceFolderCrds(client, output: string) {
  const texts = splitBySource(output).filter((text) => FROM_CRDS_FOLDER.test(text));
  // Of two copies of a CRD, the first counts.
  const crds = new Map(
    texts
      .flatMap(parseDocuments)
      .toReversed()
      .map((crd) => [crd.metadata.name, crd]),
  );
  for (const [name, crd] of crds) {
    const live = await client.get(`${CRDS}/${name}`, { metadata: 'object' });
    if (!live) {
      await client.request('POST', CRDS, { body: crd });
      continue;
    }
    const body = { ...crd, metadata: { ...crd.metadata, resourceVersion: live.metadata.resourceVersion } };
    // A CRD cannot go back to before a version that it has stored, and then stays as it is.
    await client.request('PUT', `${CRDS}/${name}`, { body }).catch(ignoring(422));
  }
}

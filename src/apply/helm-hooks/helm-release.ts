import { gunzipSync } from 'node:zlib';
import { parseJson, stringAt } from '../../api/json.js';
import type { DataObject, KubeObject, NamespacedName } from '../../api/object.js';
import type { KubeClient } from '../../kube/client.js';
import { pathOf, SECRETS } from '../../kube/paths.js';

const MAX_BYTES = 64 * 1024 * 1024;

/** Helm itself and Flux. The Helm add-on provider is `manager`, a name that counts only beside Helm's annotation. */
const HELM_MANAGERS = new Set<string | undefined>(['helm', 'helm-controller']);

/** The revision and the chart version of a release that Helm has deployed under this name, if there is one. */
export async function deployedByHelm(
  client: KubeClient,
  { namespace, name }: NamespacedName,
): Promise<{ revision: number; version?: string } | undefined> {
  const query = { labelSelector: `owner=helm,name=${name},status=deployed` };
  const [secret] = (await client.list<DataObject>(pathOf(SECRETS, { namespace }), { query })).items;
  if (!secret) return undefined;
  const revision = Number(/^[1-9]\d{0,8}$/.exec(secret.metadata.labels?.version ?? '')?.[0] ?? 1);
  try {
    // Helm encodes it once, and the Secret again.
    const packed = Buffer.from(Buffer.from(secret.data?.release ?? '', 'base64').toString(), 'base64');
    const release = parseJson(gunzipSync(packed, { maxOutputLength: MAX_BYTES }).toString());
    return { revision, version: stringAt(release, 'chart', 'metadata', 'version') };
  } catch {
    return { revision };
  }
}

/** A test for the field managers through which Helm wrote this object as part of the release. */
export function helmManagersOf(
  { metadata }: KubeObject,
  release: string | undefined,
): (manager: string | undefined) => boolean {
  const owner = metadata.annotations?.['meta.helm.sh/release-name'];
  if (release === undefined || (owner ?? release) !== release) return () => false;
  // Helm annotates all but the CRDs of a chart's crds folder. Whoever owns that annotation wrote the object.
  const annotators = (metadata.managedFields ?? []).filter(({ fieldsV1 }) =>
    JSON.stringify(fieldsV1).includes('"f:meta.helm.sh/release-name"'),
  );
  return (manager) =>
    HELM_MANAGERS.has(manager) || (manager === 'manager' && annotators.some((entry) => entry.manager === manager));
}

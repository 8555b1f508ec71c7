// Reads the Secrets in which Helm itself stores its releases, so that a set can take one over.
import { gunzipSync } from 'node:zlib';
import { parseDocument } from 'yaml';
import type { DataObject, KubeObject, NamespacedName } from '../../api/object.js';
import type { EntryId } from '../../api/set.js';
import type { ObjectId } from '../../inventory/objects.js';
import type { KubeClient } from '../../kube/client.js';
import { pathOf, SECRETS } from '../../kube/paths.js';
import { parseJson, stringAt, valueAt, type Json } from '../../lib/json.js';

const MAX_BYTES = 64 * 1024 * 1024;

/** Helm itself and Flux. The Helm add-on provider is `manager`, a name that counts only beside Helm's annotation. */
const HELM_MANAGERS = new Set<string | undefined>(['helm', 'helm-controller']);

/** A release that Helm has installed. */
export interface DeployedRelease {
  revision: number;
  /** The chart's version. Undefined if the revision has failed or cannot be read. */
  version?: string;
  objects: Pick<ObjectId, 'kind' | 'name'>[];
  /** The values that the release was given, without the chart's own. */
  values?: Json;
}

/** The last revision of the release that Helm has under this name, if it has one. */
export async function readHelmRelease(
  client: KubeClient,
  { namespace, name }: NamespacedName,
): Promise<DeployedRelease | undefined> {
  const query = { labelSelector: `owner=helm,name=${name},status in (deployed,failed)` };
  const { items } = await client.list<KubeObject>(pathOf(SECRETS, { namespace }), { query, metadata: 'list' });
  const [last] = items.sort((a, b) => revisionOf(b) - revisionOf(a));
  if (!last) return undefined;
  const secret = await client.get<DataObject>(pathOf(SECRETS, { namespace, name: last.metadata.name }));
  const release = decodeRelease(secret?.data?.release ?? '');
  const isDeployed = last.metadata.labels?.status === 'deployed';
  const documents = (stringAt(release, 'manifest') ?? '').split(/^---/m);
  return {
    revision: revisionOf(last),
    version: isDeployed ? stringAt(release, 'chart', 'metadata', 'version') : undefined,
    objects: documents.map(readIdentity).filter((identity) => identity !== undefined),
    values: valueAt(release, 'config'),
  };
}

function revisionOf({ metadata }: KubeObject): number {
  const label = metadata.labels?.version ?? '';
  return /^[1-9]\d{0,8}$/.test(label) ? Number(label) : 1;
}

/** Helm encodes a release in base64, and the Secret does so again. */
function decodeRelease(data: string): unknown {
  try {
    const packed = Buffer.from(Buffer.from(data, 'base64').toString(), 'base64');
    return parseJson(gunzipSync(packed, { maxOutputLength: MAX_BYTES }).toString());
  } catch {
    return undefined;
  }
}

/** Only the lines that name the object are parsed, since a manifest may have megabytes and this is the main thread. */
function readIdentity(document: string): Pick<ObjectId, 'kind' | 'name'> | undefined {
  const head =
    document
      .match(/^(kind|metadata):.*(\n([ \t#].*)?$)*/gm)
      ?.join('\n')
      .slice(0, 16_384) ?? '';
  const parsed = parseDocument(head, { schema: 'failsafe', uniqueKeys: false });
  const kind = parsed.get('kind');
  const name = parsed.getIn(['metadata', 'name']);
  return typeof kind === 'string' && typeof name === 'string' ? { kind, name } : undefined;
}

/** A test for the field managers through which Helm wrote this object as part of the release. */
export function helmManagerTest(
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

/** A release that Helm has installed. `lost` has the keys of its values that the set does not give. */
export interface LossyTakeover extends NamespacedName {
  entry: EntryId;
  lost: string[];
}

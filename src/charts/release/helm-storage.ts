// Reads the Secrets or ConfigMaps in which Helm itself stores its releases, so that a set can take one over.
import { gunzipSync } from 'node:zlib';
import { parseDocument } from 'yaml';
import { isOutfitterManager } from '../../api/names.js';
import type { DataObject, KubeObject, NamespacedName } from '../../api/object.js';
import type { EntryId } from '../../api/set.js';
import type { ObjectId } from '../../inventory/objects.js';
import type { KubeClient } from '../../kube/client.js';
import { CONFIG_MAPS, pathOf, SECRETS } from '../../kube/paths.js';
import { parseJson, stringAt, valueAt, type Json } from '../../lib/json.js';

const MAX_BYTES = 64 * 1024 * 1024;

/** Helm stores a release in Secrets, unless its driver is `configmap`. */
const STORAGE_KINDS = [SECRETS, CONFIG_MAPS];

/** Helm itself and Flux. Any other program that embeds Helm writes under its own name. */
const HELM_MANAGERS = new Set<string | undefined>(['helm', 'helm-controller']);

/** The name of the Helm add-on provider, and of most operators too. */
const COMMON_MANAGER = 'manager';

const RELEASE_NAME = 'meta.helm.sh/release-name';

/** An object of a release. `text` is its manifest. */
export type DeployedObject = Pick<ObjectId, 'kind' | 'name'> & { text: string };

/** A release that Helm has installed. */
export interface DeployedRelease {
  revision: number;
  /** The chart's version. Undefined if the revision has failed or cannot be read. */
  version?: string;
  objects: DeployedObject[];
  /** The values that the release was given, without the chart's own. */
  values?: Json;
}

/** The last revision of the release that Helm has under this name, if it has one. */
export async function readHelmRelease(client: KubeClient, name: NamespacedName): Promise<DeployedRelease | undefined> {
  const { storage, revisions } = await listRevisions(client, name, 'status in (deployed,failed)');
  const [last] = revisions.sort((a, b) => revisionOf(b) - revisionOf(a));
  if (!last) return undefined;
  const stored = await client.get<DataObject>(pathOf(storage, { namespace: name.namespace, name: last.metadata.name }));
  const data = stored?.data?.release ?? '';
  // Helm encodes a release in base64, and a Secret does so again.
  const release = decodeRelease(storage === SECRETS ? Buffer.from(data, 'base64').toString() : data);
  const isDeployed = last.metadata.labels?.status === 'deployed';
  const documents = (stringAt(release, 'manifest') ?? '').split(/^---/m);
  return {
    revision: revisionOf(last),
    version: isDeployed ? stringAt(release, 'chart', 'metadata', 'version') : undefined,
    objects: documents.map(readIdentity).filter((identity) => identity !== undefined),
    values: valueAt(release, 'config'),
  };
}

/** Whether the release's last revision has succeeded with this version of its chart. Flux appends an OCI artifact's digest. */
export function hasVersion({ version }: DeployedRelease, wanted: string): boolean {
  const bare = (text: string): string => text.replace(/^v|\+[0-9a-f]{12}$/g, '');
  return version !== undefined && bare(version) === bare(wanted);
}

/** The field managers of the programs that have stored a revision of the release. They write its objects under the same name. */
export async function readReleaseWriters(client: KubeClient, name: NamespacedName): Promise<string[]> {
  const { revisions } = await listRevisions(client, name, 'status');
  const creators = revisions
    .flatMap(({ metadata }) => metadata.managedFields ?? [])
    .filter(({ fieldsV1 }) => valueAt(fieldsV1, 'f:data') !== undefined);
  return creators.map(({ manager = '' }) => manager).filter((manager) => manager !== COMMON_MANAGER);
}

async function listRevisions(
  client: KubeClient,
  { namespace, name }: NamespacedName,
  statusSelector: string,
): Promise<{ storage: (typeof STORAGE_KINDS)[number]; revisions: KubeObject[] }> {
  const query = { labelSelector: `owner=helm,name=${name},${statusSelector}` };
  for (const storage of STORAGE_KINDS) {
    const { items } = await client.list<KubeObject>(pathOf(storage, { namespace }), { query, metadata: 'list' });
    if (items.length > 0) return { storage, revisions: items };
  }
  return { storage: SECRETS, revisions: [] };
}

function revisionOf({ metadata }: KubeObject): number {
  const label = metadata.labels?.version ?? '';
  return /^[1-9]\d{0,8}$/.test(label) ? Number(label) : 1;
}

function decodeRelease(data: string): unknown {
  try {
    const packed = Buffer.from(data, 'base64');
    return parseJson(gunzipSync(packed, { maxOutputLength: MAX_BYTES }).toString());
  } catch {
    return undefined;
  }
}

/** Only the lines that name the object are parsed, since a manifest may have megabytes and this is the main thread. */
export function readIdentity(document: string): DeployedObject | undefined {
  const head =
    document
      .match(/^(kind|metadata):.*(\n([ \t#].*)?$)*/gm)
      ?.join('\n')
      .slice(0, 16_384) ?? '';
  const parsed = parseDocument(head, { schema: 'failsafe', uniqueKeys: false });
  const kind = parsed.get('kind');
  const name = parsed.getIn(['metadata', 'name']);
  return typeof kind === 'string' && typeof name === 'string' ? { kind, name, text: document } : undefined;
}

/**
 * A test for the field managers through which Helm wrote this object as part of the release. `writers` are those that
 * `readReleaseWriters` gives.
 */
export function helmManagerTest(
  { metadata }: KubeObject,
  release: string | undefined,
  writers: readonly string[] = [],
): (manager: string | undefined) => boolean {
  const owner = metadata.annotations?.[RELEASE_NAME];
  if (release === undefined || (owner ?? release) !== release) return () => false;
  // Helm annotates all but the CRDs of a chart's crds folder. Whoever owns that annotation wrote the object.
  const annotators = (metadata.managedFields ?? [])
    .filter(({ fieldsV1 }) => valueAt(fieldsV1, 'f:metadata', 'f:annotations', `f:${RELEASE_NAME}`) !== undefined)
    .map(({ manager = '' }) => manager);
  const programs = new Set<string | undefined>([...annotators, ...writers].filter(mayEmbedHelm));
  return (manager) => HELM_MANAGERS.has(manager) || programs.has(manager);
}

/** People add Helm's annotation with kubectl, to have Helm adopt an object. */
export function mayEmbedHelm(manager: string): boolean {
  return !manager.startsWith('kubectl') && !isOutfitterManager(manager);
}

/** Whether the object still has the annotation by which Helm knows it as the release's. */
export function isAnnotatedByHelm({ metadata }: KubeObject, release: string | undefined): boolean {
  return release !== undefined && metadata.annotations?.[RELEASE_NAME] === release;
}

/** A release that Helm has installed. `lost` has the keys of its values that the set does not give. */
export interface LossyTakeover extends NamespacedName {
  entry: EntryId;
  lost: string[];
}

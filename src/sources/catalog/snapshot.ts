import * as z from 'zod';
import type { AddonCatalog } from '../../api/catalog.js';
import { SecretType, snapshotName } from '../../api/names.js';
import type { NamespacedName } from '../../api/object.js';
import { isProblem, newProblem } from '../../api/reasons.js';
import { UNKNOWN_TIME } from '../../api/source-marks.js';
import type { KubeClient } from '../../kube/client.js';
import {
  MAX_MULTIPART_BYTES,
  SecretStore,
  type SecretFormat,
  type UnreadableDocument,
} from '../../kube/secret-store.js';
import { parseJson } from '../../lib/json.js';
import type { CatalogFiles } from './format.js';

/** A catalog's files at one commit. */
export interface CatalogSnapshot {
  commit: string;
  /** The catalog's folder in the repository. */
  path: string;
  files: CatalogFiles;
  /** When the repository gave that commit as its newest. */
  fetchedAt: number;
}

const SNAPSHOT_FORMAT = 1;

const snapshotSchema = z.object({
  format: z.literal(SNAPSHOT_FORMAT),
  commit: z.string(),
  path: z.string(),
  fetchedAt: z.int().default(UNKNOWN_TIME),
  /** Pairs of a path and its content in base64. */
  files: z
    .array(z.tuple([z.string(), z.string()]))
    .transform((pairs) => new Map(pairs.map(([path, content]) => [path, Buffer.from(content, 'base64')]))),
});

const SNAPSHOT: SecretFormat<CatalogSnapshot> = {
  type: SecretType.catalog,
  key: 'catalog.json.gz',
  version: SNAPSHOT_FORMAT,
  maxBytes: MAX_MULTIPART_BYTES,
  multipart: true,
  decode: (text) => snapshotSchema.safeParse(parseJson(text)).data,
  unreadable: (name, cause, isNewer) => {
    const advice = isNewer
      ? 'Upgrade Outfitter, or delete that Secret: the catalog is then fetched again'
      : 'The next good commit that is fetched replaces it';
    return newProblem('SourceUnreadable', `the stored commit, in Secret ${name}, ${cause}. ${advice}`);
  },
};

export function snapshotSecretName({ metadata: { namespace, name } }: AddonCatalog): NamespacedName {
  return { namespace, name: snapshotName(name) };
}

/** A catalog's last good commit, stored so that a restart does not need the Git server. */
export class CatalogSnapshots {
  private readonly store: SecretStore<CatalogSnapshot>;

  constructor(client: KubeClient) {
    this.store = new SecretStore(client, SNAPSHOT);
  }

  /** Undefined if none is stored. */
  async read(catalog: AddonCatalog): Promise<CatalogSnapshot | UnreadableDocument | undefined> {
    const stored = await this.store.read(snapshotSecretName(catalog), catalog);
    return isProblem(stored) ? stored : stored.value;
  }

  /** Like `read`, but an unreadable snapshot is thrown as an error. */
  async load(catalog: AddonCatalog): Promise<CatalogSnapshot | undefined> {
    const snapshot = await this.read(catalog);
    if (snapshot && isProblem(snapshot)) throw new Error(`AddonCatalog ${catalog.metadata.name}: ${snapshot.message}`);
    return snapshot;
  }

  save(catalog: AddonCatalog, { commit, path, fetchedAt, files }: CatalogSnapshot): Promise<void> {
    const encoded = [...files].map(([name, bytes]) => [name, Buffer.from(bytes).toString('base64')]);
    const text = JSON.stringify({ format: SNAPSHOT_FORMAT, commit, path, fetchedAt, files: encoded });
    return this.store.writeParts(snapshotSecretName(catalog), text, { owner: catalog });
  }
}

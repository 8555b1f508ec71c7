import * as z from 'zod';
import type { AddonCatalog } from '../api/catalog.js';
import { parseJson, valueAt } from '../api/json.js';
import { SecretType, snapshotName } from '../api/names.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { opened } from '../api/stored.js';
import type { KubeClient } from '../kube/client.js';
import type { CatalogFiles } from '../render/catalog-format.js';
import { OwnedSecrets } from './owned-secrets.js';

export interface Snapshot {
  commit: string;
  /** The catalog's folder in the repository. */
  path: string;
  files: CatalogFiles;
}

/** `isNewer`: a later Outfitter wrote it, and it must not be overwritten. */
export type UnreadableSnapshot = Problem & { isNewer?: boolean };

const SNAPSHOT_FORMAT = 1;

const content = z.object({
  format: z.literal(SNAPSHOT_FORMAT),
  commit: z.string(),
  path: z.string(),
  /** Pairs of a path and its content in base64. */
  files: z.array(z.tuple([z.string(), z.string()])),
});

/** A catalog's last good commit, stored so that a restart does not need the Git server. */
export class CatalogSnapshots {
  private readonly secrets: OwnedSecrets;

  constructor(client: KubeClient) {
    this.secrets = new OwnedSecrets(client, SecretType.catalog, 'catalog.json.gz');
  }

  /** Undefined if none is stored. */
  async read(catalog: AddonCatalog): Promise<Snapshot | UnreadableSnapshot | undefined> {
    const name = snapshotName(catalog.metadata.name);
    const text = await this.secrets.load(catalog, name);
    if (text === undefined) return undefined;
    const stored = typeof text === 'string' ? parseJson(text) : undefined;
    const data = typeof text === 'string' ? opened(stored, content, SNAPSHOT_FORMAT) : text.fault;
    if (typeof data !== 'string')
      return { ...data, files: new Map(data.files.map(([path, bytes]) => [path, Buffer.from(bytes, 'base64')])) };
    const isNewer = Number(valueAt(stored, 'format')) > SNAPSHOT_FORMAT;
    const advice = isNewer ? 'Upgrade, or delete that Secret' : 'The next good commit that is fetched replaces it';
    return { reason: 'SourceUnreadable', message: `the stored commit, in Secret ${name}, ${data}. ${advice}`, isNewer };
  }

  /** As `read`, but throws if the snapshot cannot be read. */
  async load(catalog: AddonCatalog): Promise<Snapshot | undefined> {
    const snapshot = await this.read(catalog);
    if (snapshot && isProblem(snapshot)) throw new Error(`AddonCatalog ${catalog.metadata.name}: ${snapshot.message}`);
    return snapshot;
  }

  save(catalog: AddonCatalog, { commit, path, files }: Snapshot): Promise<void> {
    const encoded = [...files].map(([name, bytes]) => [name, Buffer.from(bytes).toString('base64')]);
    const text = JSON.stringify({ format: SNAPSHOT_FORMAT, commit, path, files: encoded });
    return this.secrets.save(catalog, snapshotName(catalog.metadata.name), text);
  }
}

import * as z from 'zod';
import type { AddonCatalog } from '../api/catalog.js';
import { parseJson } from '../api/json.js';
import { SecretType, snapshotName } from '../api/names.js';
import type { KubeClient } from '../kube/client.js';
import type { CatalogFiles } from '../render/catalog-format.js';
import { OwnedSecrets } from './owned-secrets.js';

export interface Snapshot {
  commit: string;
  /** The catalog's folder in the repository. */
  path: string;
  files: CatalogFiles;
}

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

  async load(catalog: AddonCatalog): Promise<Snapshot | undefined> {
    const text = await this.secrets.load(catalog, snapshotName(catalog.metadata.name));
    const { data } = content.safeParse(parseJson(text ?? ''));
    return data && { ...data, files: new Map(data.files.map(([name, bytes]) => [name, Buffer.from(bytes, 'base64')])) };
  }

  save(catalog: AddonCatalog, { commit, path, files }: Snapshot): Promise<void> {
    const encoded = [...files].map(([name, bytes]) => [name, Buffer.from(bytes).toString('base64')]);
    const text = JSON.stringify({ format: SNAPSHOT_FORMAT, commit, path, files: encoded });
    return this.secrets.save(catalog, snapshotName(catalog.metadata.name), text);
  }
}

import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { z } from 'zod';
import type { AddonCatalog } from '../api/catalog.js';
import { sha256 } from '../api/json.js';
import { SecretType, snapshotName } from '../api/names.js';
import { ownerReferenceTo, type DataObject } from '../api/object.js';
import { parseJson, type KubeClient } from '../kube/client.js';
import { ignoring } from '../kube/errors.js';
import { pathOf, SECRETS } from '../kube/paths.js';
import type { CatalogFiles } from '../render/catalog-format.js';

export interface Snapshot {
  commit: string;
  /** The catalog's folder in the repository. */
  path: string;
  files: CatalogFiles;
}

const SNAPSHOT_FORMAT = 1;
const PART_BYTES = 900 * 1024;
const MAX_BYTES = 256 * 1024 * 1024;
const KEY = 'catalog.json.gz';

const content = z.object({
  format: z.literal(SNAPSHOT_FORMAT),
  commit: z.string(),
  path: z.string(),
  /** Pairs of a path and its content in base64. */
  files: z.array(z.tuple([z.string(), z.string()])),
});

/**
 * A catalog's last good commit, in Secrets that the catalog owns, so that a restart does not need the Git server. The
 * first Secret names any further parts, and is written after them, so a crash leaves the old snapshot or the new.
 */
export class CatalogSnapshots {
  constructor(private readonly client: KubeClient) {}

  /** Undefined if there is none that is whole, or it is that of an earlier catalog of this name. */
  async load(catalog: AddonCatalog): Promise<Snapshot | undefined> {
    const first = await this.read(catalog, snapshotName(catalog.metadata.name));
    if (!first?.metadata.ownerReferences?.some(({ uid }) => uid === catalog.metadata.uid)) return undefined;
    const parts = [first, ...(await Promise.all(furtherParts(first).map((name) => this.read(catalog, name))))];
    const packed = Buffer.concat(parts.map((part) => Buffer.from(part?.data?.[KEY] ?? '', 'base64')));
    const text = await promisify(gunzip)(packed, { maxOutputLength: MAX_BYTES }).catch(() => '');
    const { data } = content.safeParse(parseJson(text.toString()));
    return data && { ...data, files: new Map(data.files.map(([name, bytes]) => [name, Buffer.from(bytes, 'base64')])) };
  }

  async save(catalog: AddonCatalog, { commit, path, files }: Snapshot): Promise<void> {
    const encoded = [...files].map(([name, bytes]) => [name, Buffer.from(bytes).toString('base64')]);
    const packed = await promisify(gzip)(JSON.stringify({ format: SNAPSHOT_FORMAT, commit, path, files: encoded }));
    const name = snapshotName(catalog.metadata.name);
    const part = (index: number): string =>
      packed.subarray(index * PART_BYTES, (index + 1) * PART_BYTES).toString('base64');
    const prefix = `${name}-${sha256(packed).slice(0, 10)}`;
    const further = Array.from(
      { length: Math.ceil(packed.length / PART_BYTES) - 1 },
      (_, index) => `${prefix}-${index + 1}`,
    );
    const before = await this.read(catalog, name);
    for (const [index, other] of further.entries()) await this.write(catalog, other, { [KEY]: part(index + 1) });
    await this.write(catalog, name, { [KEY]: part(0), parts: Buffer.from(further.join(' ')).toString('base64') });
    for (const old of furtherParts(before).filter((other) => !further.includes(other))) {
      await this.client.request('DELETE', this.pathOf(catalog, old)).catch(ignoring(404));
    }
  }

  private async read(catalog: AddonCatalog, name: string): Promise<DataObject | undefined> {
    const secret = await this.client.get<DataObject>(this.pathOf(catalog, name));
    return secret?.type === SecretType.catalog ? secret : undefined;
  }

  private async write(catalog: AddonCatalog, name: string, data: Record<string, string>): Promise<void> {
    const ownerReferences = [ownerReferenceTo(catalog)];
    const secret = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name, ownerReferences },
      type: SecretType.catalog,
      data,
    };
    await this.client.apply(this.pathOf(catalog, name), secret, { fieldManager: 'outfitter', force: 'true' });
  }

  private pathOf({ metadata: { namespace } }: AddonCatalog, name: string): string {
    return pathOf(SECRETS, { namespace, name });
  }
}

/** Whatever the list says, it can name no Secret but this snapshot's. */
function furtherParts(first: DataObject | undefined): string[] {
  const names = Buffer.from(first?.data?.parts ?? '', 'base64')
    .toString()
    .split(' ');
  return names.filter((name) => name.startsWith(`${first?.metadata.name}-`) && /-[0-9a-f]{10}-\d+$/.test(name));
}

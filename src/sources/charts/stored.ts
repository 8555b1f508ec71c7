import * as z from 'zod';
import { parseJson } from '../../api/json.js';
import { chartsName, SecretType } from '../../api/names.js';
import type { KubeObject, NamespacedName } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import { KubeClient } from '../../kube/client.js';
import { ignoring } from '../../kube/errors.js';
import { MAX_MULTIPART_BYTES, SecretStore, type SecretFormat, type Unreadable } from '../../kube/secret-store.js';
import { Store } from '../../kube/store.js';
import { LoadingCache } from '../../runtime/cache.js';
import type { Track } from '../../runtime/dependencies.js';
import { dataKey } from '../data-objects.js';
import { archiveOf, type Archive } from './archive.js';

/** The archive of one HelmChart entry. `asked` is the `chartKey` of the entry's `chart`, whose version may be a range. */
export interface EntryArchive extends Archive {
  entry: string;
  asked: string;
}

const CHARTS_FORMAT = 1;
const CACHE_BYTES = 128 * 1024 * 1024;

const schema = z.object({
  format: z.literal(CHARTS_FORMAT),
  charts: z.array(
    z
      .object({ entry: z.string(), asked: z.string(), version: z.string(), archive: z.string() })
      .transform(({ archive, version, ...rest }) => ({
        ...rest,
        ...archiveOf(Buffer.from(archive, 'base64'), version),
      })),
  ),
});

export const CHARTS_SECRET: SecretFormat<{ charts: EntryArchive[] }> = {
  type: SecretType.charts,
  key: 'charts.json.gz',
  version: CHARTS_FORMAT,
  maxBytes: MAX_MULTIPART_BYTES,
  multipart: true,
  decode: (text) => schema.safeParse(parseJson(text)).data,
  unreadable: (name, cause) => ({
    reason: 'SourceUnreadable',
    message: `Secret ${name}, which holds the set's charts, ${cause}`,
  }),
};

/**
 * The archives of each set's HelmChart entries, in a Secret that the set owns. So a restart needs no repository, and all
 * shards take one version for a range.
 */
export class StoredCharts {
  private readonly store: SecretStore<{ charts: EntryArchive[] }>;
  private readonly cache = new LoadingCache<EntryArchive[] | Unreadable>(CACHE_BYTES, (all) =>
    isProblem(all) ? { ttl: 5000 } : { size: all.reduce((sum, { downloaded }) => sum + downloaded.length, 1024) },
  );

  /** Without `secrets`, as in a command, each set's Secret is read once. */
  constructor(
    client: KubeClient,
    private readonly secrets?: Store<KubeObject>,
  ) {
    this.store = new SecretStore(client, CHARTS_SECRET);
  }

  exists(set: ResourceSet): boolean {
    return !this.secrets || this.secrets.get(secretOf(set)) !== undefined;
  }

  async read(set: ResourceSet, track: Track): Promise<EntryArchive[] | Unreadable> {
    const name = secretOf(set);
    track(dataKey({ kind: 'Secret', ...name }));
    if (!this.exists(set)) return [];
    return this.cache.fetch(`${set.metadata.uid} ${this.secrets?.get(name)?.metadata.resourceVersion}`, async () => {
      const stored = await this.store.read(name, set).catch(ignoring(403));
      return stored && isProblem(stored) ? stored : (stored?.value?.charts ?? []);
    });
  }

  write(set: ResourceSet, archives: readonly EntryArchive[]): Promise<void> {
    if (archives.length === 0) return this.store.deleteParts(secretOf(set));
    const charts = archives.map(({ entry, asked, version, downloaded }) => ({
      entry,
      asked,
      version,
      archive: downloaded.toString('base64'),
    }));
    return this.store.writeParts(secretOf(set), JSON.stringify({ format: CHARTS_FORMAT, charts }), { owner: set });
  }
}

function secretOf({ metadata: { namespace, name } }: ResourceSet): NamespacedName {
  return { namespace, name: chartsName(name) };
}

import * as z from 'zod';
import { chartsName, SecretType } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import { newProblem } from '../../api/reasons.js';
import { UNKNOWN_TIME } from '../../api/source-marks.js';
import type { KubeClient } from '../../kube/client.js';
import { MAX_MULTIPART_BYTES, type SecretFormat } from '../../kube/secret-store.js';
import type { Store } from '../../kube/store.js';
import { parseJson } from '../../lib/json.js';
import { SetSecrets, type SetSecretFormat } from '../../sources/data/set-secrets.js';
import { newArchive, type Archive } from './archive.js';

/** The archive of a HelmChart entry, or one of an Addon entry's. `asked` is the `chartKey` of the entry's `chart`, whose version may be a range. */
export interface EntryArchive extends Archive {
  entry: string;
  asked: string;
  /** When the repository sent the archive. */
  fetchedAt: number;
  /** The highest version in the range, if the repository has withdrawn this one. */
  loweredTo?: string;
}

const CHARTS_FORMAT = 1;

const schema = z.object({
  format: z.literal(CHARTS_FORMAT),
  charts: z.array(
    z
      .object({
        entry: z.string(),
        asked: z.string(),
        version: z.string(),
        archive: z.string(),
        fetchedAt: z.int().default(UNKNOWN_TIME),
        loweredTo: z.string().optional(),
      })
      .transform(({ archive, version, ...rest }) => ({
        ...rest,
        ...newArchive(Buffer.from(archive, 'base64'), version),
      })),
  ),
});

const CHARTS_SECRET: SecretFormat<{ charts: EntryArchive[] }> = {
  type: SecretType.charts,
  key: 'charts.json.gz',
  version: CHARTS_FORMAT,
  maxBytes: MAX_MULTIPART_BYTES,
  multipart: true,
  decode: (text) => schema.safeParse(parseJson(text)).data,
  unreadable: (name, cause) => newProblem('SourceUnreadable', `Secret ${name}, which holds the set's charts, ${cause}`),
};

const FORMAT: SetSecretFormat<EntryArchive, { charts: EntryArchive[] }> = {
  secret: CHARTS_SECRET,
  nameOf: chartsName,
  itemsOf: ({ charts }) => charts,
  encode: (archives) => ({
    charts: archives.map(({ entry, asked, version, fetchedAt, loweredTo, downloaded }) => ({
      entry,
      asked,
      version,
      fetchedAt,
      loweredTo,
      archive: downloaded.toString('base64'),
    })),
  }),
  bytesOf: ({ downloaded }) => downloaded.length,
};

/** The archives of each set's charts. They are stored so that all shards take the same version for a range. */
export class StoredCharts extends SetSecrets<EntryArchive, { charts: EntryArchive[] }> {
  constructor(client: KubeClient, secrets?: Store<KubeObject>) {
    super(FORMAT, client, secrets);
  }
}

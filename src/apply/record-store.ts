import { gunzipSync, gzipSync } from 'node:zlib';
import { canonicalJson, sameJson, valueAt } from '../api/json.js';
import { fieldManager, Label, recordName, SecretType } from '../api/names.js';
import type { DataObject, NamespacedName } from '../api/object.js';
import type { Problem } from '../api/reasons.js';
import { installRecord, RECORD_FORMAT, type InstallRecord } from '../api/record.js';
import { parseJson, type KubeClient } from '../kube/client.js';
import { pathOf, SECRETS } from '../kube/paths.js';

const NAMESPACE = 'kube-system';
const KEY = 'record.json.gz';
const MAX_BYTES = 16 * 1024 * 1024;

/** One set's record in one cluster. A write fails with 409 if anyone else wrote since the read. */
export class RecordStore {
  private constructor(
    private readonly client: KubeClient,
    private readonly set: NamespacedName,
    private secret: DataObject | undefined,
    private current: InstallRecord | undefined,
  ) {}

  /** A record that cannot be read is never taken for an empty one, and never overwritten. */
  static async open(client: KubeClient, set: NamespacedName): Promise<RecordStore | Problem> {
    const secret = await client.get<DataObject>(pathOf(SECRETS, { namespace: NAMESPACE, name: recordName(set) }));
    const record = secret && decodeRecord(secret);
    if (typeof record !== 'string') return new RecordStore(client, set, secret, record);
    return { reason: 'RecordUnreadable', message: `${describeRecord(set)} ${record}` };
  }

  /** Undefined if the set has never been on this cluster. */
  get record(): InstallRecord | undefined {
    return this.current;
  }

  /** Writes nothing if nothing changed. */
  async save(record: InstallRecord): Promise<void> {
    if (sameJson(record, this.current)) return;
    const name = recordName(this.set);
    const body = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: this.secret?.metadata ?? { name, labels: { [Label.record]: 'true' } },
      type: SecretType.record,
      data: { [KEY]: gzipSync(canonicalJson(record)).toString('base64') },
    };
    const path = pathOf(SECRETS, { namespace: NAMESPACE, name: this.secret && name });
    const options = { body, metadata: 'object', query: { fieldManager: fieldManager(this.set) } } as const;
    this.secret = await this.client.request<DataObject>(this.secret ? 'PUT' : 'POST', path, options);
    this.current = record;
  }
}

export function describeRecord(set: NamespacedName): string {
  return `The record in the workload cluster, Secret ${NAMESPACE}/${recordName(set)},`;
}

/** The record, or what is wrong with it. */
export function decodeRecord(secret: DataObject): InstallRecord | string {
  let content: unknown;
  try {
    const packed = Buffer.from(secret.data?.[KEY] ?? '', 'base64');
    content = parseJson(gunzipSync(packed, { maxOutputLength: MAX_BYTES }).toString());
  } catch {
    content = undefined;
  }
  const format = valueAt(content, 'format');
  if (typeof format === 'number' && format > RECORD_FORMAT)
    return `has format ${format}, which needs a newer Outfitter`;
  return installRecord.safeParse(content).data ?? 'is damaged. Restore it, or delete it to start afresh';
}

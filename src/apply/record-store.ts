import { canonicalJson, sameJson } from '../api/json.js';
import { fieldManager, Label, recordName, SecretType } from '../api/names.js';
import type { DataObject, NamespacedName } from '../api/object.js';
import { count, type Problem } from '../api/reasons.js';
import { installRecord, RECORD_FORMAT, type InstallRecord, type RecordedObject } from '../api/record.js';
import { MAX_UNPACKED_BYTES, opened, packed, unpacked } from '../api/stored.js';
import type { KubeClient } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { pathOf, SECRETS } from '../kube/paths.js';
import { WriterWatch } from './writer-watch.js';

const NAMESPACE = 'kube-system';
const KEY = 'record.json.gz';
const RECORD_NAME = /^outfitter-.+-[0-9a-f]{10}$/;
const MAX_SECRET_BYTES = 1024 * 1024;

/** What a write adds to an object's part of the record: a UID, a digest and a flag. */
const GROWTH_BYTES = { packed: 48, unpacked: 100 };
const RESERVE_BYTES = 4096;

/** Unpacked, for all the other records of one cluster together. */
const OTHER_RECORDS_BYTES = 48 * 1024 * 1024;

/** Someone else wrote the record since it was read. */
export class RecordOvertaken extends Error {}

/** One set's record in one cluster. */
export class RecordStore {
  private constructor(
    private readonly client: KubeClient,
    private readonly set: NamespacedName,
    private secret: DataObject | undefined,
    private current: InstallRecord | undefined,
    private readonly onWrite: () => void,
    readonly writers: WriterWatch,
  ) {}

  /** A record that cannot be read is never taken for an empty one, and never overwritten. */
  static async open(
    client: KubeClient,
    set: NamespacedName,
    onWrite: () => void,
    writers = new WriterWatch(),
  ): Promise<RecordStore | Problem> {
    const secret = await client.get<DataObject>(pathOf(SECRETS, { namespace: NAMESPACE, name: recordName(set) }));
    const record = secret && decodeRecord(secret);
    if (typeof record === 'string') return { reason: 'RecordUnreadable', message: `${describeRecord(set)} ${record}` };
    return new RecordStore(client, set, secret, record, onWrite, writers);
  }

  /** Undefined if the set has never been on this cluster. */
  get record(): InstallRecord | undefined {
    return this.current;
  }

  get createdAt(): string | undefined {
    return this.secret?.metadata.creationTimestamp;
  }

  /** For once it is known to be this Cluster's: a record in another Cluster's API server is no rival's doing. */
  noteRead(): void {
    this.writers.read(this.content);
  }

  /** Why the record would not fit its Secret once its pending objects are written, if it would not. */
  overflowOf(intent: InstallRecord): Problem | undefined {
    const unwritten = intent.objects.filter(({ uid }) => uid === undefined).length;
    const text = canonicalJson(intent);
    const growth = unwritten * GROWTH_BYTES.packed + RESERVE_BYTES;
    const fits =
      Buffer.byteLength(text) + unwritten * GROWTH_BYTES.unpacked <= MAX_UNPACKED_BYTES &&
      (Buffer.byteLength(text) + growth <= MAX_SECRET_BYTES ||
        Buffer.byteLength(packed(intent), 'base64') + growth <= MAX_SECRET_BYTES);
    const size = `would be over a Secret's 1 MiB with its ${count(intent.objects.length, 'object')}`;
    const message = `${describeRecord(this.set)} ${size}, so none is written. Split the set in two`;
    return fits ? undefined : { reason: 'ApplyFailed', message };
  }

  /** Writes nothing if nothing changed. */
  async save(record: InstallRecord): Promise<void> {
    if (sameJson(record, this.current)) return;
    const [name, content] = [recordName(this.set), packed(record)];
    const body = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: this.secret?.metadata ?? { name, labels: { [Label.record]: 'true' } },
      type: SecretType.record,
      data: { [KEY]: content },
    };
    const path = pathOf(SECRETS, { namespace: NAMESPACE, name: this.secret && name });
    const options = { body, metadata: 'object', query: { fieldManager: fieldManager(this.set) } } as const;
    await this.write(record, content, () =>
      this.client.request<DataObject>(this.secret ? 'PUT' : 'POST', path, options),
    );
  }

  /** Saves the record with each object replaced by what `change` makes of it. */
  async update(change: (object: RecordedObject) => RecordedObject | []): Promise<void> {
    if (this.current) await this.save({ ...this.current, objects: this.current.objects.flatMap(change) });
  }

  async delete(): Promise<void> {
    if (!this.secret) return;
    const { metadata } = this.secret;
    const body = { preconditions: { resourceVersion: metadata.resourceVersion } };
    await this.write(undefined, '', () =>
      this.client.request('DELETE', pathOf(SECRETS, metadata), { body }).then(() => undefined),
    );
  }

  private get content(): string {
    return this.secret?.data?.[KEY] ?? '';
  }

  private async write(
    record: InstallRecord | undefined,
    content: string,
    send: () => Promise<DataObject | undefined>,
  ): Promise<void> {
    this.writers.beforeWrite(content);
    try {
      this.secret = await send();
      this.current = record;
    } catch (error) {
      throw hasCode(error, 409) || (this.secret && hasCode(error, 404)) ? new RecordOvertaken() : error;
    }
    this.writers.wrote(content);
    this.onWrite();
  }
}

/** The records of the other sets, and the names of the Secrets that should hold one and cannot be read. */
export async function readOtherRecords(
  client: KubeClient,
  set: NamespacedName,
): Promise<{ records: InstallRecord[]; unreadable: string[] }> {
  const query = { labelSelector: Label.record, fieldSelector: `metadata.name!=${recordName(set)}` };
  const { items } = await client.list<DataObject>(pathOf(SECRETS, { namespace: NAMESPACE }), { query });
  const budget = { bytes: OTHER_RECORDS_BYTES };
  const decoded = items.map((secret) => ({ name: secret.metadata.name, record: decodeRecord(secret, budget) }));
  // A copy under another name, such as a backup, speaks for no set.
  return {
    records: decoded.flatMap(({ name, record }) =>
      typeof record !== 'string' && recordName(record.set) === name ? record : [],
    ),
    unreadable: decoded.flatMap(({ name, record }) =>
      typeof record === 'string' && RECORD_NAME.test(name) ? name : [],
    ),
  };
}

function describeRecord(set: NamespacedName): string {
  return `The record in the workload cluster, Secret ${NAMESPACE}/${recordName(set)},`;
}

/** The record, or what is wrong with it. */
export function decodeRecord(secret: DataObject, budget?: { bytes: number }): InstallRecord | string {
  return opened(
    unpacked(secret.data?.[KEY], budget),
    installRecord,
    RECORD_FORMAT,
    'Restore it, or delete it to start afresh',
  );
}

import { sameJson } from '../api/json.js';
import { fieldManager, Label, recordName, SecretType } from '../api/names.js';
import type { DataObject, NamespacedName } from '../api/object.js';
import type { Problem } from '../api/reasons.js';
import { installRecord, RECORD_FORMAT, type InstallRecord, type RecordedObject } from '../api/record.js';
import { opened, packed, unpacked } from '../api/stored.js';
import type { KubeClient } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { pathOf, SECRETS } from '../kube/paths.js';

const NAMESPACE = 'kube-system';
const KEY = 'record.json.gz';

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
  ) {}

  /** A record that cannot be read is never taken for an empty one, and never overwritten. */
  static async open(client: KubeClient, set: NamespacedName, onWrite: () => void): Promise<RecordStore | Problem> {
    const secret = await client.get<DataObject>(pathOf(SECRETS, { namespace: NAMESPACE, name: recordName(set) }));
    const record = secret && decodeRecord(secret);
    if (typeof record !== 'string') return new RecordStore(client, set, secret, record, onWrite);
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
      data: { [KEY]: packed(record) },
    };
    const path = pathOf(SECRETS, { namespace: NAMESPACE, name: this.secret && name });
    const options = { body, metadata: 'object', query: { fieldManager: fieldManager(this.set) } } as const;
    await this.write(record, this.client.request<DataObject>(this.secret ? 'PUT' : 'POST', path, options));
  }

  /** Saves the record with each object replaced by what `change` makes of it. */
  async update(change: (object: RecordedObject) => RecordedObject | []): Promise<void> {
    if (this.current) await this.save({ ...this.current, objects: this.current.objects.flatMap(change) });
  }

  async delete(): Promise<void> {
    if (!this.secret) return;
    const { metadata } = this.secret;
    const body = { preconditions: { resourceVersion: metadata.resourceVersion } };
    const deleting = this.client.request('DELETE', pathOf(SECRETS, metadata), { body });
    await this.write(
      undefined,
      deleting.then(() => undefined),
    );
  }

  private async write(record: InstallRecord | undefined, writing: Promise<DataObject | undefined>): Promise<void> {
    try {
      this.secret = await writing;
      this.current = record;
    } catch (error) {
      throw hasCode(error, 409) || (this.secret && hasCode(error, 404)) ? new RecordOvertaken() : error;
    }
    this.onWrite();
  }
}

/** The records of the other sets. One that cannot be read is its own set's fault to report. */
export async function readOtherRecords(client: KubeClient, set: NamespacedName): Promise<InstallRecord[]> {
  const query = { labelSelector: Label.record, fieldSelector: `metadata.name!=${recordName(set)}` };
  const { items } = await client.list<DataObject>(pathOf(SECRETS, { namespace: NAMESPACE }), { query });
  return items.flatMap((secret) => {
    const record = decodeRecord(secret);
    // A copy under another name, such as a backup, speaks for no set.
    return typeof record !== 'string' && recordName(record.set) === secret.metadata.name ? record : [];
  });
}

function describeRecord(set: NamespacedName): string {
  return `The record in the workload cluster, Secret ${NAMESPACE}/${recordName(set)},`;
}

/** The record, or what is wrong with it. */
export function decodeRecord(secret: DataObject): InstallRecord | string {
  return opened(unpacked(secret.data?.[KEY]), installRecord, RECORD_FORMAT, 'Restore it, or delete it to start afresh');
}

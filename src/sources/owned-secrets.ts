import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { sha256 } from '../api/json.js';
import { ownerReferenceTo, type DataObject, type KubeObject } from '../api/object.js';
import type { Problem } from '../api/reasons.js';
import type { KubeClient } from '../kube/client.js';
import { ignoring } from '../kube/errors.js';
import { pathOf, SECRETS } from '../kube/paths.js';

const PART_BYTES = 900 * 1024;
const MAX_BYTES = 256 * 1024 * 1024;

/** A stored text that is there but cannot be read. */
export interface Unreadable {
  /** In words that follow its name. */
  fault: string;
  /** A part is missing, which after a move or a restore may still arrive. */
  retry?: Problem['retry'];
}

/** False for what an earlier object of the owner's name has left. A restore from a backup may drop owners altogether. */
export function belongsTo({ metadata: { ownerReferences = [] } }: KubeObject, owner: KubeObject): boolean {
  return ownerReferences.length === 0 || ownerReferences.some(({ uid }) => uid === owner.metadata.uid);
}

/**
 * Texts of any size, gzipped in Secrets that an object owns. The first Secret names any further parts, and is written
 * after them, so a crash leaves the old text or the new.
 */
export class OwnedSecrets {
  constructor(
    private readonly client: KubeClient,
    private readonly type: string,
    private readonly key: string,
  ) {}

  /** Undefined if there is none. */
  async load(owner: KubeObject, name: string): Promise<string | Unreadable | undefined> {
    const first = await this.client.get<DataObject>(secretPath(owner, name));
    if (!first || !belongsTo(first, owner)) return undefined;
    if (first.type !== this.type) return { fault: `does not have the type ${this.type}` };
    const names = furtherParts(first);
    const further = await Promise.all(names.map((other) => this.read(owner, other)));
    const missing = names.find((_, index) => !further[index]);
    if (missing) return { fault: `lacks its part in Secret ${missing}`, retry: 'backoff' };
    const packed = Buffer.concat(
      [first, ...further].map((part) => Buffer.from(part?.data?.[this.key] ?? '', 'base64')),
    );
    return promisify(gunzip)(packed, { maxOutputLength: MAX_BYTES }).then(String, () => ({ fault: 'is damaged' }));
  }

  async save(owner: KubeObject, name: string, text: string): Promise<void> {
    const packed = await promisify(gzip)(text);
    const part = (index: number): Record<string, string> => ({
      [this.key]: packed.subarray(index * PART_BYTES, (index + 1) * PART_BYTES).toString('base64'),
    });
    const prefix = `${name}-${sha256(packed).slice(0, 10)}`;
    const further = Array.from(
      { length: Math.ceil(packed.length / PART_BYTES) - 1 },
      (_, index) => `${prefix}-${index + 1}`,
    );
    const before = await this.read(owner, name);
    for (const [index, other] of further.entries()) await this.write(owner, other, part(index + 1));
    await this.write(owner, name, { ...part(0), parts: Buffer.from(further.join(' ')).toString('base64') });
    await this.remove(
      owner,
      furtherParts(before).filter((other) => !further.includes(other)),
    );
  }

  async delete(owner: KubeObject, name: string): Promise<void> {
    const first = await this.read(owner, name);
    if (first) await this.remove(owner, [...furtherParts(first), name]);
  }

  private async read(owner: KubeObject, name: string): Promise<DataObject | undefined> {
    const secret = await this.client.get<DataObject>(secretPath(owner, name));
    return secret?.type === this.type ? secret : undefined;
  }

  private async write(owner: KubeObject, name: string, data: Record<string, string>): Promise<void> {
    const metadata = { name, ownerReferences: [ownerReferenceTo(owner)] };
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata, type: this.type, data };
    await this.client.apply(secretPath(owner, name), secret, { fieldManager: 'outfitter', force: 'true' });
  }

  private async remove(owner: KubeObject, names: string[]): Promise<void> {
    for (const name of names) await this.client.request('DELETE', secretPath(owner, name)).catch(ignoring(404));
  }
}

function secretPath({ metadata: { namespace } }: KubeObject, name: string): string {
  return pathOf(SECRETS, { namespace, name });
}

/** Whatever the list says, it can name no Secret but this text's. */
function furtherParts(first: DataObject | undefined): string[] {
  const names = Buffer.from(first?.data?.parts ?? '', 'base64')
    .toString()
    .split(' ');
  return names.filter((name) => name.startsWith(`${first?.metadata.name}-`) && /-[0-9a-f]{10}-\d+$/.test(name));
}

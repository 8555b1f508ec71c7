import { promisify } from 'node:util';
import { gunzipSync, gzip, gzipSync } from 'node:zlib';
import { ownerReferenceTo, type DataObject, type KubeObject, type NamespacedName } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { canonicalJson, parseJson, sha256, valueAt } from '../lib/json.js';
import type { KubeClient } from './client.js';
import { ignoring } from './errors.js';
import { pathOf, SECRETS } from './paths.js';

/** How one kind of document is stored in a Secret, as gzipped JSON. */
export interface SecretFormat<T> {
  type: string;
  key: string;
  /** The highest `format` field that this version of Outfitter can read. */
  version: number;
  /** The most that a document may take once unpacked. */
  maxBytes: number;
  /** Set if documents are written with `writeParts`, and so may span several Secrets. */
  multipart?: true;
  /** Returns undefined if the text is not a valid document. */
  decode(text: string): T | undefined;
  /** The Problem for a Secret that cannot be read. `cause` ends a sentence, as "is damaged" does. */
  unreadable(name: string, cause: string, isNewer: boolean): Problem;
}

/** `isNewer`: a later version of Outfitter wrote the document, so it must not be overwritten. */
export type UnreadableDocument = Problem & { isNewer?: boolean };

export interface StoredDocument<T> {
  /** The document, if one is stored. */
  value?: T;
  /** The Secret that a write replaces. It has no value if an earlier owner of the same name left it. */
  secret?: DataObject;
  /** The unpacked size. */
  bytes?: number;
}

interface Marks {
  owner?: KubeObject;
  labels?: Record<string, string>;
}

/** For `maxBytes`, in a format that is written with `writeParts`. */
export const MAX_MULTIPART_BYTES = 256 * 1024 * 1024;

const PART_BYTES = 900 * 1024;

/** Documents of one format in Secrets. A document that cannot be read is a Problem, and is never taken for an absent one. */
export class SecretStore<T extends object> {
  constructor(
    private readonly client: KubeClient,
    private readonly format: SecretFormat<T>,
  ) {}

  /** With `owner`, the Secret must have the format's type, and counts only if it is that object's. */
  async read(name: NamespacedName, owner?: KubeObject): Promise<StoredDocument<T> | UnreadableDocument> {
    const { format } = this;
    const secret = await this.client.get<DataObject>(pathOf(SECRETS, name));
    if (!secret || (owner && !belongsTo(secret, owner))) return { secret };
    if (owner && secret.type !== format.type)
      return format.unreadable(name.name, `does not have the type ${format.type}`, false);
    const parts = format.multipart ? await this.readParts(name, secret) : [];
    if (isProblem(parts)) return parts;
    const budget = { bytes: format.maxBytes };
    const value = decodeSecret(format, secret, budget, parts);
    return isProblem(value) ? value : { value, secret, bytes: format.maxBytes - budget.bytes };
  }

  /**
   * Creates the Secret, or replaces `before`, and resolves to the new metadata. `content` comes from `packed`. It fails
   * with 409 or 404 if the Secret has changed since it was read. `more` has the data of further keys.
   */
  write(
    { namespace, name }: NamespacedName,
    before: DataObject | undefined,
    content: string,
    { owner, labels, fieldManager, more }: Marks & { fieldManager?: string; more?: Record<string, string> },
  ): Promise<DataObject> {
    const path = pathOf(SECRETS, { namespace, name: before && name });
    const options = { metadata: 'object', query: { fieldManager } } as const;
    const ownerReferences = owner && [ownerReferenceTo(owner)];
    const data = { [this.format.key]: content, ...more };
    // Owned Secrets are on the management cluster, where the controller may patch but not update.
    if (before && owner)
      return this.client.patchIfUnchanged(path, before, { metadata: { ownerReferences }, data }, options);
    const body = this.buildSecret(before?.metadata ?? { name, labels, ownerReferences }, data);
    return this.client.request(before ? 'PUT' : 'POST', path, { ...options, body });
  }

  /** Fails with 409 or 404 if the Secret has changed since it was read. */
  delete(secret: DataObject): Promise<void> {
    return this.client.deleteIfUnchanged(pathOf(SECRETS, secret.metadata), secret);
  }

  /**
   * Overwrites a document of any size. The first Secret names any further parts and is written after them, so a crash
   * leaves either the old document or the new one.
   */
  async writeParts(name: NamespacedName, text: string, marks: Marks): Promise<void> {
    const before = partNames(await this.getTyped(name));
    const parts = await this.writePacked(name, await promisify(gzip)(text), marks);
    await this.deleteAll(
      name.namespace,
      before.filter((part) => !parts.includes(part)),
    );
  }

  /**
   * Writes a document that is gzipped already, and resolves to the names of its further parts. Earlier parts stay, so this
   * is for a document whose name follows from its content, and which `deleteAllBut` removes.
   */
  async writePacked({ namespace, name }: NamespacedName, bytes: Buffer, { owner, labels }: Marks): Promise<string[]> {
    const prefix = `${name}-${sha256(bytes).slice(0, 10)}`;
    const parts = Array.from({ length: Math.ceil(bytes.length / PART_BYTES) - 1 }, (_, at) => `${prefix}-${at + 1}`);
    const apply = (part: string, index: number, more?: Record<string, string>): Promise<unknown> => {
      const content = bytes.subarray(index * PART_BYTES, (index + 1) * PART_BYTES).toString('base64');
      const metadata = { name: part, labels, ownerReferences: owner && [ownerReferenceTo(owner)] };
      const body = this.buildSecret(metadata, { [this.format.key]: content, ...more });
      const path = pathOf(SECRETS, { namespace, name: part });
      return this.client.apply(path, body, { fieldManager: 'outfitter', force: 'true' });
    };
    for (const [index, part] of parts.entries()) await apply(part, index + 1);
    await apply(name, 0, { parts: Buffer.from(parts.join(' ')).toString('base64') });
    return parts;
  }

  /** Deletes what `writeParts` wrote. */
  async deleteParts(name: NamespacedName): Promise<void> {
    const first = await this.getTyped(name);
    if (first) await this.deleteAll(name.namespace, [...partNames(first), name.name]);
  }

  /** The metadata of the Secrets of this format that have a label. */
  async listMetadata(namespace: string, labelSelector: string): Promise<KubeObject[]> {
    const query = { labelSelector, fieldSelector: `type=${this.format.type}` };
    return (await this.client.list<KubeObject>(pathOf(SECRETS, { namespace }), { query, metadata: 'list' })).items;
  }

  /** Deletes the Secrets of this format that have a label, except the documents `wanted` and their parts. */
  async deleteAllBut(namespace: string, labelSelector: string, wanted: readonly string[]): Promise<void> {
    const names = (await this.listMetadata(namespace, labelSelector)).map(({ metadata }) => metadata.name);
    const unwanted = names.filter((name) => !wanted.some((prefix) => name.startsWith(prefix)));
    await this.deleteAll(namespace, unwanted);
  }

  /** Reads the further Secrets that the first one names. */
  private async readParts(
    { namespace, name }: NamespacedName,
    first: DataObject,
  ): Promise<DataObject[] | UnreadableDocument> {
    const { format } = this;
    const parts: DataObject[] = [];
    let bytesLeft = format.maxBytes;
    for (const partName of partNames(first)) {
      const part = await this.getTyped({ namespace, name: partName });
      // After a move or a restore, the part may still arrive.
      if (!part) return { ...format.unreadable(name, `lacks its part in Secret ${partName}`, false), retry: 'backoff' };
      bytesLeft -= Math.max(Buffer.byteLength(part.data?.[format.key] ?? '', 'base64'), PART_BYTES);
      if (bytesLeft < 0) return format.unreadable(name, 'is damaged', false);
      parts.push(part);
    }
    return parts;
  }

  private async getTyped(name: NamespacedName): Promise<DataObject | undefined> {
    const secret = await this.client.get<DataObject>(pathOf(SECRETS, name));
    return secret?.type === this.format.type ? secret : undefined;
  }

  private async deleteAll(namespace: string, names: string[]): Promise<void> {
    for (const name of names)
      await this.client.request('DELETE', pathOf(SECRETS, { namespace, name })).catch(ignoring(404));
  }

  private buildSecret(metadata: object, data: Record<string, string>): object {
    return { apiVersion: 'v1', kind: 'Secret', metadata, type: this.format.type, data };
  }
}

/** Unpacks and decodes a document. The unpacked bytes are taken from `budget`, also if the document turns out too large. */
export function decodeSecret<T extends object>(
  format: SecretFormat<T>,
  secret: DataObject,
  budget = { bytes: format.maxBytes },
  parts: (DataObject | undefined)[] = [],
): T | UnreadableDocument {
  const gzipped = [secret, ...parts].map((part) => Buffer.from(part?.data?.[format.key] ?? '', 'base64'));
  const maxOutputLength = Math.min(budget.bytes, format.maxBytes);
  let text = '';
  try {
    const bytes = gunzipSync(Buffer.concat(gzipped), { maxOutputLength });
    budget.bytes -= bytes.length;
    text = bytes.toString();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') budget.bytes -= maxOutputLength;
  }
  const value = format.decode(text);
  if (value) return value;
  const version = valueAt(parseJson(text), 'format');
  const isNewer = typeof version === 'number' && version > format.version;
  const cause = isNewer ? `has format ${version}, which needs a newer Outfitter` : 'is damaged';
  return { ...format.unreadable(secret.metadata.name, cause, isNewer), isNewer };
}

/** False for what an earlier object of the owner's name has left. A restore from a backup may drop owners altogether. */
function belongsTo({ metadata: { ownerReferences = [] } }: KubeObject, owner: KubeObject): boolean {
  return ownerReferences.length === 0 || ownerReferences.some(({ uid }) => uid === owner.metadata.uid);
}

/** Only names that `writeParts` could have given count, so an edited list cannot point at another Secret. */
function partNames(first: DataObject | undefined): string[] {
  const list = Buffer.from(first?.data?.parts ?? '', 'base64').toString();
  return list
    .split(' ')
    .filter((name) => name.startsWith(`${first?.metadata.name}-`) && /-[0-9a-f]{10}-\d+$/.test(name));
}

export const MAX_UNPACKED_BYTES = 16 * 1024 * 1024;

/** Gzipped JSON in base64, for a Secret's `data`. */
export function packDocument(content: object): string {
  return gzipSync(canonicalJson(content)).toString('base64');
}

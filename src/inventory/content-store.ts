// Stores the content of a set's objects beside its inventory, so that drift can be repaired without a render.
import * as z from 'zod';
import type { ContentsRef, Inventory } from '../api/inventory.js';
import { Label, objectsPrefix, renderSecretPrefix, SecretType, storedSecretsSelector } from '../api/names.js';
import type { DataObject, NamespacedName } from '../api/object.js';
import { isProblem, newProblem } from '../api/reasons.js';
import type { KubeClient } from '../kube/client.js';
import { decodeSecret, MAX_MULTIPART_BYTES, SecretStore, type SecretFormat } from '../kube/secret-store.js';
import { parseExactJson, parseJson, sameJson } from '../lib/json.js';
import { contentsId, packContents } from './content-packing.js';
import { objectKey, type PlacedObject } from './objects.js';
import { STORE_NAMESPACE } from './render-store.js';
import { hasValues, withValuesFrom } from './values.js';

const CONTENTS_FORMAT = 1;

/** A document of up to this size, once packed, lies in the inventory's own Secret and so costs no request. */
export const INLINE_BYTES = 16 * 1024;

const flag = z.literal(true).optional();
const texts = z.array(z.string());
const entry = z.object({ kind: z.string(), name: z.string() });

const storedObject = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  plural: z.string().optional(),
  namespace: z.string().optional(),
  name: z.string(),
  body: z.string().startsWith('{"metadata":{'),
  hash: z.string(),
  entry,
  entries: z.array(entry),
  place: z.string(),
  sensitive: z.boolean(),
  defines: z
    .object({ group: z.string(), kind: z.string(), plural: z.string(), namespaced: z.boolean(), versions: texts })
    .optional(),
  accountToken: flag,
  expires: flag,
  ignored: texts.optional(),
  placeholders: z.array(z.object({ pointer: z.string(), field: texts })).optional(),
  recreate: flag,
  policy: z.record(z.string(), z.string()).optional(),
  release: z.string().optional(),
  generated: texts.optional(),
  lookedUpValues: texts.optional(),
  lookedUp: flag,
  anonymous: flag,
}) satisfies z.ZodType<PlacedObject>;

const schema = z.object({ format: z.literal(CONTENTS_FORMAT), objects: z.array(storedObject) });

type ContentsDocument = z.infer<typeof schema>;

export const CONTENTS_SECRET: SecretFormat<ContentsDocument> = {
  type: SecretType.objects,
  key: 'objects.json.gz',
  version: CONTENTS_FORMAT,
  maxBytes: MAX_MULTIPART_BYTES,
  multipart: true,
  decode: (text) => schema.safeParse(parseJson(text)).data,
  unreadable: (name, cause) =>
    newProblem(
      'RecordUnreadable',
      `The set's objects in the workload cluster, Secret ${STORE_NAMESPACE}/${name}, ${cause}`,
    ),
};

/** Names an object's content at one hash. `key` is its `objectKey`. */
interface ContentVersion {
  key: string;
  hash: string;
}

/** The contents, made ready to be saved with an inventory. */
export interface PreparedContents {
  ref?: ContentsRef;
  /** The packed document, if it is small. */
  inline?: string;
  /** The packed document, if it is to be written to a Secret of its own. */
  separate?: Buffer;
  /** The document's objects, if it was made anew. */
  objects?: PlacedObject[];
}

/**
 * The content of a set's objects as it was last written, with the values in use. It is read only when it is needed, and
 * written when the inventory that names it is saved.
 */
export class ContentStore {
  private readonly secrets: SecretStore<ContentsDocument>;
  /** The keys of `rendered`, `unsaved` and `stored` come from `versionKey`. */
  private readonly rendered = new Map<string, PlacedObject>();
  private readonly unsaved = new Map<string, PlacedObject>();
  private stored: Promise<Map<string, PlacedObject>> | undefined;
  private saved: PreparedContents;
  /** The document that the inventory names has turned out to be missing or damaged. */
  private isLost = false;

  /** `ref` comes from the inventory, and `secret` is that inventory's Secret. */
  constructor(
    client: KubeClient,
    private readonly set: NamespacedName,
    ref: ContentsRef | undefined,
    secret: DataObject | undefined,
  ) {
    this.secrets = new SecretStore(client, CONTENTS_SECRET);
    this.saved = { ref, inline: secret?.data?.[CONTENTS_SECRET.key] };
  }

  /** Rendered objects fill in for content that is not stored, and save reading what is. */
  offer(objects: readonly PlacedObject[]): void {
    for (const [version, object] of byVersion(objects)) {
      if (!this.rendered.has(version)) this.rendered.set(version, object);
    }
  }

  /** Replaces the content that is stored under the object's hash. */
  put(object: PlacedObject): void {
    this.unsaved.set(versionKey({ key: objectKey(object), hash: object.hash }), object);
  }

  /** The content of an object, by its `objectKey` and a hash that the inventory has for it. */
  async get(key: string, hash: string | undefined): Promise<PlacedObject | undefined> {
    if (hash === undefined) return undefined;
    const version = versionKey({ key, hash });
    const unsaved = this.unsaved.get(version);
    if (unsaved) return unsaved;
    const rendered = this.rendered.get(version);
    if (rendered && !hasValues(rendered)) return rendered;

    this.stored ??= this.read();
    const stored = (await this.stored).get(version);
    if (!rendered) return stored;
    // Only the stored content has the values in use.
    return stored ? withValuesFrom(rendered, parseExactJson(stored.body)) : rendered;
  }

  /** The contents for an inventory that is about to replace `before`. */
  async prepare(before: Inventory | undefined, after: Inventory): Promise<PreparedContents> {
    const versions = this.versionsIn(after);
    if (versions.length === 0) return {};
    const namesSameContents =
      before !== undefined && before.revision === after.revision && sameJson(this.versionsIn(before), versions);
    if (namesSameContents && !this.hasNewContent) return this.saved;

    const objects = await this.collect(versions);
    const ref = describeContents(objects, versions.length);
    const isAlreadyStored = ref.id === this.saved.ref?.id && !this.isLost;
    if (isAlreadyStored) return { ...this.saved, ref };

    const packed = await packContents(CONTENTS_FORMAT, objects);
    if (packed.length <= INLINE_BYTES) return { ref, inline: packed.toString('base64'), objects };
    return { ref, separate: packed, objects };
  }

  /** Whether the inventory's Secret must be written although the inventory is the same. */
  differsInline({ inline }: PreparedContents): boolean {
    return inline !== this.saved.inline;
  }

  /**
   * Writes a large document to its own Secret. This must come before the inventory that names the document is stored.
   */
  async writeSeparate({ ref, separate }: PreparedContents): Promise<void> {
    if (!ref || !separate) return;
    const labels = { [Label.release]: renderSecretPrefix(this.set) };
    await this.secrets.writePacked(this.secretOf(ref), separate, { labels });
  }

  /** Notes that the inventory has been stored with these contents, and deletes the Secret that it no longer names. */
  async commit({ ref, inline, objects }: PreparedContents): Promise<void> {
    const before = this.saved;
    this.saved = { ref, inline };
    if (objects) {
      this.stored = Promise.resolve(byVersion(objects));
      this.isLost = false;
    }
    this.unsaved.clear();

    const hadOwnSecret = before.ref !== undefined && !before.inline;
    if (!hadOwnSecret || before.ref?.id === ref?.id) return;
    const stillNamed = ref ? [this.secretOf(ref).name] : [];
    await this.secrets.deleteAllBut(STORE_NAMESPACE, storedSecretsSelector(this.set), stillNamed);
  }

  /** Whether content has been put since the last save, or rendered objects may fill a gap in what is stored. */
  private get hasNewContent(): boolean {
    const { ref } = this.saved;
    const hasGaps = this.isLost || !ref || Boolean(ref.lacks);
    return this.unsaved.size > 0 || (hasGaps && this.rendered.size > 0);
  }

  /** The content of each version that has any, cut down to the fields that are stored. */
  private async collect(versions: readonly ContentVersion[]): Promise<PlacedObject[]> {
    const contents = await Promise.all(versions.map(({ key, hash }) => this.get(key, hash)));
    return contents.filter((object) => object !== undefined).map((object) => storedObject.parse(object));
  }

  /**
   * The contents that an inventory needs. ApplyOnce repairs nothing, and neither does a set that has left or is
   * leaving.
   */
  private versionsIn({ strategy, released, entries, objects, good }: Inventory): ContentVersion[] {
    if (strategy !== 'Reconcile' || released || entries.length === 0) return [];
    const withValues = new Set(this.saved.ref?.withValues);
    const written: ContentVersion[] = [];
    for (const object of objects) {
      const key = objectKey(object);
      const isNeeded = !object.dropped || withValues.has(key);
      if (object.hash !== undefined && isNeeded) written.push({ key, hash: object.hash });
    }
    const lastGood = Object.entries(good?.objects ?? {}).map(([key, hash]) => ({ key, hash }));
    const distinct = new Map([...written, ...lastGood].map((version) => [versionKey(version), version]));
    return [...distinct.values()];
  }

  /** A document that is missing or damaged reads as empty, and is stored anew from what the set renders. */
  private async read(): Promise<Map<string, PlacedObject>> {
    const { ref, inline } = this.saved;
    const document = ref && (await this.readDocument(ref, inline));
    const isWhole = document !== undefined && contentsId(document.objects) === ref?.id;
    this.isLost = ref !== undefined && !isWhole;
    return byVersion(isWhole ? document.objects : []);
  }

  private async readDocument(ref: ContentsRef, inline: string | undefined): Promise<ContentsDocument | undefined> {
    if (inline) {
      const secret = { metadata: this.secretOf(ref), data: { [CONTENTS_SECRET.key]: inline } };
      const document = decodeSecret(CONTENTS_SECRET, secret as DataObject);
      return isProblem(document) ? undefined : document;
    }
    const stored = await this.secrets.read(this.secretOf(ref));
    return isProblem(stored) ? undefined : stored.value;
  }

  private secretOf({ id }: ContentsRef): NamespacedName {
    return { namespace: STORE_NAMESPACE, name: `${objectsPrefix(this.set)}-${id}` };
  }
}

/** What the inventory says of a document with these objects, out of the `needed` that it should have. */
function describeContents(objects: readonly PlacedObject[], needed: number): ContentsRef {
  const withValues = [...new Set(objects.filter(hasValues).map(objectKey))];
  const lacks = needed - objects.length;
  return {
    id: contentsId(objects),
    withValues: withValues.length > 0 ? withValues : undefined,
    lacks: lacks > 0 ? lacks : undefined,
  };
}

function versionKey({ key, hash }: ContentVersion): string {
  return `${hash} ${key}`;
}

function byVersion(objects: readonly PlacedObject[]): Map<string, PlacedObject> {
  return new Map(objects.map((object) => [versionKey({ key: objectKey(object), hash: object.hash }), object]));
}

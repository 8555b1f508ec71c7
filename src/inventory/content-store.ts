import * as z from 'zod';
import type { ContentsRef, Inventory } from '../api/inventory.js';
import { Label, objectsPrefix, releasePrefix, releaseSelector, SecretType } from '../api/names.js';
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

type Document = z.infer<typeof schema>;

export const CONTENTS_SECRET: SecretFormat<Document> = {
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

/** One content of one object. */
interface Version {
  key: string;
  hash: string;
}

/** What an inventory's Secret is to hold of the contents. */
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
  private readonly secrets: SecretStore<Document>;
  /** These maps are by `versionKey`. */
  private readonly rendered = new Map<string, PlacedObject>();
  private readonly unsaved = new Map<string, PlacedObject>();
  private stored: Promise<Map<string, PlacedObject>> | undefined;
  private saved: PreparedContents;
  private isLost = false;

  /** `secret` is that of the inventory which has `ref`. */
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
    for (const [version, object] of byVersion(objects))
      if (!this.rendered.has(version)) this.rendered.set(version, object);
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
    const stored = (await (this.stored ??= this.read())).get(version);
    return rendered && stored ? withValuesFrom(rendered, parseExactJson(stored.body)) : (stored ?? rendered);
  }

  /** The contents for an inventory that is about to replace `before`. */
  async prepare(before: Inventory | undefined, after: Inventory): Promise<PreparedContents> {
    const versions = this.versionsIn(after);
    if (versions.length === 0) return {};
    const isSame = before?.revision === after.revision && sameJson(before && this.versionsIn(before), versions);
    const mayFillIn = this.rendered.size > 0 && (this.isLost || !this.saved.ref || this.saved.ref.lacks);
    if (isSame && this.unsaved.size === 0 && !mayFillIn) return this.saved;

    const found = await Promise.all(versions.map(({ key, hash }) => this.get(key, hash)));
    const objects = found.flatMap((object) => (object ? storedObject.parse(object) : []));
    const withValues = [...new Set(objects.filter(hasValues).map(objectKey))];
    const ref = {
      id: contentsId(objects),
      withValues: withValues.length > 0 ? withValues : undefined,
      lacks: versions.length - objects.length || undefined,
    };
    if (ref.id === this.saved.ref?.id && !this.isLost) return { ...this.saved, ref };
    const packed = await packContents(CONTENTS_FORMAT, objects);
    return packed.length <= INLINE_BYTES
      ? { ref, inline: packed.toString('base64'), objects }
      : { ref, separate: packed, objects };
  }

  /** Whether the inventory's Secret must be written although the inventory is the same. */
  differsInline({ inline }: PreparedContents): boolean {
    return inline !== this.saved.inline;
  }

  /** To call before the inventory names the contents. */
  async writeSeparate({ ref, separate }: PreparedContents): Promise<void> {
    if (!ref || !separate) return;
    const labels = { [Label.release]: releasePrefix(this.set) };
    await this.secrets.writePacked(this.secretOf(ref), separate, { labels });
  }

  /** To call once the inventory is stored. It deletes the Secret that the inventory no longer names. */
  async commit({ ref, inline, objects }: PreparedContents): Promise<void> {
    const before = this.saved;
    this.saved = { ref, inline };
    if (objects) {
      this.stored = Promise.resolve(byVersion(objects));
      this.isLost = false;
    }
    this.unsaved.clear();
    if (!before.ref || before.inline || before.ref.id === ref?.id) return;
    const labelSelector = releaseSelector(this.set);
    await this.secrets.deleteAllBut(STORE_NAMESPACE, labelSelector, ref ? [this.secretOf(ref).name] : []);
  }

  /** ApplyOnce repairs nothing, and neither does a set that has left or is leaving. */
  private versionsIn({ strategy, released, entries, objects, good }: Inventory): Version[] {
    if (strategy !== 'Reconcile' || released || entries.length === 0) return [];
    const withValues = new Set(this.saved.ref?.withValues);
    const written = objects.flatMap((object) => {
      const { hash, dropped } = object;
      const key = objectKey(object);
      return hash !== undefined && (!dropped || withValues.has(key)) ? { key, hash } : [];
    });
    const lastGood = Object.entries(good?.objects ?? {}).map(([key, hash]) => ({ key, hash }));
    return [...new Map([...written, ...lastGood].map((version) => [versionKey(version), version])).values()];
  }

  /** A document that is missing or damaged is stored anew from what the set renders. */
  private async read(): Promise<Map<string, PlacedObject>> {
    const { ref, inline } = this.saved;
    const document = ref && (await this.readDocument(ref, inline));
    const isWhole = document !== undefined && contentsId(document.objects) === ref?.id;
    this.isLost = ref !== undefined && !isWhole;
    return byVersion(isWhole ? document.objects : []);
  }

  private async readDocument(ref: ContentsRef, inline: string | undefined): Promise<Document | undefined> {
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

function versionKey({ key, hash }: Version): string {
  return `${hash} ${key}`;
}

function byVersion(objects: readonly PlacedObject[]): Map<string, PlacedObject> {
  return new Map(objects.map((object) => [versionKey({ key: objectKey(object), hash: object.hash }), object]));
}

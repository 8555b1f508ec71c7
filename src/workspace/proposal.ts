import type { Binding } from '../api/binding.js';
import type { AddonCatalog } from '../api/catalog.js';
import { CLUSTER_GROUP, type Cluster } from '../api/cluster.js';
import { BINDING_KIND, CATALOG_KIND, GROUP, SET_KIND } from '../api/names.js';
import { describeObject, groupOf, type DataObject, type KubeObject, type NamespacedName } from '../api/object.js';
import type { ResourceSet } from '../api/set.js';
import { isJsonObject, sameJson, type Json, type JsonObject } from '../lib/json.js';
import type { Path } from '../manifests/yaml/reader.js';
import type { CatalogFolder, FileObject, Finding, LocatedMessage, UserFiles } from './findings.js';
import { validateObject } from './validation.js';

/** An object of any kind. Only a ConfigMap or a Secret has the fields for data. */
type WrittenObject = DataObject & { stringData?: Record<string, string | null> };

/** A creation time later than that of any object on a server. */
const NOT_YET = '9999-01-01T00:00:00Z';

/** Maps in which a null has a meaning, so the API server preserves it. */
const FREE_FORM = new Set(['values', 'value', 'merge']);

/** What a user's files would put on the management cluster. An invalid object is left out. */
export class Proposal {
  readonly findings: Finding[];
  readonly folders: CatalogFolder[];
  readonly roots: string[];
  private readonly objects = new Map<string, KubeObject>();
  private readonly written = new Map<string, FileObject>();
  private readonly invalid = new Set<string>();

  /** `namespace` is the default for objects that have none. */
  constructor(
    { written, catalogs, findings, roots = [] }: UserFiles,
    readonly namespace: string,
  ) {
    this.findings = [...findings];
    this.folders = catalogs;
    this.roots = roots;
    for (const fileObject of written) this.admit(fileObject);
  }

  get sets(): ResourceSet[] {
    return this.all(GROUP, SET_KIND.kind);
  }

  get bindings(): Binding[] {
    return this.all(GROUP, BINDING_KIND.kind);
  }

  get catalogs(): AddonCatalog[] {
    return this.all(GROUP, CATALOG_KIND.kind);
  }

  get clusters(): Cluster[] {
    return this.all(CLUSTER_GROUP, 'Cluster');
  }

  get everything(): KubeObject[] {
    return [...this.objects.values()];
  }

  all<T extends KubeObject>(group: string, kind: string): T[] {
    const objects = [...this.objects.values()] as T[];
    return objects.filter((object) => object.kind === kind && groupOf(object.apiVersion) === group);
  }

  find<T extends KubeObject>(group: string, kind: string, name: NamespacedName): T | undefined {
    return this.objects.get(keyFor(group, kind, name)) as T | undefined;
  }

  /** Whether the files have such an object, in any API group. */
  hasAny(kind: string, name: NamespacedName): boolean {
    return [...this.objects.keys()].some((key) => key.endsWith(keyFor('', kind, name)));
  }

  /** Whether the files have the object, but with an error that is among the findings. */
  isInvalid(group: string, kind: string, name: NamespacedName): boolean {
    return this.invalid.has(keyFor(group, kind, name));
  }

  fileObjectOf(group: string, kind: string, name: NamespacedName): FileObject | undefined {
    return this.written.get(keyFor(group, kind, name));
  }

  /** The message at the file and line of an object's field. Undefined if the object is not in the files. */
  locate({ apiVersion, kind, metadata }: KubeObject, path: Path, message: string): LocatedMessage | undefined {
    const written = this.fileObjectOf(groupOf(apiVersion), kind, metadata);
    return written && { file: written.file, line: written.lineOf(...path), message };
  }

  /** Validates an object of the files as the API server would, and adds it if it passes. */
  private admit(fileObject: FileObject): void {
    const isOutfitterKind = groupOf(fileObject.object.apiVersion as string) === GROUP;
    const written = isOutfitterKind
      ? { ...fileObject, object: withoutNulls(fileObject.object) as JsonObject }
      : fileObject;
    const errors = validateObject(written);
    const isValid = errors.length === 0;
    // A patch need not be valid on its own.
    if (!isValid && written.mayBePartial) return;

    const object = withServerMetadata(written.object, this.namespace);
    const key = keyFor(groupOf(object.apiVersion), object.kind, object.metadata);
    if (!isValid) {
      this.findings.push(...errors);
      this.invalid.add(key);
      return;
    }
    // SOPS leaves a Secret's values encrypted.
    if ('sops' in object) return;
    this.add(key, withStoredData(object), written);
  }

  /** The last definition of an object wins, except that one which may be partial never replaces another. */
  private add(key: string, object: KubeObject, written: FileObject): void {
    const earlier = this.written.get(key);
    if (earlier && written.mayBePartial) return;
    if (earlier && !earlier.mayBePartial && isReadByOutfitter(object) && !sameJson(this.objects.get(key), object)) {
      const message = `${describeObject({ kind: object.kind, ...object.metadata })} is also in ${earlier.file}:${earlier.lineOf()}, with other content`;
      this.findings.push({ file: written.file, line: written.lineOf(), severity: 'error', message });
    }
    this.objects.set(key, object);
    this.written.set(key, written);
  }
}

function isReadByOutfitter(object: KubeObject): boolean {
  return [GROUP, CLUSTER_GROUP].includes(groupOf(object.apiVersion)) || 'data' in object;
}

function keyFor(group: string, kind: string, { namespace, name }: NamespacedName): string {
  return `${group}/${kind}/${namespace}/${name}`;
}

/** The object with the metadata that an API server would give it. */
function withServerMetadata(written: JsonObject, defaultNamespace: string): WrittenObject {
  const object = written as unknown as WrittenObject;
  const namespace = object.kind === 'Namespace' ? '' : object.metadata.namespace || defaultNamespace;
  const uid = `file/${namespace}/${object.metadata.name}`;
  return {
    ...object,
    metadata: { ...object.metadata, namespace, uid, resourceVersion: '', creationTimestamp: NOT_YET },
  };
}

/** A valid ConfigMap or Secret as an API server would store it, with `stringData` moved into `data`. */
function withStoredData({ stringData, ...object }: WrittenObject): DataObject {
  if (object.apiVersion !== 'v1' || !['ConfigMap', 'Secret'].includes(object.kind)) return object;
  const data = Object.fromEntries([
    ...Object.entries(object.data ?? {}).map(([key, text]) => [key, text ?? '']),
    ...Object.entries(stringData ?? {}).map(([key, text]) => [key, Buffer.from(text ?? '').toString('base64')]),
  ]) as Record<string, string>;
  return { type: 'Opaque', ...object, data, binaryData: object.binaryData ?? {} };
}

/** The API server drops a field that is null. */
function withoutNulls(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isJsonObject(value)) return value;
  const fields = Object.entries(value).filter(([key, item]) => item !== null || key === 'value');
  return Object.fromEntries(fields.map(([key, item]) => [key, FREE_FORM.has(key) ? item : withoutNulls(item)]));
}

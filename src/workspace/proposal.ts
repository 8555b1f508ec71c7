import type { Binding } from '../api/binding.js';
import type { AddonCatalog } from '../api/catalog.js';
import { CLUSTER_GROUP, type Cluster } from '../api/cluster.js';
import { BINDING_KIND, CATALOG_KIND, GROUP, SET_KIND } from '../api/names.js';
import { describeObject, groupOf, type DataObject, type KubeObject, type NamespacedName } from '../api/object.js';
import type { ResourceSet } from '../api/set.js';
import { isJsonObject, sameJson, type Json, type JsonObject } from '../lib/json.js';
import type { Path } from '../manifests/yaml/reader.js';
import type { CatalogFolder, Finding, Located, UserFiles, Written } from './findings.js';
import { validateObject } from './validation.js';

/** A creation time later than that of any object on a server. */
const NOT_YET = '9999-01-01T00:00:00Z';

/** Maps in which a null has a meaning, so the API server keeps it. */
const FREE_FORM = new Set(['values', 'value', 'merge']);

/** What a user's files would put on the management cluster. An invalid object is left out. */
export class Proposal {
  readonly findings: Finding[];
  readonly folders: CatalogFolder[];
  readonly roots: string[];
  private readonly objects = new Map<string, KubeObject>();
  private readonly written = new Map<string, Written>();
  private readonly invalid = new Set<string>();

  /** `namespace` is for the objects that name none. */
  constructor(
    { written, catalogs, findings, roots = [] }: UserFiles,
    readonly namespace: string,
  ) {
    this.findings = [...findings];
    this.folders = catalogs;
    this.roots = roots;
    for (const one of written) {
      const isOurs = groupOf(one.object.apiVersion as string) === GROUP;
      const given = isOurs ? { ...one, object: withoutNulls(one.object) as JsonObject } : one;
      const errors = validateObject(given);
      if (one.mayBePartial && errors.length > 0) continue;
      const object = asStored(given.object, namespace, errors.length === 0);
      const key = keyFor(groupOf(object.apiVersion), object.kind, object.metadata);
      this.findings.push(...errors);
      if (errors.length > 0) this.invalid.add(key);
      // SOPS leaves a Secret's values encrypted.
      else if (!('sops' in object)) this.add(key, object, given);
    }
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

  fileObjectOf(group: string, kind: string, name: NamespacedName): Written | undefined {
    return this.written.get(keyFor(group, kind, name));
  }

  /** The message at the file and line of an object's field. Undefined if the object is not in the files. */
  locate({ apiVersion, kind, metadata }: KubeObject, path: Path, message: string): Located | undefined {
    const written = this.fileObjectOf(groupOf(apiVersion), kind, metadata);
    return written && { file: written.file, line: written.lineOf(...path), message };
  }

  private add(key: string, object: KubeObject, given: Written): void {
    const first = this.written.get(key);
    const isRead = [GROUP, CLUSTER_GROUP].includes(groupOf(object.apiVersion)) || 'data' in object;
    if (first && given.mayBePartial) return;
    if (first && !first.mayBePartial && isRead && !sameJson(this.objects.get(key), object)) {
      const message = `${describeObject({ kind: object.kind, ...object.metadata })} is also in ${first.file}:${first.lineOf()}, with other content`;
      this.findings.push({ file: given.file, line: given.lineOf(), severity: 'error', message });
    }
    this.objects.set(key, object);
    this.written.set(key, given);
  }
}

function keyFor(group: string, kind: string, { namespace, name }: NamespacedName): string {
  return `${group}/${kind}/${namespace}/${name}`;
}

/** The object as an API server would store it. */
function asStored(written: JsonObject, fallback: string, isValid: boolean): KubeObject {
  const { stringData, ...object } = written as unknown as DataObject & { stringData?: Record<string, string | null> };
  const namespace = object.kind === 'Namespace' ? '' : object.metadata.namespace || fallback;
  const uid = `file/${namespace}/${object.metadata.name}`;
  const metadata = { ...object.metadata, namespace, uid, resourceVersion: '', creationTimestamp: NOT_YET };
  if (!isValid || object.apiVersion !== 'v1' || !['ConfigMap', 'Secret'].includes(object.kind))
    return { ...object, metadata };
  const data = Object.fromEntries([
    ...Object.entries(object.data ?? {}).map(([key, text]) => [key, text ?? '']),
    ...Object.entries(stringData ?? {}).map(([key, text]) => [key, Buffer.from(text ?? '').toString('base64')]),
  ]) as Record<string, string>;
  const stored: DataObject = { type: 'Opaque', ...object, metadata, data, binaryData: object.binaryData ?? {} };
  return stored;
}

/** The API server drops a field that is null. */
function withoutNulls(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isJsonObject(value)) return value;
  const kept = Object.entries(value).filter(([key, item]) => item !== null || key === 'value');
  return Object.fromEntries(kept.map(([key, item]) => [key, FREE_FORM.has(key) ? item : withoutNulls(item)]));
}

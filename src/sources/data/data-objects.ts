import { Label, SecretType } from '../../api/names.js';
import type { DataObject, NamespacedName } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import type { ValuesSource } from '../../api/set.js';
import { hasCode } from '../../kube/errors.js';
import type { OnDemand } from '../../kube/on-demand.js';
import { sha256, type JsonObject } from '../../lib/json.js';
import { inputProblem, within } from '../../manifests/errors.js';
import type { SourceFile } from '../../manifests/job.js';
import { decodeText } from '../../manifests/text.js';
import type { Track } from '../../runtime/dependencies.js';

export type DataKind = 'ConfigMap' | 'Secret';

export interface DataRef extends NamespacedName {
  kind: DataKind;
}

/** The files of an object, by key. */
type Texts = Map<string, Omit<SourceFile, 'template'>>;

/** Reads ConfigMaps and Secrets for sets. A Secret must opt in, or writing a set would give access to any Secret. */
export class DataObjects {
  private readonly texts = new WeakMap<DataObject, Texts | Problem>();

  /** `onUse` is called with each object that a set was allowed to read. `absence` ends the message for a missing one. */
  constructor(
    private readonly collections: Record<DataKind, Pick<OnDemand<DataObject>, 'get'>>,
    private readonly onUse?: (object: DataObject) => void,
    private readonly absence = (namespace: string): string => `does not exist in namespace ${namespace}`,
  ) {}

  /** Reads each key of the object as a file, in sorted order. */
  async files(ref: DataRef, template: boolean, track: Track): Promise<SourceFile[] | Problem> {
    const texts = await this.read(ref, track, ({ type }) =>
      type === SecretType.resourceSet
        ? undefined
        : `has the type ${type}; a source must have the type ${SecretType.resourceSet}`,
    );
    return isProblem(texts) ? texts : [...texts.values()].map((file) => ({ ...file, template }));
  }

  /** Reads each key of the object as a string. */
  async values(ref: DataRef, track: Track): Promise<{ data: JsonObject } | Problem> {
    const texts = await this.read(ref, track, ({ type, metadata }) =>
      type === SecretType.resourceSet || metadata.labels?.[Label.values] === 'true'
        ? undefined
        : `may not be read for values: it needs the label ${Label.values}=true or the type ${SecretType.resourceSet}`,
    );
    return isProblem(texts) ? texts : { data: Object.fromEntries([...texts].map(([key, { text }]) => [key, text])) };
  }

  /** A Secret's UID, which only those who may read the Secret know. Undefined for a Secret that is read from a file. */
  async secretUid(name: NamespacedName): Promise<string | undefined> {
    return (await this.collections.Secret.get(name))?.metadata.uid;
  }

  private async read(
    ref: DataRef,
    track: Track,
    whyForbidden: (secret: DataObject) => string | undefined,
  ): Promise<Texts | Problem> {
    const name = `${ref.kind} ${ref.name}`;
    track(dataKey(ref));
    let object: DataObject | undefined;
    try {
      object = await this.collections[ref.kind].get(ref);
    } catch (error) {
      if (!hasCode(error, 400, 403)) throw error;
      return newProblem('SourceUnreadable', `${name} cannot be read: ${error.message}`);
    }
    if (!object) return newProblem('SourceNotFound', `${name} ${this.absence(ref.namespace)}`);
    const forbidden = ref.kind === 'Secret' ? whyForbidden(object) : undefined;
    if (forbidden) return newProblem('WrongSecretType', `${name} ${forbidden}`);
    this.onUse?.(object);
    const texts = this.texts.get(object) ?? decode(ref, object);
    this.texts.set(object, texts);
    return texts;
  }
}

/** The object's key in the dependency tracker. */
export function dataKey({ kind, namespace, name }: DataRef): string {
  return `${kind}/${namespace}/${name}`;
}

/** `kubectl create configmap` puts a UTF-16 file in `binaryData`, so that is read too. */
function decode({ kind, name }: DataRef, { data = {}, binaryData = {} }: DataObject): Texts | Problem {
  const texts: Texts = new Map();
  try {
    const entries = Object.entries({ ...data, ...binaryData }).sort(([a], [b]) => (a < b ? -1 : 1));
    for (const [key, content] of entries) {
      const label = { place: `${kind} ${name}, key ${key}`, origin: { entry: { kind, name }, file: key } };
      const encoded = kind === 'Secret' || Object.hasOwn(binaryData, key);
      const text = encoded ? within(label, () => decodeText(Buffer.from(content, 'base64'))) : content;
      texts.set(key, { ...label, text, digest: sha256(text) });
    }
    return texts;
  } catch (error) {
    return { ...inputProblem(error), reason: 'SourceUnreadable' };
  }
}

/** What one item of `valuesFrom` adds. */
export interface ReadValues {
  values: JsonObject;
  /** The values that came from a Secret. */
  secrets: string[];
}

export async function readValuesFrom(
  objects: DataObjects,
  { kind, name, as, optional }: ValuesSource,
  namespace: string,
  track: Track,
): Promise<ReadValues | Problem> {
  const read = await objects.values({ kind, namespace, name }, track);
  if (isProblem(read)) {
    if (read.reason === 'SourceNotFound' && optional) return { values: {}, secrets: [] };
    return { ...read, message: `valuesFrom: ${read.message}`, origin: { field: { of: 'set', name: 'valuesFrom' } } };
  }
  const secrets = kind === 'Secret' ? (Object.values(read.data) as string[]) : [];
  return { values: as === undefined ? read.data : { [as]: read.data }, secrets };
}

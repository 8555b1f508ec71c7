import { sha256, type JsonObject } from '../api/json.js';
import { Label, SecretType } from '../api/names.js';
import type { DataObject, NamespacedName } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { hasCode } from '../kube/errors.js';
import type { OnDemand } from '../kube/on-demand.js';
import { InputError, within } from '../render/errors.js';
import type { SourceFile } from '../render/job.js';
import { decodeText } from '../render/text.js';
import type { Track } from '../runtime/dependencies.js';

export type DataKind = 'ConfigMap' | 'Secret';

export interface DataRef extends NamespacedName {
  kind: DataKind;
}

type Text = Omit<SourceFile, 'template'> & { key: string };

/** Reads ConfigMaps and Secrets for sets. The right to write a set is not the right to read any Secret. */
export class DataObjects {
  private readonly texts = new WeakMap<DataObject, Text[] | Problem>();

  /** `onUse` sees each object that a set was allowed to read. */
  constructor(
    private readonly collections: Record<DataKind, Pick<OnDemand<DataObject>, 'get'>>,
    private readonly onUse?: (object: DataObject) => void,
  ) {}

  /** Each key as a file, in sorted order. */
  async files(ref: DataRef, template: boolean, track: Track): Promise<SourceFile[] | Problem> {
    const texts = await this.read(ref, track, ({ type }) =>
      type === SecretType.resourceSet
        ? undefined
        : `has the type ${type}; a source must have the type ${SecretType.resourceSet}`,
    );
    return isProblem(texts) ? texts : texts.map(({ place, text, digest }) => ({ place, text, digest, template }));
  }

  /** Each key as a string. */
  async values(ref: DataRef, track: Track): Promise<{ data: JsonObject } | Problem> {
    const texts = await this.read(ref, track, ({ type, metadata }) =>
      type === SecretType.resourceSet || metadata.labels?.[Label.values] === 'true'
        ? undefined
        : `may not be read for values: it needs the label ${Label.values}=true or the type ${SecretType.resourceSet}`,
    );
    return isProblem(texts) ? texts : { data: Object.fromEntries(texts.map(({ key, text }) => [key, text])) };
  }

  private async read(
    ref: DataRef,
    track: Track,
    objection: (secret: DataObject) => string | undefined,
  ): Promise<Text[] | Problem> {
    const name = `${ref.kind} ${ref.name}`;
    track(dataKey(ref));
    let object: DataObject | undefined;
    try {
      object = await this.collections[ref.kind].get(ref);
    } catch (error) {
      if (!hasCode(error, 400, 403)) throw error;
      return { reason: 'SourceUnreadable', message: `${name} cannot be read: ${error.message}` };
    }
    if (!object) return { reason: 'SourceNotFound', message: `${name} does not exist in namespace ${ref.namespace}` };
    const refusal = ref.kind === 'Secret' ? objection(object) : undefined;
    if (refusal) return { reason: 'WrongSecretType', message: `${name} ${refusal}` };
    this.onUse?.(object);
    const texts = this.texts.get(object) ?? decode(name, ref.kind, object);
    this.texts.set(object, texts);
    return texts;
  }
}

/** The input that changes with the object. */
export function dataKey({ kind, namespace, name }: DataRef): string {
  return `${kind}/${namespace}/${name}`;
}

/** `kubectl create configmap` puts a UTF-16 file in `binaryData`, so that is read too. */
function decode(name: string, kind: DataKind, { data = {}, binaryData = {} }: DataObject): Text[] | Problem {
  const contents = Object.entries({ ...data, ...binaryData }).sort(([a], [b]) => (a < b ? -1 : 1));
  try {
    return contents.map(([key, content]) => {
      const place = `${name}, key ${key}`;
      const encoded = kind === 'Secret' || Object.hasOwn(binaryData, key);
      const text = encoded ? within(place, () => decodeText(Buffer.from(content, 'base64'))) : content;
      return { key, place, text, digest: sha256(text) };
    });
  } catch (error) {
    if (error instanceof InputError) return { reason: 'SourceUnreadable', message: error.message };
    throw error;
  }
}

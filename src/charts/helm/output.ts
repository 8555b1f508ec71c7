import jsonPatch from 'fast-json-patch';
import { Annotation } from '../../api/names.js';
import { groupKindOf } from '../../api/object.js';
import type { Origin } from '../../api/reasons.js';
import { differences, isJsonObject, stringAt, type JsonObject } from '../../lib/json.js';
import { within, type Labelled } from '../../manifests/errors.js';
import type { FileReader } from '../../manifests/file-reader.js';
import {
  lookupMarkOf,
  templateOf,
  type ChartOutput,
  type RenderedObject,
  type RenderedRelease,
} from '../../manifests/job.js';
import { wordsOf } from '../../manifests/redact.js';

/** Which parts of an object its chart generated or looked up. */
export type ChartMarks = Pick<RenderedObject, 'generated' | 'randomName' | 'lookedUp' | 'lookedUpValues' | 'anonymous'>;

interface ChartObject extends Labelled, ChartMarks {
  object: JsonObject;
  /** It is from a `crds` folder, where no annotation makes it a hook. */
  inCrdsFolder: boolean;
}

const CRDS_FOLDER = /^([^/]+\/)?(charts\/[^/]+\/)*crds\//;

/** What Helm printed, as objects in the release's namespace. */
export function chartObjects(
  reader: FileReader,
  output: ChartOutput,
  namespace: string,
  origin: Origin,
): ChartObject[] {
  const { files, input, stableNames } = output;
  const again = output.again?.length === files.length ? output.again : undefined;
  const all = files.flatMap((file, at) =>
    within({ ...file, origin }, () => {
      const other = again?.[at];
      const twins = other && other.digest !== file.digest ? reader.read(other, {}) : [];
      const template = templateOf(file.text) ?? '';
      const inCrdsFolder = CRDS_FOLDER.test(template) && !template.startsWith('templates/');
      return reader.read(file, {}).map(({ object: read }, index): ChartObject => {
        const twin = twins[index]?.object;
        const generated = twin ? differences(read, twin).filter((path) => path !== '/metadata/name') : [];
        const own = read.metadata as { name: string; namespace?: string };
        const twinName = stringAt(twin, 'metadata', 'name') ?? own.name;
        const name = stableNames ? stableName(own.name, twinName, input) : own.name;
        const named = name === own.name ? read : { ...read, metadata: { ...own, name } };
        const isAnonymous = wordsOf(`${name} ${own.namespace || namespace}`).some((word) =>
          file.lookedUp?.includes(word),
        );
        return {
          object: reader.inNamespace(named, namespace),
          place: file.place,
          origin,
          inCrdsFolder,
          generated: generated.length > 0 ? generated : undefined,
          randomName: (!stableNames && twinName !== own.name) || undefined,
          lookedUp: file.lookedUp && true,
          lookedUpValues: file.lookedUp && lookedUpValuesIn(read, new Set(file.lookedUp)),
          anonymous: isAnonymous || undefined,
        };
      });
    }),
  );
  return withoutShadowedCrds(all);
}

/**
 * Charts keep a password by looking it up in the Secret that they render. A ConfigMap's value counts only if all of it
 * was looked up, so that a configuration file which mentions something of the cluster's is still repaired.
 */
function lookedUpValuesIn(object: JsonObject, marks: ReadonlySet<string>): string[] | undefined {
  if (object.apiVersion !== 'v1' || (object.kind !== 'Secret' && object.kind !== 'ConfigMap')) return undefined;
  const isMarked = (word: string): boolean => marks.has(lookupMarkOf(word));
  const pointers: string[] = [];
  for (const field of ['data', 'stringData', 'binaryData']) {
    const values = object[field];
    for (const [key, value] of Object.entries(isJsonObject(values) ? values : {})) {
      const words = typeof value === 'string' ? wordsOf(value) : [];
      const isLookedUp = words.some(isMarked) && (object.kind === 'Secret' || words.every(isMarked));
      if (isLookedUp) pointers.push(sentPointer(object, `/${field}/${jsonPatch.escapePathComponent(key)}`));
    }
  }
  return pointers.length > 0 ? pointers : undefined;
}

/** A Secret's `stringData` is sent as `data`. */
export function sentPointer(object: JsonObject, pointer: string): string {
  return object.kind === 'Secret' ? pointer.replace(/^\/stringData\//, '/data/') : pointer;
}

/** Helm skips a CRD in `crds` that exists. So the first copy counts, unless a template has the CRD too. */
function withoutShadowedCrds(all: ChartObject[]): ChartObject[] {
  const idOf = ({ object }: ChartObject): string => `${groupKindOf(object)}/${stringAt(object, 'metadata', 'name')}`;
  const seen = new Set(all.filter((one) => !one.inCrdsFolder && hookEvents(one.object).length === 0).map(idOf));
  return all.filter((one) => {
    if (!one.inCrdsFolder || one.object.kind !== 'CustomResourceDefinition') return true;
    return !seen.has(idOf(one)) && seen.add(idOf(one));
  });
}

/** Replaces a name's random suffix with one derived from the inputs. */
function stableName(name: string, twin: string, input: string): string {
  if (twin === name) return name;
  const others = twin.split('-');
  const parts = name.split('-');
  const firstRandom = parts.findIndex((part, index) => part !== others[index]);
  return [...parts.slice(0, Math.max(firstRandom, 0)), `r${input.slice(0, 4)}`].join('-');
}

export interface SealedDraft {
  object: JsonObject;
  sealed: RenderedObject;
  inCrdsFolder?: boolean;
}

/** For an object from a chart. */
export function isHook({ object, inCrdsFolder }: Omit<SealedDraft, 'sealed'>): boolean {
  return !inCrdsFolder && hookEvents(object).length > 0;
}

/** Takes the charts' hooks out, and marks the CRDs that wait for them. One that a hook is an instance of cannot wait. */
export function separateHooks(all: readonly SealedDraft[]): { objects: SealedDraft[]; hooks: SealedDraft[] } {
  const hooks = new Set(all.filter((one) => one.sealed.release !== undefined && isHook(one)));
  const hookKinds = new Set([...hooks].map(({ sealed }) => sealed.kind));
  const objects = all
    .filter((one) => !hooks.has(one))
    .map((one): SealedDraft => {
      const { sealed, inCrdsFolder } = one;
      const waits = inCrdsFolder === false && sealed.defines && !hookKinds.has(sealed.defines.kind);
      return waits ? { ...one, sealed: { ...sealed, afterHooks: true } } : one;
    });
  return { objects, hooks: [...hooks] };
}

/** The Helm events that the object is a hook for. Empty if it is not a hook. */
function hookEvents(object: JsonObject): string[] {
  return listIn(object, Annotation.helmHook);
}

/** By weight, then by name, as Helm runs them. */
export function hooksInOrder(hooks: readonly SealedDraft[]): RenderedRelease['hooks'] {
  const weightOf = (object: JsonObject): number =>
    Number(/^[-+]?\d+$/.exec(stringAt(object, 'metadata', 'annotations', 'helm.sh/hook-weight') ?? '')?.[0] ?? 0);
  const byName = (a: RenderedObject, b: RenderedObject): number => Number(a.name > b.name) - Number(a.name < b.name);
  return hooks
    .toSorted((a, b) => weightOf(a.object) - weightOf(b.object) || byName(a.sealed, b.sealed))
    .map(({ object, sealed }) => {
      const { apiVersion, kind, namespace, name, body, hash, place, sensitive, expires, lookedUp, anonymous } = sealed;
      const policy = listIn(object, 'helm.sh/hook-delete-policy');
      const content = { apiVersion, kind, namespace, name, body, hash, place, sensitive, expires, lookedUp, anonymous };
      return {
        ...content,
        isGenerated: sealed.generated && true,
        events: hookEvents(object),
        deleteOnSuccess: policy.includes('hook-succeeded'),
        deleteOnFailure: policy.includes('hook-failed') || undefined,
        keepsEarlier: (policy.length > 0 && !policy.includes('before-hook-creation')) || undefined,
      };
    });
}

function listIn(object: JsonObject, annotation: string): string[] {
  const text = stringAt(object, 'metadata', 'annotations', annotation);
  return text?.split(',').map((item) => item.trim().toLowerCase()) ?? [];
}

// Turns what Helm printed into objects: marks what the chart generated or looked up, and tells its hooks from the rest.
import jsonPatch from 'fast-json-patch';
import { Annotation } from '../../api/names.js';
import { groupKindOf } from '../../api/object.js';
import type { Origin } from '../../api/reasons.js';
import { sameEntry, type EntryId } from '../../api/set.js';
import { objectKey } from '../../inventory/objects.js';
import { differences, isJsonObject, stringAt, type JsonObject } from '../../lib/json.js';
import { within, type Labelled } from '../../manifests/errors.js';
import type { FileReader } from '../../manifests/file-reader.js';
import {
  readTemplatePath,
  toLookupMark,
  type ChartFile,
  type ChartOutput,
  type ChartSource,
  type RenderedObject,
  type RenderedRelease,
} from '../../manifests/job.js';
import { splitIntoWords } from '../../manifests/redact.js';

/** Which parts of an object its chart generated or looked up. */
export type ChartMarks = Pick<RenderedObject, 'generated' | 'randomName' | 'lookedUp' | 'lookedUpValues' | 'anonymous'>;

interface ChartObject extends Labelled, ChartMarks {
  object: JsonObject;
  /** The object is from a `crds` folder, where no annotation makes it a hook. */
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
  const { files } = output;
  const again = output.again?.length === files.length ? output.again : undefined;
  const all = files.flatMap((file, at) =>
    within({ ...file, origin }, () => {
      // An object's twin is the same object in Helm's second run. Twins are read only if that run printed another text.
      const secondRun = again?.[at];
      const twins = secondRun && secondRun.digest !== file.digest ? reader.read(secondRun, {}) : [];
      const inCrdsFolder = isFromCrdsFolder(file);
      return reader.read(file, {}).map(({ object: printed }, index): ChartObject => {
        const twin = twins[index]?.object;
        const named = output.stableNames ? withStableName(printed, twin, output.input) : printed;
        return {
          object: reader.inNamespace(named, namespace),
          place: file.place,
          origin,
          inCrdsFolder,
          generated: generatedPointers(printed, twin),
          randomName: (!output.stableNames && twinName(printed, twin) !== metadataOf(printed).name) || undefined,
          lookedUp: file.lookedUp && true,
          lookedUpValues: file.lookedUp && lookedUpValuesIn(printed, new Set(file.lookedUp)),
          anonymous: hasLookedUpName(named, namespace, file) || undefined,
        };
      });
    }),
  );
  return withoutShadowedCrds(all);
}

function isFromCrdsFolder({ text }: ChartFile): boolean {
  const template = readTemplatePath(text) ?? '';
  return CRDS_FOLDER.test(template) && !template.startsWith('templates/');
}

function metadataOf(object: JsonObject): { name: string; namespace?: string } {
  return object.metadata as { name: string; namespace?: string };
}

/** The name that the object had in Helm's second run. */
function twinName(object: JsonObject, twin: JsonObject | undefined): string {
  return stringAt(twin, 'metadata', 'name') ?? metadataOf(object).name;
}

/** The fields other than the name that differ between the two runs. Undefined if there are none. */
function generatedPointers(object: JsonObject, twin: JsonObject | undefined): string[] | undefined {
  const pointers = twin ? differences(object, twin).filter((path) => path !== '/metadata/name') : [];
  return pointers.length > 0 ? pointers : undefined;
}

function withStableName(object: JsonObject, twin: JsonObject | undefined, input: string): JsonObject {
  const metadata = metadataOf(object);
  const name = stableName(metadata.name, twinName(object, twin), input);
  return name === metadata.name ? object : { ...object, metadata: { ...metadata, name } };
}

function hasLookedUpName(object: JsonObject, releaseNamespace: string, { lookedUp }: ChartFile): boolean {
  const { name, namespace } = metadataOf(object);
  return splitIntoWords(`${name} ${namespace || releaseNamespace}`).some((word) => lookedUp?.includes(word));
}

/**
 * Charts preserve a password by looking it up in the Secret that they render. A ConfigMap's value counts only if all of it
 * was looked up, so that a configuration file which mentions something of the cluster's is still repaired.
 */
function lookedUpValuesIn(object: JsonObject, marks: ReadonlySet<string>): string[] | undefined {
  if (object.apiVersion !== 'v1' || (object.kind !== 'Secret' && object.kind !== 'ConfigMap')) return undefined;
  const isMarked = (word: string): boolean => marks.has(toLookupMark(word));
  const pointers: string[] = [];
  for (const field of ['data', 'stringData', 'binaryData']) {
    const values = object[field];
    for (const [key, value] of Object.entries(isJsonObject(values) ? values : {})) {
      const words = typeof value === 'string' ? splitIntoWords(value) : [];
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
  const templated = all.filter(({ inCrdsFolder, object }) => !inCrdsFolder && hookEvents(object).length === 0);
  const seen = new Set(templated.map(idOf));
  return all.filter((candidate) => {
    if (!candidate.inCrdsFolder || candidate.object.kind !== 'CustomResourceDefinition') return true;
    const isFirst = !seen.has(idOf(candidate));
    seen.add(idOf(candidate));
    return isFirst;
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

/** Whether an object from a chart is a hook. */
export function isHook({ object, inCrdsFolder }: Omit<SealedDraft, 'sealed'>): boolean {
  return !inCrdsFolder && hookEvents(object).length > 0;
}

/**
 * Takes the charts' hooks out, and marks the CRDs that wait for them and the objects that share a name with one. A CRD
 * cannot wait if a hook is of its kind.
 */
export function separateHooks(all: readonly SealedDraft[]): { objects: SealedDraft[]; hooks: SealedDraft[] } {
  const hooks = new Set(all.filter((draft) => draft.sealed.release !== undefined && isHook(draft)));
  const hookKinds = new Set([...hooks].map(({ sealed }) => sealed.kind));
  const objects = all
    .filter((draft) => !hooks.has(draft))
    .map((draft): SealedDraft => {
      const { sealed, inCrdsFolder } = draft;
      const waits = inCrdsFolder === false && sealed.defines && !hookKinds.has(sealed.defines.kind);
      return waits ? { ...draft, sealed: { ...sealed, afterHooks: true } } : draft;
    })
    .map((draft) => withNamesakes(draft, hooks));
  return { objects, hooks: [...hooks] };
}

function withNamesakes(draft: SealedDraft, hooks: ReadonlySet<SealedDraft>): SealedDraft {
  const { sealed } = draft;
  if (sealed.release === undefined || !hooks.size) return draft;
  const namesakes = [...hooks]
    .map((hook) => hook.sealed)
    .filter((hook) => hook.name === sealed.name && objectKey(hook) === objectKey(sealed))
    .filter((hook) => sameEntry(hook.entry, sealed.entry));
  return namesakes.length > 0 ? { ...draft, sealed: { ...sealed, namesakes } } : draft;
}

/** The Helm events that the object is a hook for. Empty if it is not a hook. */
function hookEvents(object: JsonObject): string[] {
  return listIn(object, Annotation.helmHook);
}

/** The hooks in the order in which Helm runs them: by weight, then by name. */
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

/** The objects in Helm's output, less those that the chart's options leave out. */
export function objectsToInstall(
  reader: FileReader,
  chart: ChartSource,
  output: ChartOutput,
  entry: EntryId,
): ReturnType<typeof chartObjects> {
  const printed = chartObjects(reader, output, chart.namespace, { entry });
  return chart.hooks === 'Skip' ? printed.filter((object) => !isHook(object)) : printed;
}

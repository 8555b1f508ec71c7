import { copyJson, differences, isJsonObject, stepsOf, stringAt, type JsonObject } from '../api/json.js';
import { Annotation } from '../api/names.js';
import type { Origin } from '../api/reasons.js';
import { InputError, within, type Labelled } from './errors.js';
import type { FileReader } from './file-reader.js';
import type { ChartOutput, ChartRequest, RenderedObject, RenderedRelease } from './job.js';
import { ownValueAt } from './patches.js';

/** Aborts a render that needs a chart's output. The caller runs Helm and renders again. */
export class NeedsChart extends Error {
  constructor(readonly request: ChartRequest) {
    super(`needs ${request.place}`);
  }
}

interface ChartObject extends Labelled {
  object: JsonObject;
  /** Pointers to the values that differ between two runs. */
  generated?: string[];
}

/** What Helm printed, as objects in the release's namespace. */
export function chartObjects(
  reader: FileReader,
  { files, again, input }: ChartOutput,
  namespace: string,
  origin: Origin,
): ChartObject[] {
  if (again && again.length !== files.length) throw new InputError('the chart renders other objects in each run');
  return files.flatMap((file, at) =>
    within({ ...file, origin }, () => {
      const other = again?.[at];
      const twins = other && other.digest !== file.digest ? reader.read(other, {}) : [];
      return reader.read(file, {}).map(({ object: read }, index) => {
        const twin = twins[index]?.object;
        const generated = twin ? differences(read, twin).filter((path) => path !== '/metadata/name') : [];
        const own = read.metadata as JsonObject;
        const name = stableName(own.name as string, stringAt(twin, 'metadata', 'name'), input);
        const metadata = { ...own, name, namespace: own.namespace || namespace };
        const object = name === own.name && own.namespace ? read : { ...read, metadata };
        return { object, place: file.place, origin, generated: generated.length > 0 ? generated : undefined };
      });
    }),
  );
}

/** Replaces a name's random suffix with one derived from the inputs. Otherwise each restart would create an object. */
function stableName(name: string, twin: string | undefined, input: string): string {
  if (twin === undefined || twin === name) return name;
  const others = twin.split('-');
  const parts = name.split('-');
  const firstRandom = parts.findIndex((part, index) => part !== others[index]);
  return [...parts.slice(0, Math.max(firstRandom, 0)), `r${input.slice(0, 4)}`].join('-');
}

/** A copy without the values at the pointers. */
export function withoutValuesAt(object: JsonObject, pointers: readonly string[]): JsonObject {
  const copy = copyJson(object) as JsonObject;
  for (const pointer of pointers) {
    const last = stepsOf(pointer).at(-1) ?? '';
    const holder = ownValueAt(copy, pointer.slice(0, pointer.lastIndexOf('/')));
    if (Array.isArray(holder)) holder[Number(last)] = null;
    else if (isJsonObject(holder)) delete holder[last];
  }
  return copy;
}

/** The Helm events that the object is a hook for. Empty if it is not a hook. */
export function hookEvents(object: JsonObject): string[] {
  return listIn(object, Annotation.helmHook);
}

/** By weight, then by name, as Helm runs them. */
export function hooksInOrder(
  hooks: readonly { object: JsonObject; sealed: RenderedObject }[],
): RenderedRelease['hooks'] {
  const weightOf = (object: JsonObject): number => Number(listIn(object, 'helm.sh/hook-weight')[0]) || 0;
  const byName = (a: RenderedObject, b: RenderedObject): number => Number(a.name > b.name) - Number(a.name < b.name);
  return hooks
    .toSorted((a, b) => weightOf(a.object) - weightOf(b.object) || byName(a.sealed, b.sealed))
    .map(({ object, sealed: { apiVersion, kind, namespace, name, body, hash, place, sensitive, expires } }) => {
      const events = hookEvents(object);
      const deleteOnSuccess = listIn(object, 'helm.sh/hook-delete-policy').includes('hook-succeeded');
      return { apiVersion, kind, namespace, name, body, hash, place, sensitive, expires, events, deleteOnSuccess };
    });
}

function listIn(object: JsonObject, annotation: string): string[] {
  const text = stringAt(object, 'metadata', 'annotations', annotation);
  return text?.split(',').map((item) => item.trim().toLowerCase()) ?? [];
}

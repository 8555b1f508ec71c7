import { differences, stepsOf } from '../api/json-pointers.js';
import { copyJson, isJsonObject, stringAt, valueAt, type Json, type JsonObject } from '../api/json.js';
import { Annotation } from '../api/names.js';
import { InputError, within } from './errors.js';
import type { FileReader } from './file-reader.js';
import type { ChartOutput, ChartRequest, RenderedObject, RenderedRelease } from './job.js';

/** Ends a render that has come to a chart. The caller runs Helm and renders again. */
export class NeedsChart extends Error {
  constructor(readonly request: ChartRequest) {
    super(`needs ${request.place}`);
  }
}

export interface ChartObject {
  object: JsonObject;
  place: string;
  /** Pointers to the values that differ between two runs. */
  generated?: string[];
}

/** What Helm printed, as objects in the release's namespace. */
export function chartObjects(
  reader: FileReader,
  { files, again, input }: ChartOutput,
  namespace: string,
): ChartObject[] {
  if (again && again.length !== files.length) throw new InputError('the chart renders other objects in each run');
  return files.flatMap((file, at) =>
    within(file.place, () => {
      const other = again?.[at];
      const twins = other && other.digest !== file.digest ? reader.read(other, {}) : [];
      return reader.read(file, {}).map(({ object: read }, index) => {
        const twin = twins[index]?.object;
        const generated = twin ? differences(read, twin).filter((path) => path !== '/metadata/name') : [];
        const own = read.metadata as JsonObject;
        const name = steadyName(own.name as string, stringAt(twin, 'metadata', 'name'), input);
        const isSettled = name === own.name && Boolean(own.namespace);
        const object = isSettled
          ? read
          : { ...read, metadata: { ...own, name, namespace: own.namespace || namespace } };
        return { object, place: file.place, generated: generated.length > 0 ? generated : undefined };
      });
    }),
  );
}

/** A random suffix becomes one that follows the inputs, or each restart would make another object. */
function steadyName(name: string, twin: string | undefined, input: string): string {
  if (twin === undefined || twin === name) return name;
  const others = twin.split('-');
  const parts = name.split('-');
  return [
    ...parts.slice(
      0,
      Math.max(
        parts.findIndex((part, index) => part !== others[index]),
        0,
      ),
    ),
    `r${input.slice(0, 4)}`,
  ].join('-');
}

/** A copy without the values at the pointers. */
export function withoutValuesAt(object: JsonObject, pointers: readonly string[]): JsonObject {
  const copy = copyJson(object) as JsonObject;
  for (const steps of pointers.map(stepsOf)) {
    const last = steps.pop() ?? '';
    const holder = steps.reduce<Json | undefined>(
      (at, step) => (Array.isArray(at) ? at[Number(step)] : valueAt(at, step)),
      copy,
    );
    if (Array.isArray(holder)) holder[Number(last)] = null;
    else if (isJsonObject(holder)) delete holder[last];
  }
  return copy;
}

/** Helm's names for when a hook runs. None: it is no hook. */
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
    .map(({ object, sealed: { apiVersion, kind, namespace, name, body, hash, place, sensitive, expires } }) => ({
      apiVersion,
      kind,
      namespace,
      name,
      body,
      hash,
      place,
      sensitive,
      expires,
      events: hookEvents(object),
      deleteOnSuccess: listIn(object, 'helm.sh/hook-delete-policy').includes('hook-succeeded'),
    }));
}

function listIn(object: JsonObject, annotation: string): string[] {
  const text = stringAt(object, 'metadata', 'annotations', annotation);
  return text?.split(',').map((item) => item.trim().toLowerCase()) ?? [];
}

import { describeValueFile } from '../../api/layers.js';
import { describeEntry, sameEntry, type SetSpec } from '../../api/set.js';
import { isJsonObject, valueAt, type Json } from '../../lib/json.js';
import { filesOf, type Rendered, type Source } from '../../manifests/job.js';
import type { ReadValues } from './data-objects.js';

/** The inputs of a render that have no content at all, as messages name them. */
export interface EmptyInputs {
  entries: string[];
  /** Items of `valuesFrom`. An optional item that is missing counts. */
  values: string[];
  /** Items of `valueFiles`, likewise. */
  files?: string[];
}

/** Matches a line that is not blank, a comment or a document marker. */
const CONTENT = /^(?![^\S\n]*(---|\.\.\.)?[^\S\n]*(#.*)?$)/m;

/** A template or a chart that has content and renders nothing is not empty: it has been switched off. */
export function findEmptyInputs(
  { spec, pickedFiles }: { spec: SetSpec; pickedFiles: readonly object[] },
  sources: readonly Source[],
  valuesFrom: readonly ReadValues[],
  { objects, releases, patchedAway = [] }: Rendered,
): EmptyInputs {
  const isEmpty = (source: Source): boolean =>
    ![...releases, ...objects].some(({ entry }) => sameEntry(entry, source.entry)) &&
    !patchedAway.some((entry) => sameEntry(entry, source.entry)) &&
    !filesOf(source).some(({ template, text }) => template && CONTENT.test(text));
  return {
    entries: sources.filter(isEmpty).map(({ entry }) => describeEntry(entry)),
    values: (spec.valuesFrom ?? []).filter((_, index) => isBlank(valuesFrom[index]?.values)).map(describeEntry),
    files: (spec.valueFiles ?? [])
      .filter((_, index) => isBlank(valueAt(pickedFiles[index], 'values')))
      .map(describeValueFile),
  };
}

export function describeEmptyInputs({ entries = [], values = [], files = [] }: Partial<EmptyInputs> = {}): string[] {
  return [...entries, ...values.map((name) => `valuesFrom ${name}`), ...files];
}

function isBlank(value: Json | undefined): boolean {
  return isJsonObject(value) ? Object.values(value).every(isBlank) : typeof value === 'string' && value.trim() === '';
}

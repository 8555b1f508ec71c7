import { describeEntry, sameEntry, type SetSpec } from '../../api/set.js';
import { isJsonObject, type Json } from '../../lib/json.js';
import { filesOf, type Rendered, type Source } from '../../manifests/job.js';
import type { ValuesLayer } from './data-objects.js';

/** The inputs of a render that have no content at all, as messages name them. */
export interface EmptyInputs {
  entries: string[];
  /** Items of `valuesFrom`. An optional item that is missing counts. */
  values: string[];
}

/** Matches a line that is not blank, a comment or a document marker. */
const CONTENT = /^(?![^\S\n]*(---|\.\.\.)?[^\S\n]*(#.*)?$)/m;

/** A template or a chart that has content and renders nothing is not empty: it has been switched off. */
export function findEmptyInputs(
  spec: SetSpec,
  sources: readonly Source[],
  layers: readonly ValuesLayer[],
  { objects, releases, patchedAway = [] }: Rendered,
): EmptyInputs {
  const isEmpty = (source: Source): boolean =>
    ![...releases, ...objects].some(({ entry }) => sameEntry(entry, source.entry)) &&
    !patchedAway.some((entry) => sameEntry(entry, source.entry)) &&
    !filesOf(source).some(({ template, text }) => template && CONTENT.test(text));
  return {
    entries: sources.filter(isEmpty).map(({ entry }) => describeEntry(entry)),
    values: (spec.valuesFrom ?? []).filter((_, index) => isBlank(layers[index]?.values)).map(describeEntry),
  };
}

export function describeEmptyInputs({ entries = [], values = [] }: Partial<EmptyInputs> = {}): string[] {
  return [...entries, ...values.map((name) => `valuesFrom ${name}`)];
}

function isBlank(value: Json | undefined): boolean {
  return isJsonObject(value) ? Object.values(value).every(isBlank) : typeof value === 'string' && value.trim() === '';
}

// Names the parts in which two revisions differ.
import { describeValueFile } from '../api/layers.js';
import { isProblem } from '../api/reasons.js';
import { describeEntry, describeValuesSource, sameEntry, type EntryId } from '../api/set.js';
import { digestOf, sameJson, valueAt, type JsonObject } from '../lib/json.js';
import type { ClusterRevision } from './cluster-revision.js';
import { hashedPart, placeOfFile, revisedFields } from './digests.js';
import { asReleased } from './released-addons.js';
import type { Revision } from './revision.js';

const CONTROLLER_MIRRORS = "the controller's mirrors";

/** The entries, the layers, the value files and the other fields of the spec that differ, by name. */
export function changesBetween(before: Revision, after: Revision): string[] {
  const old = revisedFields(before.spec);
  const current = revisedFields(after.spec);
  const fields = Object.keys({ ...old, ...current }).filter(
    (key) => key !== 'resources' && !sameJson(valueAt(old, key), valueAt(current, key)),
  );
  const entries = [...after.spec.resources, ...before.spec.resources].filter((entry) =>
    hasChanged(before, after, entry),
  );
  const layers = differingKeys(layersByName(before), layersByName(after));
  const changes = [
    ...entries.map(describeEntry),
    ...fields.flatMap((key) => (key === 'layers' && layers.length > 0 ? layers : key)),
    ...differingKeys(valueFilesByName(before), valueFilesByName(after)),
  ];
  if (!sameJson(before.valuesFrom, after.valuesFrom)) changes.push('valuesFrom');
  if (before.mirrors && after.mirrors && !sameJson(before.mirrors, after.mirrors)) changes.push(CONTROLLER_MIRRORS);
  return [...new Set(changes)];
}

/** A digest of each part of the revision that a cluster gets, by name. */
export function digestsOfParts(revision: ClusterRevision): Record<string, string> {
  const { spec, valuesFrom, pickedFiles, mirrors } = revision;
  const fields = Object.entries(revisedFields(spec)).filter(([key]) => key !== 'resources' && key !== 'layers');
  const files = pickedFiles.flatMap((file) =>
    isProblem(file) || !file.path ? [] : { path: file.path, values: file.values },
  );
  const parts = [
    ...spec.resources.map((entry) => [describeEntry(entry), entryState(revision, entry)] as const),
    ...fields.map(([key, value]) => [`spec.${key}`, value] as const),
    ...layersByName(revision),
    ...files.map((file) => [describeValueFile(file), file.values] as const),
    ...(spec.valuesFrom ?? []).map((source, index) => [describeValuesSource(source), valuesFrom[index]] as const),
    [CONTROLLER_MIRRORS, mirrors?.length ? mirrors : undefined] as const,
  ];
  const present = parts.filter(([, value]) => value !== undefined);
  return Object.fromEntries(present.map(([name, value]) => [name, digestOf(value)]));
}

/** The values of each file that the revision has, by the file's name in messages. */
export function valueFilesByName({ valueFiles }: Revision): Map<string, JsonObject> {
  const files = valueFiles.flatMap((found) => (isProblem(found) ? [] : [...found.byPath]));
  return new Map(files.map(([path, values]) => [describeValueFile({ path }), values]));
}

function layersByName({ spec }: Revision): Map<string, object> {
  return new Map(spec.layers?.map((layer) => [`layer ${layer.name}`, layer]));
}

function differingKeys(before: Map<string, object>, after: Map<string, object>): string[] {
  return [...new Set([...after.keys(), ...before.keys()])].filter((key) => !sameJson(before.get(key), after.get(key)));
}

/** A variant that only one of the revisions has is a change of its layer, and not of the entry. */
function hasChanged(before: Revision, after: Revision, entry: EntryId): boolean {
  const shared = (revision: Revision, other: Revision): Revision => ({
    ...revision,
    sources: revision.sources.filter(
      ({ variant }) =>
        !variant || other.sources.some((source) => sameEntry(source.entry, entry) && source.variant === variant),
    ),
  });
  return !sameJson(entryState(shared(before, after), entry), entryState(shared(after, before), entry));
}

/** All that a revision has of one entry: its fields in the spec, and what is hashed of its source. */
function entryState({ spec, sources }: Revision, entry: EntryId): unknown {
  return [
    spec.resources.find((other) => sameEntry(entry, other)),
    sources
      .filter((source) => sameEntry(entry, source.entry))
      .map((source) => hashedPart(asReleased(source, spec), placeOfFile)),
  ];
}

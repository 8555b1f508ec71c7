// A layer may give an entry another version or path. Each distinct form of an entry is a variant, and is fetched once.
import semver from 'semver';
import { canonicalJson, valueAt } from '../lib/json.js';
import { listNames } from '../lib/text.js';
import { isInFolder } from './chart.js';
import type { EntryChange, Layer, Mirror } from './layers.js';
import { newProblem, type Problem } from './reasons.js';
import { selects } from './selector.js';
import { describeEntry, entriesOf, sameEntry, type EntryId, type ResourceRef, type SetSpec } from './set.js';

export interface EntryVariant {
  /** The entry, with the layer's change made. */
  entry: ResourceRef;
  /** Tells the variants of one entry apart. It is absent for the entry as `resources` has it. It is stored and hashed. */
  variant?: string;
  /** The names of the layers that ask for this variant. */
  layers: string[];
}

/** A mistake in a layer's `entries`. */
export interface LayerFault {
  layer: string;
  entry: string;
  message: string;
}

const variantsBySpec = new WeakMap<SetSpec, EntryVariant[]>();

export function matchingLayers({ layers = [] }: SetSpec, labels: Record<string, string> | undefined): Layer[] {
  return layers.filter(({ clusterSelector }) => selects(clusterSelector, labels));
}

/** The set's entries as `resources` has them, and then each other form that a layer gives one. */
export function listVariants(spec: SetSpec): EntryVariant[] {
  const known = variantsBySpec.get(spec);
  if (known) return known;
  const entries = entriesOf(spec);
  const byKey = new Map<string, EntryVariant>();
  for (const entry of entries) byKey.set(describeEntry(entry), { entry, layers: [] });
  for (const layer of spec.layers ?? []) {
    for (const entry of entries.filter((candidate) => findChange(layer, candidate))) {
      const changed = chooseVariant(entry, [layer]);
      const key = describeEntry(entry) + (changed.variant ?? '');
      byKey.set(key, { ...changed, layers: [...(byKey.get(key)?.layers ?? []), layer.name] });
    }
  }
  const variants = [...byKey.values()];
  variantsBySpec.set(spec, variants);
  return variants;
}

/** The entry as a cluster in these layers gets it. The last layer that changes the entry wins. */
export function chooseVariant(entry: ResourceRef, layers: readonly Layer[]): EntryVariant {
  const layer = layers.findLast((candidate) => findChange(candidate, entry));
  const change = layer && findChange(layer, entry);
  if (!layer || !change) return { entry, layers: [] };
  const changed = withChange(entry, change);
  const variant = describeChangeable(changed);
  if (variant === describeChangeable(entry)) return { entry, layers: [layer.name] };
  return { entry: changed, variant, layers: [layer.name] };
}

/** An entry's name in a message about its version, with the layer that chooses that. `spec` has only the layers that match. */
export function describeWithLayer({ resources, layers = [] }: SetSpec, id: EntryId): string {
  const entry = resources.find((candidate) => sameEntry(candidate, id));
  const [layer] = entry ? chooseVariant(entry, layers).layers : [];
  return layer ? `${describeEntry(id)} of the layer ${layer}` : describeEntry(id);
}

/** The version, the range or the folder that an entry asks for, if its kind has one. */
export function wantedBy(entry: ResourceRef): string | undefined {
  const { path = '.', version } = entry.chart ?? entry;
  return isFolder(entry) ? path : version;
}

function isFolder({ kind, chart }: ResourceRef): boolean {
  return kind === 'Directory' || isInFolder(chart);
}

function listChangeableFields(entry: ResourceRef): (keyof EntryChange)[] {
  if (isFolder(entry)) return ['path'];
  if (entry.kind === 'Addon') return ['version', 'extraVersions'];
  return entry.chart ? ['version'] : [];
}

/** Every mirror of every layer, in order. */
export function layerMirrors({ layers = [] }: SetSpec): Mirror[] {
  return layers.flatMap(({ mirrors = [] }) => mirrors);
}

/** A mistyped name would leave a layer's clusters on the entry's own version, so it fails them instead. */
export function checkLayers(spec: SetSpec): Problem | undefined {
  const [fault] = findLayerFaults(spec);
  if (!fault) return undefined;
  return {
    ...newProblem('InvalidLayer', fault.message),
    origin: { field: { of: 'set', name: 'entries' }, layer: fault.layer },
  };
}

export function findLayerFaults({ layers = [], resources }: SetSpec): LayerFault[] {
  const faults: LayerFault[] = [];
  for (const { name: layer, entries = {} } of layers) {
    for (const [entry, change] of Object.entries(entries)) {
      const cause = findChangeFault(entry, change, resources);
      if (cause) faults.push({ layer, entry, message: `Layer ${layer}: entries.${entry}: ${cause}` });
    }
  }
  return faults;
}

function findChangeFault(name: string, change: EntryChange, resources: readonly ResourceRef[]): string | undefined {
  const namesakes = resources.filter((entry) => entry.name === name);
  if (namesakes.length === 0)
    return `the set has no entry of that name. It has ${listNames(resources.map((entry) => entry.name))}`;
  const changeable = namesakes.flatMap<string>(listChangeableFields);
  const misplaced = Object.keys(change).find((key) => !changeable.includes(key));
  if (misplaced) return `${namesakes.map(describeEntry).join(' or ')} has no ${misplaced}`;
  return (change.version ?? change.path) === undefined ? 'give a version or a path' : undefined;
}

function findChange({ entries }: Layer, entry: ResourceRef): EntryChange | undefined {
  const change = valueAt(entries, entry.name) as EntryChange | undefined;
  const [main] = listChangeableFields(entry);
  return main && change?.[main] !== undefined ? change : undefined;
}

function withChange(entry: ResourceRef, { path, version = '', extraVersions }: EntryChange): ResourceRef {
  if (entry.kind === 'Directory') return { ...entry, path };
  if (entry.chart) return { ...entry, chart: { ...entry.chart, ...(isFolder(entry) ? { path } : { version }) } };
  // An extra version is offered whatever the range says, so one outside the layer's range would defeat that range.
  const inRange = entry.extraVersions?.filter((extra) => semver.satisfies(extra.version, version));
  return { ...entry, version, extraVersions: extraVersions ?? inRange };
}

function describeChangeable(entry: ResourceRef): string {
  return canonicalJson([wantedBy(entry), ...(entry.extraVersions ?? [])]);
}

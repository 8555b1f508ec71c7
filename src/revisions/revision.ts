// A set's revision: the inputs that all of its clusters share. The functions at the end compute its id, and are frozen.
import { LRUCache } from 'lru-cache';
import { chartKey, pickChartOptions } from '../api/chart.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import type { SourceRef } from '../api/repository.js';
import {
  describeEntry,
  describeValuesSource,
  entriesOf,
  IMMEDIATE_FIELDS,
  sameEntry,
  strategyOf,
  TARGETING_FIELDS,
  type EntryId,
  type ResourceRef,
  type ResourceSet,
  type SetSpec,
  type ValuesSource,
} from '../api/set.js';
import type { ReadMark } from '../api/source-marks.js';
import { canonicalJson, digestOf, sameJson, sha256, valueAt } from '../lib/json.js';
import { firstFew } from '../lib/text.js';
import type { AddonVersion, Source, SourceFile } from '../manifests/job.js';
import type { Track } from '../runtime/dependencies.js';
import { reachableVersions } from '../sources/catalog/versions.js';
import { readValuesLayer, type ValuesLayer } from '../sources/data/data-objects.js';
import { identityByName, type RepositoryState } from '../sources/directory/repository-states.js';
import { asReleased } from './released-addons.js';
import { SOURCE_KINDS, type SourceReaders } from './source-kinds.js';

/** What all of a set's clusters share, as read at one moment. A part that could not be read is a Problem. */
export interface Revision {
  id: string;
  spec: SetSpec;
  sources: (Source | (Problem & { entry: EntryId }))[];
  /** For each item of `valuesFrom`, its layer if it is read `from: Set`. Any other item is read for each cluster. */
  layers: (ValuesLayer | Problem | undefined)[];
  /** Charts as they were downloaded, by `chartKey`: those of HelmChart entries, and in a stored revision all. */
  archives?: ReadonlyMap<string, Buffer>;
  /**
   * The add-ons' charts that are stored for the set, by `chartKey`. They only stand in for a download. So a cluster that has
   * the version does not change if its maker has published it again.
   */
  addonArchives?: ReadonlyMap<string, Buffer>;
  /** A mark for each entry that is read from a copy of a repository. A stored revision has none. */
  marks?: ReadMark[];
  /** What `id` would be with no salt. This digest must not be shown. A stored revision has none. */
  digest?: string;
}

export interface AddonRoles {
  entry: EntryId;
  /** The roles that the add-on provides. Undefined if it cannot be read. */
  roles?: string[];
}

/** One entry as it was read. All but `source` is for the revision as a whole. */
interface ReadEntry {
  source: Revision['sources'][number];
  /** The archive of the entry's chart, with its `chartKey`. */
  archive?: [string, Buffer];
  copy?: Omit<ReadMark, 'entry' | 'content'>;
  secretUid?: string;
}

/** One item of `valuesFrom` as it was read. */
interface ReadLayer {
  layer: Revision['layers'][number];
  secretUid?: string;
}

/** The commit that an entry from a repository is at. */
interface EntryCommit {
  entry: EntryId;
  source: SourceRef;
  commit: string;
}

type FileNamer = (file: SourceFile, entry: EntryId, version?: string) => string;

const RECENT_MS = 10_000;

const UNREVISED_FIELDS: readonly string[] = [...TARGETING_FIELDS, ...IMMEDIATE_FIELDS];

export class RevisionReader {
  /** The bindings of a set read it one after another. They get one object, so what is worked out from it is shared. */
  private readonly recent = new LRUCache<string, Revision>({ max: 100, ttl: RECENT_MS, ttlAutopurge: true });

  constructor(private readonly readers: SourceReaders) {}

  async read(set: ResourceSet, track: Track): Promise<Revision> {
    const { metadata, spec } = set;
    const [entries, values] = await Promise.all([
      Promise.all(entriesOf(spec).map((resource) => this.readEntry(resource, set, track))),
      Promise.all((spec.valuesFrom ?? []).map((source) => this.readSharedLayer(source, metadata.namespace, track))),
    ]);
    const content = { spec, sources: entries.map(({ source }) => source), layers: values.map(({ layer }) => layer) };
    // If the last read gave the same content, its digests are not computed again.
    const recent = this.recent.get(keyOf(metadata));
    const unchanged = recent && isSameRead(recent, content) ? recent : undefined;
    const digest = unchanged?.digest ?? revisionDigest(content);
    const secretUids = [...entries, ...values].map(({ secretUid }) => secretUid);
    const id = revisionId(digest, secretUids, set.status?.revision);
    const marks = markCopies(entries, unchanged?.marks ?? []);
    const addonArchives = await this.readAddonArchives(content.sources, set, track);
    const hasSameArchives = sameJson([...(unchanged?.addonArchives?.keys() ?? [])], [...addonArchives.keys()]);
    if (unchanged?.id === id && sameJson(unchanged.marks, marks) && hasSameArchives) return unchanged;
    const archives = new Map(entries.map(({ archive }) => archive).filter((archive) => archive !== undefined));
    const revision = { id, digest, ...content, archives, addonArchives, marks };
    this.recent.set(keyOf(metadata), revision);
    return revision;
  }

  /** The roles of each Addon entry, as its catalog has them now. */
  addonRoles({ metadata, spec }: ResourceSet, track: Track): Promise<AddonRoles[]> {
    const addons = entriesOf(spec).filter(({ kind }) => kind === 'Addon');
    const reading = addons.map(async (entry): Promise<AddonRoles> => {
      const catalog = await this.readers.catalogs.read(metadata.namespace, entry, track);
      const version = isProblem(catalog) ? undefined : catalog.get(entry.name)?.[0];
      return { entry, roles: version && (version.provides ?? []) };
    });
    return Promise.all(reading);
  }

  /** What is known of a repository. A command follows none, so it knows only the name. */
  async repositoryState(namespace: string, source: SourceRef, track: Track): Promise<RepositoryState> {
    const state = await this.readers.repositoryStates?.read(namespace, source, track);
    return state ?? { identity: identityByName(namespace, source) };
  }

  /** The commit that each entry from a repository is at. */
  async commitsOf(set: ResourceSet, track: Track): Promise<EntryCommit[]> {
    const reading = entriesOf(set.spec).map(async (entry) => {
      const kind = SOURCE_KINDS[entry.kind];
      const source = kind.sourceRef(entry);
      const commit = await kind.commitOf?.(entry, set, this.readers, track);
      return source && commit ? { entry, source: source as SourceRef, commit } : undefined;
    });
    return (await Promise.all(reading)).filter((commit) => commit !== undefined);
  }

  /** The revision with every chart that a cluster may need. */
  async withArchives(revision: Revision, set: NamespacedName, track: Track): Promise<Revision | Problem> {
    const archives = new Map(revision.archives);
    for (const source of revision.sources) {
      if (isProblem(source)) return source;
      if (!('versions' in source)) continue;
      for (const { chart } of reachableVersions(source.versions)) {
        if (!chart) continue;
        const downloaded = revision.addonArchives?.get(chartKey(chart.ref));
        const user = { set, place: describeEntry(source.entry), track };
        const archive = downloaded ? { downloaded } : await this.readers.charts.get(chart.ref, user);
        if (isProblem(archive)) return archive;
        archives.set(chartKey(chart.ref), archive.downloaded);
      }
    }
    return { ...revision, archives };
  }

  private async readEntry(resource: ResourceRef, set: ResourceSet, track: Track): Promise<ReadEntry> {
    const entry = { kind: resource.kind, name: resource.name };
    const fetched = await SOURCE_KINDS[resource.kind].fetch(resource, set, this.readers, track);
    if (isProblem(fetched)) return { source: { entry, origin: { entry }, ...fetched } };
    const { archive, copy, secretUid, ...artifact } = fetched;
    const chart = 'files' in artifact ? artifact.chart : undefined;
    return {
      source: { entry, ...artifact },
      archive: archive && chart && [chartKey(chart.ref), archive],
      copy,
      secretUid,
    };
  }

  private async readAddonArchives(
    sources: Revision['sources'],
    set: ResourceSet,
    track: Track,
  ): Promise<Map<string, Buffer>> {
    const addons = sources.filter((source) => 'versions' in source && source.versions.some(({ chart }) => chart));
    if (addons.length === 0) return new Map();
    const stored = await this.readers.storedCharts.read(set, track);
    const names = new Set(addons.map(({ entry }) => describeEntry(entry)));
    const ofAddons = isProblem(stored) ? [] : stored.filter(({ entry }) => names.has(entry));
    return new Map(ofAddons.map(({ asked, downloaded }) => [asked, downloaded]));
  }

  private async readSharedLayer(source: ValuesSource, namespace: string, track: Track): Promise<ReadLayer> {
    const { objects } = this.readers;
    if (source.from !== 'Set') return { layer: undefined };
    const layer = await readValuesLayer(objects, source, namespace, track);
    if (source.kind !== 'Secret' || isProblem(layer)) return { layer };
    return { layer, secretUid: await objects.secretUid({ namespace, name: source.name }) };
  }
}

/** A mark for each entry that is read from a copy. `known` are marks of the same content, whose digests are reused. */
function markCopies(entries: readonly ReadEntry[], known: readonly ReadMark[]): ReadMark[] {
  const marks: ReadMark[] = [];
  for (const { source, copy } of entries) {
    if (!copy) continue;
    const entry = describeEntry(source.entry);
    const content = known.find((mark) => mark.entry === entry)?.content ?? digestOf(hashedPart(source, placeOfFile));
    marks.push({ ...copy, entry, content });
  }
  return marks;
}

/** The spec and an add-on's versions are compared by identity, since the order of their values' keys counts. */
function isSameRead(known: Revision, { spec, sources, layers }: Omit<Revision, 'id'>): boolean {
  const versionsOf = (all: Revision['sources']): AddonVersion[] =>
    all.filter((source) => 'versions' in source).flatMap(({ versions }) => versions);
  const knownVersions = versionsOf(known.sources);
  return (
    known.spec === spec &&
    versionsOf(sources).every((version, at) => version === knownVersions[at]) &&
    sameJson([known.sources, known.layers], [sources, layers])
  );
}

/** The sources of these entries, or of all. A single unreadable source fails them all, or its objects would be pruned. */
export function selectSources(revision: Revision, entries?: readonly EntryId[]): Source[] | Problem {
  const chosen = revision.sources.filter(({ entry }) => entries?.some((other) => sameEntry(entry, other)) ?? true);
  return problemAmong([...chosen, ...revision.layers]) ?? (chosen as Source[]);
}

/** The versions of an add-on or a chart that some cluster can get. */
export interface OfferedVersions {
  entry: EntryId;
  versions: string[];
}

export function offeredVersions({ sources }: Revision): OfferedVersions[] {
  const offers = sources.map((source) => ({ entry: source.entry, versions: versionsOnOffer(source) }));
  return offers.filter(({ versions }) => versions.length > 0);
}

function versionsOnOffer(source: Source | Problem): string[] {
  if (isProblem(source)) return [];
  if ('versions' in source) return reachableVersions(source.versions).map(({ version }) => version);
  return source.chart ? [source.chart.ref.version] : [];
}

/** The first Problem among the results, with the messages of the next few appended. */
export function problemAmong(results: readonly (object | undefined)[]): Problem | undefined {
  const problems = results.filter((result) => result !== undefined && isProblem(result));
  if (!problems[0]) return undefined;
  const { reason, origin, message, detail } = problems[0];
  const others = new Set(problems.map((problem) => problem.message).filter((other) => other !== message));
  const withOthers = (first: string): string => firstFew([first, ...others]);
  const retry = problems.find((problem) => problem.retry)?.retry;
  return { ...newProblem(reason, withOthers(message)), origin, retry, detail: detail && withOthers(detail) };
}

/** The fields of the spec and the entries that differ, by name. */
export function changesBetween(before: Revision, after: Revision): string[] {
  const old = revisedFields(before.spec);
  const current = revisedFields(after.spec);
  const fields = Object.keys({ ...old, ...current }).filter(
    (key) => !sameJson(valueAt(old, key), valueAt(current, key)),
  );
  const entries = [...after.spec.resources, ...before.spec.resources].filter(
    (entry) => !sameJson(entryState(before, entry), entryState(after, entry)),
  );
  const values = sameJson(before.layers, after.layers) ? [] : ['valuesFrom'];
  return [...new Set([...entries.map(describeEntry), ...fields.filter((key) => key !== 'resources'), ...values])];
}

/** A digest of each entry, each other field of the spec and each shared item of `valuesFrom`, by name. */
export function digestsOfParts(revision: Revision): Record<string, string> {
  const { spec, layers } = revision;
  const fields = Object.entries(revisedFields(spec)).filter(([key]) => key !== 'resources');
  const parts = [
    ...spec.resources.map((entry) => [describeEntry(entry), entryState(revision, entry)] as const),
    ...fields.map(([key, value]) => [`spec.${key}`, value] as const),
    ...(spec.valuesFrom ?? []).map((source, index) => [describeValuesSource(source), layers[index]] as const),
  ];
  const present = parts.filter(([, value]) => value !== undefined);
  return Object.fromEntries(present.map(([name, value]) => [name, digestOf(value)]));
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

/** A stored revision knows its files by `place` alone. */
function placeOfFile({ place }: SourceFile): string {
  return place;
}

/** The spec without the fields that only say which clusters get a revision, when, and how it is judged. */
export function revisedFields(spec: SetSpec): object {
  const content = Object.entries(spec).filter(([key]) => !UNREVISED_FIELDS.includes(key));
  const resources = spec.resources.map((resource) => ({
    ...resource,
    chart: resource.chart && { ...resource.chart, interval: undefined },
  }));
  return { ...Object.fromEntries(content), resources, strategy: strategyOf(spec) };
}

/**
 * Anyone who can read a set sees its revision's id, and could test guesses at a weak secret against a plain digest. So
 * the UIDs of the set's Secrets are its salt. A set whose status shows the plain digest goes on showing that until it changes.
 */
function revisionId(digest: string, secretUids: (string | undefined)[], shown: string | undefined): string {
  const salt = secretUids.filter((uid) => uid !== undefined).sort();
  return salt.length === 0 || shown === digest ? digest : sha256([digest, ...salt].join(' ')).slice(0, 10);
}

/**
 * Frozen: if the digest of any input changed, upgrading Outfitter would start a rollout of every set. So every hashed field
 * is listed here, and the file names only look like those in messages. A part that could not be read counts as null.
 */
function revisionDigest({ spec, sources, layers }: Omit<Revision, 'id'>): string {
  const nameOf: FileNamer = ({ origin: { file = '' } = {} }, { kind, name }, version) =>
    version ? `${kind} ${name} ${version}, file ${file.slice(name.length + 1)}` : `${kind} ${name}, key ${file}`;
  const values = layers.map((layer) =>
    !layer || isProblem(layer) ? null : { values: layer.values, secrets: layer.secrets },
  );
  const hashed = [revisedFields(spec), sources.map((source) => hashedPart(asReleased(source, spec), nameOf)), values];
  return sha256(canonicalJson(hashed)).slice(0, 10);
}

/** What `revisionDigest` hashes of one source. This is frozen too. */
function hashedPart(source: Source | Problem, nameOf: FileNamer): unknown {
  if (isProblem(source)) return null;
  const digests = (files: SourceFile[], version?: string): string[][] =>
    files.map((file) => [nameOf(file, source.entry, version), file.digest]);
  if ('files' in source) return source.chart?.digest ?? digests(source.files);
  return source.versions.map((addon) => {
    const { version, kubernetes, values, valuesSchema, ignoreFields, substitute, files, chart } = addon;
    const { allowNextMinor, unsupported, prerequisites, readsConfig } = addon;
    const { ref, release, namespace, values: template } = chart ?? {};
    const hashedChart = chart && { ref, release, namespace, ...pickChartOptions(chart), values: template?.digest };
    return [
      {
        version,
        kubernetes,
        values,
        valuesSchema,
        ignoreFields,
        substitute,
        allowNextMinor,
        unsupported,
        prerequisites,
        readsConfig,
      },
      digests(files, version),
      hashedChart,
    ];
  });
}

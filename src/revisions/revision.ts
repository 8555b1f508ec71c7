import { LRUCache } from 'lru-cache';
import { chartKey } from '../api/chart.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import type { SourceRef } from '../api/repository.js';
import {
  describeEntry,
  describeValuesSource,
  entriesOf,
  sameEntry,
  strategyOf,
  type EntryId,
  type ResourceSet,
  type SetSpec,
} from '../api/set.js';
import type { ReadMark } from '../api/source-marks.js';
import { canonicalJson, digestOf, sameJson, sha256, valueAt } from '../lib/json.js';
import { firstFew } from '../lib/text.js';
import type { AddonVersion, Source, SourceFile } from '../manifests/job.js';
import type { Track } from '../runtime/dependencies.js';
import { reachableVersions } from '../sources/catalog/format.js';
import { readValuesLayer, type ValuesLayer } from '../sources/data/data-objects.js';
import { identityByName, type RepositoryState } from '../sources/directory/repository-states.js';
import { SOURCE_KINDS, type SourceReaders } from './source-kinds.js';

/** What all of a set's clusters share, as read at one moment. A part that could not be read is a Problem. */
export interface Revision {
  id: string;
  spec: SetSpec;
  sources: (Source | (Problem & { entry: EntryId }))[];
  /** For each item of `valuesFrom`: its layer if it is read `from: Set`. */
  layers: (ValuesLayer | Problem | undefined)[];
  /** Charts as they were downloaded, by `chartKey`: those of HelmChart entries, and in a stored revision all. */
  archives?: ReadonlyMap<string, Buffer>;
  /** For each entry that is read from a copy of a repository. A stored revision has none. */
  marks?: ReadMark[];
  /** What `id` would be with no salt. It must not be shown. A stored revision has none. */
  digest?: string;
}

export interface AddonRoles {
  entry: EntryId;
  /** Absent if the add-on cannot be read. */
  roles?: string[];
}

type FileNamer = (file: SourceFile, entry: EntryId, version?: string) => string;

const RECENT_MS = 10_000;

const TARGETING_FIELDS = [
  'clusterSelector',
  'namespaceSelector',
  'rollout',
  'deletionGuard',
  'suspend',
  'provides',
  'lifecycle',
  'healthChecks',
  'overrides',
];

export class RevisionReader {
  /** The bindings of a set read it one after another. They get one object, so what is worked out from it is shared. */
  private readonly recent = new LRUCache<string, Revision>({ max: 100, ttl: RECENT_MS, ttlAutopurge: true });

  constructor(private readonly readers: SourceReaders) {}

  async read(set: ResourceSet, track: Track): Promise<Revision> {
    const { metadata, spec } = set;
    const { objects } = this.readers;
    const archives = new Map<string, Buffer>();
    const copies = new Map<EntryId, Omit<ReadMark, 'entry' | 'content'>>();
    const secretUids: (string | undefined)[] = [];
    const fetching = entriesOf(spec).map(async (resource) => {
      const entry = { kind: resource.kind, name: resource.name };
      const fetched = await SOURCE_KINDS[resource.kind].fetch(resource, set, this.readers, track);
      if (isProblem(fetched)) return { entry, origin: { entry }, ...fetched };
      const { archive, copy, secretUid, ...artifact } = fetched;
      if (archive && 'files' in artifact && artifact.chart) archives.set(chartKey(artifact.chart.ref), archive);
      if (copy) copies.set(entry, copy);
      secretUids.push(secretUid);
      return { entry, ...artifact };
    });
    const reading = (spec.valuesFrom ?? []).map(async (source) => {
      if (source.from !== 'Set') return undefined;
      const layer = await readValuesLayer(objects, source, metadata.namespace, track);
      if (source.kind === 'Secret' && !isProblem(layer))
        secretUids.push(await objects.secretUid({ namespace: metadata.namespace, name: source.name }));
      return layer;
    });
    const [sources, layers] = await Promise.all([Promise.all(fetching), Promise.all(reading)]);
    const recent = this.recent.get(keyOf(metadata));
    const known = recent && isSameRead(recent, { spec, sources, layers }) ? recent : undefined;
    const digest = known?.digest ?? revisionDigest({ spec, sources, layers });
    const id = revisionId(digest, secretUids, set.status?.revision);
    const marks = sources.flatMap((source) => {
      const copy = copies.get(source.entry);
      const entry = describeEntry(source.entry);
      const content = (): string =>
        known?.marks?.find((mark) => mark.entry === entry)?.content ?? digestOf(hashedPart(source, placeOfFile));
      return copy ? { ...copy, entry, content: content() } : [];
    });
    if (known?.id === id && sameJson(known.marks, marks)) return known;
    const revision = { id, digest, spec, sources, layers, archives, marks };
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
  async commitsOf(set: ResourceSet, track: Track): Promise<{ entry: EntryId; source: SourceRef; commit: string }[]> {
    const reading = entriesOf(set.spec).map(async (entry) => {
      const kind = SOURCE_KINDS[entry.kind];
      const [source, commit] = [kind.sourceRef(entry), await kind.commitOf?.(entry, set, this.readers, track)];
      return source && commit ? { entry, source: source as SourceRef, commit } : [];
    });
    return (await Promise.all(reading)).flat();
  }

  /** The revision with every chart that a cluster may need. */
  async withArchives(revision: Revision, set: NamespacedName, track: Track): Promise<Revision | Problem> {
    const archives = new Map(revision.archives);
    for (const source of revision.sources) {
      if (isProblem(source)) return source;
      for (const { chart } of 'versions' in source ? reachableVersions(source.versions) : []) {
        const found =
          chart && (await this.readers.charts.get(chart.ref, { set, place: describeEntry(source.entry), track }));
        if (found && isProblem(found)) return found;
        if (found) archives.set(chartKey(chart.ref), found.downloaded);
      }
    }
    return { ...revision, archives };
  }
}

/** The spec and an add-on's versions are compared by identity, since the order of their values' keys counts. */
function isSameRead(known: Revision, { spec, sources, layers }: Omit<Revision, 'id'>): boolean {
  const versionsOf = (all: Revision['sources']): AddonVersion[] =>
    all.flatMap((one) => ('versions' in one ? one.versions : []));
  const knownVersions = versionsOf(known.sources);
  return (
    known.spec === spec &&
    versionsOf(sources).every((version, at) => version === knownVersions[at]) &&
    sameJson([known.sources, known.layers], [sources, layers])
  );
}

/** The sources of these entries, or of all. One that is unreadable fails all, or its objects would be pruned. */
export function sourcesOf(revision: Revision, entries?: readonly EntryId[]): Source[] | Problem {
  const chosen = revision.sources.filter(({ entry }) => entries?.some((other) => sameEntry(entry, other)) ?? true);
  return problemAmong([...chosen, ...revision.layers]) ?? (chosen as Source[]);
}

/** The versions of an add-on or a chart that some cluster can get. */
export interface OfferedVersions {
  entry: EntryId;
  versions: string[];
}

export function offeredVersions({ sources }: Revision): OfferedVersions[] {
  return sources.flatMap((source) => {
    if (isProblem(source)) return [];
    const all = 'versions' in source ? reachableVersions(source.versions) : [source.chart?.ref ?? []].flat();
    return all.length > 0 ? { entry: source.entry, versions: all.map(({ version }) => version) } : [];
  });
}

/** The first Problem among the results, with the messages of the next few appended. */
export function problemAmong(results: readonly (object | undefined)[]): Problem | undefined {
  const problems = results.filter((result) => result !== undefined && isProblem(result));
  if (!problems[0]) return undefined;
  const { reason, origin, message, detail } = problems[0];
  const others = new Set(problems.flatMap((other) => (other.message === message ? [] : other.message)));
  const withOthers = (first: string): string => firstFew([first, ...others]);
  const retry = problems.find((problem) => problem.retry)?.retry;
  return { ...newProblem(reason, withOthers(message)), origin, retry, detail: detail && withOthers(detail) };
}

/** The fields of the spec and the entries that differ, by name. */
export function changesBetween(before: Revision, after: Revision): string[] {
  const [old, current] = [revisedFields(before.spec), revisedFields(after.spec)];
  const fields = Object.keys({ ...old, ...current }).filter(
    (key) => !sameJson(valueAt(old, key), valueAt(current, key)),
  );
  const entries = [...after.spec.resources, ...before.spec.resources].filter(
    (entry) => !sameJson(stateOf(before, entry), stateOf(after, entry)),
  );
  const values = sameJson(before.layers, after.layers) ? [] : ['valuesFrom'];
  return [...new Set([...entries.map(describeEntry), ...fields.filter((key) => key !== 'resources'), ...values])];
}

/** A digest of each entry, each other field of the spec and each shared item of `valuesFrom`, by name. */
export function digestsOfParts(revision: Revision): Record<string, string> {
  const { spec, layers } = revision;
  const parts = [
    ...spec.resources.map((entry) => [describeEntry(entry), stateOf(revision, entry)] as const),
    ...Object.entries(revisedFields(spec)).flatMap(([key, value]) =>
      key === 'resources' ? [] : [[`spec.${key}`, value] as const],
    ),
    ...(spec.valuesFrom ?? []).map((source, index) => [describeValuesSource(source), layers[index]] as const),
  ];
  return Object.fromEntries(parts.flatMap(([name, value]) => (value === undefined ? [] : [[name, digestOf(value)]])));
}

function stateOf({ spec, sources }: Revision, entry: EntryId): unknown {
  return [
    spec.resources.find((other) => sameEntry(entry, other)),
    sources.filter((source) => sameEntry(entry, source.entry)).map((one) => hashedPart(one, placeOfFile)),
  ];
}

/** A stored revision knows its files by `place` alone. */
function placeOfFile({ place }: SourceFile): string {
  return place;
}

/** The spec without the fields that only say which clusters get a revision, when, and how it is judged. */
export function revisedFields(spec: SetSpec): object {
  const content = Object.entries(spec).filter(([key]) => !TARGETING_FIELDS.includes(key));
  const resources = spec.resources.map((one) => ({
    ...one,
    chart: one.chart && { ...one.chart, interval: undefined },
  }));
  return { ...Object.fromEntries(content), resources, strategy: strategyOf(spec) };
}

/**
 * Anyone who can read a set sees its revision's id, and could test guesses at a weak secret against a plain digest. So
 * the UIDs of the set's Secrets are its salt. A set whose status shows the plain digest keeps that until it changes.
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
  const values = layers.map((one) => (!one || isProblem(one) ? null : { values: one.values, secrets: one.secrets }));
  const hashed = [revisedFields(spec), sources.map((source) => hashedPart(source, nameOf)), values];
  return sha256(canonicalJson(hashed)).slice(0, 10);
}

/** What `revisionDigest` hashes of one source. It is frozen too. */
function hashedPart(source: Source | Problem, nameOf: FileNamer): unknown {
  if (isProblem(source)) return null;
  const digests = (files: SourceFile[], version?: string): string[][] =>
    files.map((file) => [nameOf(file, source.entry, version), file.digest]);
  if ('files' in source) return source.chart?.digest ?? digests(source.files);
  return source.versions.map(
    ({ version, kubernetes, values, valuesSchema, ignoreFields, substitute, files, chart }) => {
      const { ref, release, namespace, hooks, values: template } = chart ?? {};
      const hashedChart = chart && { ref, release, namespace, hooks, values: template?.digest };
      return [
        { version, kubernetes, values, valuesSchema, ignoreFields, substitute },
        digests(files, version),
        hashedChart,
      ];
    },
  );
}

import { LRUCache } from 'lru-cache';
import { chartKey } from '../api/chart.js';
import type { Mirror, ValueFile } from '../api/layers.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import type { SourceRef } from '../api/repository.js';
import { describeEntry, entriesOf, type EntryId, type ResourceSet, type ValuesSource } from '../api/set.js';
import type { ReadMark } from '../api/source-marks.js';
import { chooseVariant, layerMirrors, listVariants, matchingLayers, type EntryVariant } from '../api/variants.js';
import { digestOf, sameJson } from '../lib/json.js';
import type { AddonVersion } from '../manifests/job.js';
import type { Track } from '../runtime/dependencies.js';
import { reachableVersions } from '../sources/catalog/versions.js';
import { readValuesFrom } from '../sources/data/data-objects.js';
import { valueFilePart } from '../sources/directory/parts.js';
import { identityByName, type RepositoryState } from '../sources/directory/repository-states.js';
import { findStoredDirectory, requireBuild } from '../sources/directory/stored.js';
import { parseBuiltValueFiles } from '../sources/directory/value-files.js';
import { hashedPart, placeOfFile, revisionDigest, revisionId, withMirrors } from './digests.js';
import type { Revision } from './revision.js';
import { SOURCE_KINDS, type SourceReaders } from './source-kinds.js';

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
interface SharedValues {
  read: Revision['valuesFrom'][number];
  secretUid?: string;
}

/** One item of `valueFiles` as it was read. */
interface ReadValueFiles {
  found: Revision['valueFiles'][number];
  mark?: ReadMark;
  secretUid?: string;
}

/** The commit that an entry from a repository, or an item of `valueFiles`, is at. */
interface EntryCommit {
  entry: EntryId;
  source: SourceRef;
  commit: string;
}

const RECENT_MS = 10_000;

export class RevisionReader {
  /** The bindings of a set read it one after another. They get one object, so what is worked out from it is shared. */
  private readonly recent = new LRUCache<string, { revision: Revision; contentDigest: string }>({
    max: 100,
    ttl: RECENT_MS,
    ttlAutopurge: true,
  });

  /** `mirrors` are the controller's. */
  constructor(
    private readonly readers: SourceReaders,
    readonly mirrors: readonly Mirror[] = [],
  ) {}

  async read(set: ResourceSet, track: Track): Promise<Revision> {
    const { metadata, spec } = set;
    const [entries, values, files] = await Promise.all([
      Promise.all(listVariants(spec).map((variant) => this.readEntry(variant, set, track))),
      Promise.all((spec.valuesFrom ?? []).map((source) => this.readSharedValues(source, metadata.namespace, track))),
      Promise.all((spec.valueFiles ?? []).map((file, index) => this.readValueFiles(file, index, set, track))),
    ]);
    const content = {
      spec,
      sources: entries.map(({ source }) => source),
      valuesFrom: values.map(({ read }) => read),
      valueFiles: files.map(({ found }) => found),
    };
    // If the last read gave the same content, its digests are not computed again.
    const recent = this.recent.get(keyOf(metadata));
    const unchanged = recent && isSameRead(recent.revision, content) ? recent : undefined;
    const contentDigest = unchanged?.contentDigest ?? revisionDigest(content);
    const secretUids = [...entries, ...values, ...files].map(({ secretUid }) => secretUid);
    const idWithoutMirrors = revisionId(contentDigest, secretUids, set.status?.revision);
    // With no rollout the mirrors count at once, and each shard may have its own.
    const covered = spec.rollout ? this.mirrors : [];
    const ids = {
      id: withMirrors(idWithoutMirrors, covered),
      digest: withMirrors(contentDigest, covered),
      idWithoutMirrors,
    };

    const known = unchanged?.revision;
    const marks = [...markCopies(entries, known?.marks ?? []), ...files.flatMap(({ mark }) => mark ?? [])];
    const addonArchives = await this.readAddonArchives(content.sources, set, track);
    const hasSameArchives = sameJson([...(known?.addonArchives?.keys() ?? [])], [...addonArchives.keys()]);
    if (known?.id === ids.id && sameJson(known.marks, marks) && hasSameArchives) return known;
    const archives = new Map(entries.map(({ archive }) => archive).filter((archive) => archive !== undefined));
    const revision = { ...ids, ...content, mirrors: this.mirrors, archives, addonArchives, marks };
    this.recent.set(keyOf(metadata), { revision, contentDigest });
    return revision;
  }

  /** The set's Addon entries as a cluster with these labels gets them. No other source need exist. */
  async readAddons(
    set: ResourceSet,
    labels: Record<string, string> | undefined,
    track: Track,
  ): Promise<Revision['sources']> {
    const layers = matchingLayers(set.spec, labels);
    const addons = entriesOf(set.spec).filter(({ kind }) => kind === 'Addon');
    const read = await Promise.all(addons.map((entry) => this.readEntry(chooseVariant(entry, layers), set, track)));
    return read.map(({ source }) => source);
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

  /** The commit that each entry from a repository, and each item of `valueFiles`, is at. */
  async commitsOf(set: ResourceSet, track: Track): Promise<EntryCommit[]> {
    const reading = entriesOf(set.spec).map(async (entry) => {
      const kind = SOURCE_KINDS[entry.kind];
      const source = kind.sourceRef(entry);
      const commit = await kind.commitOf?.(entry, set, this.readers, track);
      return source && commit ? { entry, source: source as SourceRef, commit } : undefined;
    });
    const ofFiles = (set.spec.valueFiles ?? []).map(async (file) => {
      const commit = findStoredDirectory(await this.readers.directories.read(set, track), valueFilePart(file, set.spec))
        ?.build?.revision;
      return commit ? { entry: { kind: 'valueFiles', name: file.path }, source: file.sourceRef, commit } : undefined;
    });
    return (await Promise.all([...reading, ...ofFiles])).filter((commit) => commit !== undefined);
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
        const user = { set, place: describeEntry(source.entry), mirrors: layerMirrors(revision.spec), track };
        const archive = downloaded ? { downloaded } : await this.readers.charts.get(chart.ref, user);
        if (isProblem(archive)) return archive;
        archives.set(chartKey(chart.ref), archive.downloaded);
      }
    }
    return { ...revision, archives };
  }

  private async readEntry(
    { entry: resource, variant }: EntryVariant,
    set: ResourceSet,
    track: Track,
  ): Promise<ReadEntry> {
    const entry = { kind: resource.kind, name: resource.name };
    const fetched = await SOURCE_KINDS[resource.kind].fetch(resource, set, this.readers, track);
    if (isProblem(fetched))
      return {
        source: {
          ...fetched,
          entry,
          variant,
          origin: fetched.origin?.source ? fetched.origin : { ...fetched.origin, entry },
        },
      };
    const { archive, copy, secretUid, ...artifact } = fetched;
    const chart = 'files' in artifact ? artifact.chart : undefined;
    return {
      source: { entry, variant, ...artifact },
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

  private async readSharedValues(source: ValuesSource, namespace: string, track: Track): Promise<SharedValues> {
    const { objects } = this.readers;
    if (source.from !== 'Set') return { read: undefined };
    const read = await readValuesFrom(objects, source, namespace, track);
    if (source.kind !== 'Secret' || isProblem(read)) return { read };
    return { read, secretUid: await objects.secretUid({ namespace, name: source.name }) };
  }

  private async readValueFiles(
    file: ValueFile,
    index: number,
    set: ResourceSet,
    track: Track,
  ): Promise<ReadValueFiles> {
    const part = valueFilePart(file, set.spec);
    const build = requireBuild(await this.readers.directories.read(set, track), part);
    if (isProblem(build)) return { found: { ...build, origin: { ...build.origin, valueFile: index } } };
    const found = parseBuiltValueFiles(build.files);
    const mark = { entry: part.name, asked: part.asked, fetchedAt: build.fetchedAt, content: found.digest };
    return { found, mark, secretUid: build.salt };
  }
}

/** A mark for each entry that is read from a copy. `known` are marks of the same content, whose digests are reused. */
function markCopies(entries: readonly ReadEntry[], known: readonly ReadMark[]): ReadMark[] {
  const marks: ReadMark[] = [];
  for (const { source, copy } of entries) {
    if (!copy) continue;
    const entry = describeEntry(source.entry);
    const content = known[marks.length]?.content ?? digestOf(hashedPart(source, placeOfFile));
    marks.push({ ...copy, entry, content, variant: source.variant });
  }
  return marks;
}

/** The spec and an add-on's versions are compared by identity, since the order of their values' keys counts. */
function isSameRead(known: Revision, { spec, sources, valuesFrom, valueFiles }: Omit<Revision, 'id'>): boolean {
  const versionsOf = (all: Revision['sources']): AddonVersion[] =>
    all.filter((source) => 'versions' in source).flatMap(({ versions }) => versions);
  const knownVersions = versionsOf(known.sources);
  return (
    known.spec === spec &&
    versionsOf(sources).every((version, at) => version === knownVersions[at]) &&
    valueFiles.every((found, at) => found === known.valueFiles[at]) &&
    sameJson([known.sources, known.valuesFrom], [sources, valuesFrom])
  );
}

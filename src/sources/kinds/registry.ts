import type { Origin, Problem } from '../../api/reasons.js';
import type { ResourceRef, ResourceSet } from '../../api/set.js';
import type { ReadMark } from '../../api/source-marks.js';
import type { Artifact } from '../../render/job.js';
import type { Track } from '../../runtime/dependencies.js';
import type { Catalogs } from '../catalogs.js';
import type { Charts } from '../charts/downloads.js';
import type { StoredCharts } from '../charts/stored.js';
import type { DataObjects } from '../data-objects.js';
import { StoredDirectories } from '../directories/stored.js';
import type { RepositoryStates } from '../repository-states.js';
import { addonKind } from './addon.js';
import { dataKind } from './data.js';
import { directoryKind } from './directory.js';
import { helmChartKind } from './helm-chart.js';

/** Present if the entry is read from a copy of what a repository sent. `asked` says what was asked of the repository. */
type Copy = Pick<ReadMark, 'asked' | 'fetchedAt' | 'version'>;

/** `secretUid` is present if the entry is a Secret. */
type Fetched = Artifact & { archive?: Buffer; copy?: Copy; secretUid?: string };

export interface SourceReaders {
  objects: DataObjects;
  catalogs: Pick<Catalogs, 'read'> & Partial<Pick<Catalogs, 'commitOf' | 'fetchedAt'>>;
  directories: Pick<StoredDirectories, 'read'>;
  charts: Pick<Charts, 'get'>;
  storedCharts: Pick<StoredCharts, 'read'>;
  repositoryStates?: Pick<RepositoryStates, 'read'>;
}

/** One `kind` of a set's `resources`. A new kind needs its fields in api/set.ts, a file here and a line in registry.ts. */
export interface SourceKind {
  /** The object in the set's namespace that holds the entry's files, if there is one. */
  sourceRef(entry: ResourceRef): Origin['source'];
  /** Reads what all of the set's clusters share. The result, with any chart's archive, becomes a part of the set's revision. */
  fetch(entry: ResourceRef, set: ResourceSet, readers: SourceReaders, track: Track): Promise<Fetched | Problem>;
  /** The commit of its `sourceRef` that the entry is at, if that is a repository. */
  commitOf?(entry: ResourceRef, set: ResourceSet, readers: SourceReaders, track: Track): Promise<string | undefined>;
}

export const SOURCE_KINDS: Record<ResourceRef['kind'], SourceKind> = {
  ConfigMap: dataKind('ConfigMap'),
  Secret: dataKind('Secret'),
  Addon: addonKind,
  HelmChart: helmChartKind,
  Directory: directoryKind,
};

import {
  chartKey,
  isExactVersion,
  isInFolder,
  pickChartOptions,
  type ChartRef,
  type FolderChart,
} from '../api/chart.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { describeEntry, targetNamespaceOf, type ResourceRef, type ResourceSet } from '../api/set.js';
import { layerMirrors } from '../api/variants.js';
import type { UnreadableDocument } from '../kube/secret-store.js';
import { digestOf } from '../lib/json.js';
import type { Track } from '../runtime/dependencies.js';
import { valuesTemplateFile } from '../sources/catalog/format.js';
import { chartPart } from '../sources/directory/parts.js';
import type { DirectoryReaders } from '../sources/directory/source-kind.js';
import { findStoredDirectory, requireBuild } from '../sources/directory/stored.js';
import type { Copy, SourceKind } from '../sources/source-kind.js';
import type { Archive } from './fetch/archive.js';
import type { Charts } from './fetch/downloads.js';
import type { EntryArchive, StoredCharts } from './fetch/stored.js';

export interface ChartReaders extends DirectoryReaders {
  charts: Pick<Charts, 'get' | 'restore'>;
  storedCharts: Pick<StoredCharts, 'read'>;
}

/** An entry's chart, with the address and the version that it has in a revision. */
interface FoundChart {
  ref: ChartRef;
  archive: Archive;
  copy: Copy;
}

/** A chart from a Helm repository, an OCI registry or a folder of a repository. The entry's name is the release's. */
export const helmChartKind: SourceKind<ChartReaders> = {
  sourceRef: ({ chart }) => chart?.sourceRef,
  async fetch(entry, set, readers, track) {
    const { kind, name, chart: wanted, namespace, valuesTemplate, substitute } = entry;
    const found = isInFolder(wanted)
      ? await readFolderChart(entry, wanted, set, readers, track)
      : await readPackagedChart(entry, wanted as ChartRef, set, readers, track);
    if (isProblem(found)) return { ...found, origin: { ...found.origin, entry: { kind, name }, isChart: true } };
    const { ref, archive, copy } = found;
    const values = valuesTemplateFile({ kind, name }, valuesTemplate, describeEntry(entry));
    const release = { release: name, namespace: namespace ?? targetNamespaceOf(set.spec) };
    const chart = { ref, ...release, ...pickChartOptions(entry), values, digest: archive.digest };
    return { files: [], chart, archive: archive.downloaded, copy, ...(substitute && { substitute }) };
  },
  async commitOf(entry, set, { directories }, track) {
    if (!isInFolder(entry.chart)) return undefined;
    return findStoredDirectory(await directories.read(set, track), chartPart(entry, entry.chart))?.build?.revision;
  },
};

async function readPackagedChart(
  entry: ResourceRef,
  ref: ChartRef,
  set: ResourceSet,
  { charts, storedCharts }: ChartReaders,
  track: Track,
): Promise<FoundChart | Problem> {
  const stored = findStoredArchive(await storedCharts.read(set, track), entry.name, ref);
  const user = { set: set.metadata, place: describeEntry(entry), mirrors: layerMirrors(set.spec), track };
  const archive = stored ?? (await charts.get(ref, user));
  if (isProblem(archive)) return archive;
  const versionInRange = isExactVersion(ref.version) ? undefined : archive.version;
  const copy = { asked: digestOf(chartKey(ref)), fetchedAt: stored?.fetchedAt, version: versionInRange };
  return { ref: { ...ref, interval: undefined, version: versionInRange ?? ref.version }, archive, copy };
}

async function readFolderChart(
  entry: ResourceRef,
  wanted: FolderChart,
  set: ResourceSet,
  { charts, directories }: ChartReaders,
  track: Track,
): Promise<FoundChart | Problem> {
  const part = chartPart(entry, wanted);
  const build = requireBuild(await directories.read(set, track), part);
  if (isProblem(build)) return build;
  const { packFolder } = await import('./fetch/folder-archive.js');
  const archive = await charts.restore(part.place, packFolder(build.files));
  if (isProblem(archive)) return archive;
  // Two entries may take one folder with different `valuesFiles`, and a revision tells archives apart by this.
  const repository = [describeEntry(part.source), part.path || '.', ...(wanted.valuesFiles ?? [])].join(' ');
  const ref = { repository, name: archive.name, version: archive.version };
  return { ref, archive, copy: { asked: part.asked, fetchedAt: build.fetchedAt } };
}

/** What is stored of an entry, if that is what the entry still asks for. An unreadable Secret only costs a download. */
export function findStoredArchive(
  all: EntryArchive[] | UnreadableDocument,
  entry: string,
  ref: ChartRef,
): EntryArchive | undefined {
  if (isProblem(all)) return undefined;
  return all.find((archive) => archive.entry === entry && archive.asked === chartKey(ref));
}

import { chartKey, isExactVersion, pickChartOptions, type ChartRef } from '../api/chart.js';
import { isProblem } from '../api/reasons.js';
import { describeEntry, targetNamespaceOf } from '../api/set.js';
import { layerMirrors } from '../api/variants.js';
import type { UnreadableDocument } from '../kube/secret-store.js';
import { digestOf } from '../lib/json.js';
import { valuesTemplateFile } from '../sources/catalog/format.js';
import type { SourceKind } from '../sources/source-kind.js';
import type { Charts } from './fetch/downloads.js';
import type { EntryArchive, StoredCharts } from './fetch/stored.js';

export interface ChartReaders {
  charts: Pick<Charts, 'get'>;
  storedCharts: Pick<StoredCharts, 'read'>;
}

/** A chart from a Helm repository or an OCI registry. The entry's name is the release's. */
export const helmChartKind: SourceKind<ChartReaders> = {
  sourceRef: () => undefined,
  async fetch(entry, set, { charts, storedCharts }, track) {
    const { kind, name, chart: ref, namespace, valuesTemplate } = entry;
    if (!ref) throw new Error('a HelmChart has a chart');
    const place = describeEntry({ kind, name });
    const stored = findStoredArchive(await storedCharts.read(set, track), name, ref);
    const archive =
      stored ?? (await charts.get(ref, { set: set.metadata, place, mirrors: layerMirrors(set.spec), track }));
    if (isProblem(archive)) return { ...archive, origin: { entry: { kind, name }, isChart: true } };
    const values = valuesTemplateFile({ kind, name }, valuesTemplate, place);
    const release = { release: name, namespace: namespace ?? targetNamespaceOf(set.spec) };
    const versionInRange = isExactVersion(ref.version) ? undefined : archive.version;
    const resolved = { ...ref, interval: undefined, version: versionInRange ?? ref.version };
    const chart = { ref: resolved, ...release, ...pickChartOptions(entry), values, digest: archive.digest };
    const copy = { asked: digestOf(chartKey(ref)), fetchedAt: stored?.fetchedAt, version: versionInRange };
    return { files: [], chart, archive: archive.downloaded, copy };
  },
};

/** What is stored of an entry, if that is what the entry still asks for. An unreadable Secret only costs a download. */
export function findStoredArchive(
  all: EntryArchive[] | UnreadableDocument,
  entry: string,
  ref: ChartRef,
): EntryArchive | undefined {
  if (isProblem(all)) return undefined;
  return all.find((archive) => archive.entry === entry && archive.asked === chartKey(ref));
}

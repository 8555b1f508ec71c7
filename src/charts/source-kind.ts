import { chartKey, isExactVersion, type ChartRef } from '../api/chart.js';
import { isProblem } from '../api/reasons.js';
import { describeEntry, targetNamespaceOf } from '../api/set.js';
import type { Unreadable } from '../kube/secret-store.js';
import { digestOf } from '../lib/json.js';
import { valuesTemplateOf } from '../sources/catalog/format.js';
import type { SourceKind } from '../sources/source-kind.js';
import { Charts } from './fetch/downloads.js';
import { StoredCharts, type EntryArchive } from './fetch/stored.js';

export interface ChartReaders {
  charts: Pick<Charts, 'get'>;
  storedCharts: Pick<StoredCharts, 'read'>;
}

/** A chart from a Helm repository or an OCI registry. The entry's name is the release's. */
export const helmChartKind: SourceKind<ChartReaders> = {
  sourceRef: () => undefined,
  async fetch({ kind, name, chart: ref, namespace, hooks, valuesTemplate }, set, { charts, storedCharts }, track) {
    if (!ref) throw new Error('a HelmChart has a chart');
    const place = describeEntry({ kind, name });
    const stored = storedFor(await storedCharts.read(set, track), name, ref);
    const archive = stored ?? (await charts.get(ref, { set: set.metadata, place, track }));
    if (isProblem(archive)) return { ...archive, origin: { entry: { kind, name }, isChart: true } };
    const values = valuesTemplateOf({ kind, name }, valuesTemplate, place);
    const release = { release: name, namespace: namespace ?? targetNamespaceOf(set.spec) };
    const resolved = {
      ...ref,
      interval: undefined,
      version: isExactVersion(ref.version) ? ref.version : archive.version,
    };
    const chart = { ref: resolved, ...release, hooks, values, digest: archive.digest };
    const version = isExactVersion(ref.version) ? undefined : archive.version;
    const copy = { asked: digestOf(chartKey(ref)), fetchedAt: stored?.fetchedAt, version };
    return { files: [], chart, archive: archive.downloaded, copy };
  },
};

/** What is stored of an entry, if that is what the entry still asks for. An unreadable Secret only costs a download. */
export function storedFor(all: EntryArchive[] | Unreadable, entry: string, ref: ChartRef): EntryArchive | undefined {
  return isProblem(all) ? undefined : all.find((one) => one.entry === entry && one.asked === chartKey(ref));
}

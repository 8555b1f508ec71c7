import { isProblem } from '../../api/reasons.js';
import { describeEntry, targetNamespaceOf } from '../../api/set.js';
import { valuesTemplateOf } from '../../render/catalog-format.js';
import type { SourceKind } from './registry.js';

/** A chart from a Helm repository or an OCI registry. The entry's name is the release's. */
export const helmChartKind: SourceKind = {
  sourceRef: () => undefined,
  async fetch({ kind, name, chart: ref, namespace, hooks, valuesTemplate }, { metadata, spec }, { charts }, track) {
    if (!ref) throw new Error('a HelmChart has a chart');
    const label = describeEntry({ kind, name });
    const chart = await charts.get(label, ref, metadata.namespace, track);
    if (isProblem(chart)) return { ...chart, origin: { entry: { kind, name } } };
    const values = valuesTemplateOf({ kind, name }, valuesTemplate, label);
    const release = { release: name, namespace: namespace ?? targetNamespaceOf(spec) };
    return { files: [], chart: { ref, ...release, hooks, values, digest: chart.digest } };
  },
};

// What each layer of a set asks for, and how many clusters are in it.
import { entriesOf, type SetSpec } from '../api/set.js';
import { chooseVariant, wantedBy } from '../api/variants.js';

/** It has none of the layer's values or patches, which may be confidential. */
export interface LayerSummary {
  name: string;
  /** The clusters that report having the layer. */
  clusters: number;
  /** Each entry to which the layer gives a version or a path. */
  entries: { name: string; wanted: string }[];
  /** Which of `values`, `patches` and `mirrors` it has. */
  fields: string[];
}

export function summarizeLayers(
  spec: SetSpec,
  installations: readonly { layers?: string[] }[],
): LayerSummary[] | undefined {
  return spec.layers?.map((layer) => {
    const changed = entriesOf(spec)
      .map((entry) => chooseVariant(entry, [layer]))
      .filter(({ layers }) => layers.length > 0);
    return {
      name: layer.name,
      clusters: installations.filter(({ layers }) => layers?.includes(layer.name)).length,
      entries: changed.map(({ entry }) => ({ name: entry.name, wanted: wantedBy(entry) ?? '' })),
      fields: (['values', 'patches', 'mirrors'] as const).filter((field) => layer[field]),
    };
  });
}

import type { ResourceRef } from '../../api/set.js';
import { addonKind } from './addon.js';
import { dataKind } from './data.js';
import { helmChartKind } from './helm-chart.js';
import type { SourceKind } from './source-kind.js';

export const SOURCE_KINDS: Record<ResourceRef['kind'], SourceKind> = {
  ConfigMap: dataKind('ConfigMap'),
  Secret: dataKind('Secret'),
  Addon: addonKind,
  HelmChart: helmChartKind,
};

import type { ResourceRef } from '../api/set.js';
import { helmChartKind, type ChartReaders } from '../charts/source-kind.js';
import { addonKind, type AddonReaders } from '../sources/catalog/source-kind.js';
import { dataKind, type DataReaders } from '../sources/data/source-kind.js';
import type { RepositoryStates } from '../sources/directory/repository-states.js';
import { directoryKind, type DirectoryReaders } from '../sources/directory/source-kind.js';
import type { SourceKind } from '../sources/source-kind.js';

export interface SourceReaders extends DataReaders, AddonReaders, ChartReaders, DirectoryReaders {
  repositoryStates?: Pick<RepositoryStates, 'read'>;
}

export const SOURCE_KINDS: Record<ResourceRef['kind'], SourceKind<SourceReaders>> = {
  ConfigMap: dataKind('ConfigMap'),
  Secret: dataKind('Secret'),
  Addon: addonKind,
  HelmChart: helmChartKind,
  Directory: directoryKind,
};

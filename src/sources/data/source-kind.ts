import { isProblem } from '../../api/reasons.js';
import type { SourceKind } from '../source-kind.js';
import type { DataKind, DataObjects } from './data-objects.js';

export interface DataReaders {
  objects: DataObjects;
}

/** A ConfigMap or a Secret. Each key is a file of manifests. */
export function dataKind(kind: DataKind): SourceKind<DataReaders> {
  return {
    sourceRef: ({ name }) => ({ kind, name }),
    async fetch({ name, template = false }, { metadata: { namespace } }, { objects }, track) {
      const files = await objects.files({ kind, namespace, name }, template, track);
      if (isProblem(files)) return files;
      return kind === 'Secret' ? { files, secretUid: await objects.secretUid({ namespace, name }) } : { files };
    },
  };
}

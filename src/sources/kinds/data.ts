import { isProblem } from '../../api/reasons.js';
import type { DataKind } from '../data-objects.js';
import type { SourceKind } from './registry.js';

/** A ConfigMap or a Secret. Each key is a file of manifests. */
export function dataKind(kind: DataKind): SourceKind {
  return {
    sourceRef: ({ name }) => ({ kind, name }),
    async fetch({ name, template = false }, { metadata: { namespace } }, { objects }, track) {
      const files = await objects.files({ kind, namespace, name }, template, track);
      if (isProblem(files)) return files;
      return kind === 'Secret' ? { files, secretUid: await objects.secretUid({ namespace, name }) } : { files };
    },
  };
}

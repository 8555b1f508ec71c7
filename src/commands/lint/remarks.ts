import type { Binding } from '../../api/binding.js';
import type { Layer } from '../../api/layers.js';
import type { KubeObject } from '../../api/object.js';
import type { ResourceSet } from '../../api/set.js';
import type { Path } from '../../manifests/yaml/reader.js';
import type { Finding, Severity } from '../../workspace/findings.js';
import type { Proposal } from '../../workspace/proposal.js';

/** Something to say about a field of a set or a binding. */
export interface Remark {
  path: Path;
  message: string;
}

/** Turns remarks into findings at their fields' lines. An object that is not in the files gets no findings. */
export function locateRemarks(
  proposal: Proposal,
  owner: KubeObject,
  severity: Severity,
  remarks: readonly Remark[],
): Finding[] {
  return remarks
    .map(({ path, message }) => proposal.locate(owner, path, message))
    .filter((located) => located !== undefined)
    .map(({ file, line, message }) => ({ file, line, severity, message }));
}

/** The spec and each of its layers, which all may have values and patches. */
export function withLayers({ spec }: ResourceSet | Binding): { path: Path; part: Pick<Layer, 'values' | 'patches'> }[] {
  const layers = 'layers' in spec ? (spec.layers ?? []) : [];
  return [{ path: ['spec'], part: spec }, ...layers.map((part, index) => ({ path: ['spec', 'layers', index], part }))];
}

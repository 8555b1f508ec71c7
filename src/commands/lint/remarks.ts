import type { KubeObject } from '../../api/object.js';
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

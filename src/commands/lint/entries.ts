// Mistakes in a set that renders without an error.
import { targetOf } from '../../api/health-checks.js';
import { sameEntry, type ResourceSet } from '../../api/set.js';
import type { Source } from '../../manifests/job.js';
import type { Path } from '../../manifests/yaml/reader.js';

export interface Remark {
  path: Path;
  message: string;
}

/** A whole value that is a variable. One within a longer text is as likely to belong to a script. */
const VARIABLE = /^[ -]*[\w./-]+: +["']?(\$\{\w+[^}\n]*\})["']? *$/m;

/** `objects` are all that the set has rendered, for any cluster. */
export function unmatchedChecks(set: ResourceSet, objects: readonly { apiVersion: string; kind: string }[]): Remark[] {
  const targets = new Set(
    objects.flatMap(({ apiVersion, kind }) => [targetOf({ apiVersion, kind }), targetOf({ apiVersion })]),
  );
  return (set.spec.healthChecks ?? []).flatMap((check, index) => {
    const message = `healthChecks[${index}] matches no object: the set has no ${check.kind ?? 'kind'} in ${check.apiVersion}`;
    return targets.has(targetOf(check)) ? [] : { path: ['spec', 'healthChecks', index], message };
  });
}

export function unsubstitutedEntries(set: ResourceSet, sources: readonly Source[]): Remark[] {
  return set.spec.resources.flatMap((entry, index) => {
    const source = entry.sourceRef && !entry.substitute && sources.find((one) => sameEntry(one.entry, entry));
    const files = source && 'files' in source ? source.files : [];
    const [variable] = files.flatMap(({ text }) => VARIABLE.exec(text)?.[1] ?? []);
    const message = `Directory ${entry.name} has ${variable}, which stays as it is. To replace variables, add substitute: {}`;
    return variable ? { path: ['spec', 'resources', index], message } : [];
  });
}

// Objects that no workload cluster would take, as far as that shows without one.
import { diffChars } from 'diff';
import { BUILT_IN_KINDS } from '../../api/built-in-kinds.js';
import { droppedBy } from '../../api/dropped-apis.js';
import { groupOf } from '../../api/object.js';
import type { RenderedObject } from '../../manifests/job.js';

/** An API that a later version drops may be right for the fleet. `upgrade check` reports those. */
const OLDEST_SUPPORTED = '1.30';

/** Why Kubernetes does not serve the object's kind. One that is like no known kind may be new, and is not reported. */
export function unservedKind(object: RenderedObject): string | undefined {
  const { apiVersion, kind, name, place, sensitive, release } = object;
  // Offline, a chart is told that Helm's built-in APIs are served, and some of those are long gone.
  const dropped = release === undefined ? droppedBy(`${apiVersion}/${kind}`, OLDEST_SUPPORTED) : undefined;
  const cause = dropped ? `Kubernetes ${dropped} dropped it` : adviceOn(groupOf(apiVersion), kind);
  return cause && `${place}: ${kind}${sensitive ? '' : ` ${name}`} is not served in ${apiVersion}. ${cause}`;
}

function adviceOn(group: string, kind: string): string | undefined {
  if (BUILT_IN_KINDS.some((one) => one.group === group && one.kind === kind)) return undefined;
  // The group of a CRD has a dot. Those under k8s.io do not reuse the names of built-in kinds, but may come close to them.
  const isReserved = !group.includes('.') || BUILT_IN_KINDS.some((one) => one.group === group);
  if (!isReserved && !group.endsWith('.k8s.io')) return undefined;
  const named = BUILT_IN_KINDS.filter((one) => singular(one.kind) === singular(kind));
  const near = BUILT_IN_KINDS.filter(
    (one) => one.group === group && diffChars(one.kind, kind, { ignoreCase: true, maxEditLength: 2 }),
  );
  const meant = named.find((one) => one.group === group) ?? named[0] ?? near[0];
  if (!meant) return undefined;
  return `Did you mean ${meant.kind}${meant.group === group ? '' : ` in ${meant.group && `${meant.group}/`}v1`}?`;
}

function singular(kind: string): string {
  return kind
    .toLowerCase()
    .replace(/ies$/, 'y')
    .replace(/(?<=ss)es$|(?<!s)s$/, '');
}

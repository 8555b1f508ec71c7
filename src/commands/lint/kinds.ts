// Finds objects whose kind no workload cluster serves, as far as that can be known without asking a cluster.
import { diffChars } from 'diff';
import { BUILT_IN_KINDS } from '../../api/built-in-kinds.js';
import { droppedBy } from '../../api/dropped-apis.js';
import { groupOf } from '../../api/object.js';
import type { RenderedObject } from '../../manifests/job.js';

/** An API that a later version drops may be right for the fleet. `upgrade check` reports those. */
const OLDEST_SUPPORTED = '1.30';

/** Why Kubernetes does not serve the object's kind. A kind that resembles no known kind may be new, and passes. */
export function unservedKind(object: RenderedObject): string | undefined {
  const { apiVersion, kind, name, place, sensitive, release } = object;
  // Offline, a chart is told that Helm's built-in APIs are served, and some of those are long gone.
  const dropped = release === undefined ? droppedBy(`${apiVersion}/${kind}`, OLDEST_SUPPORTED) : undefined;
  const cause = dropped ? `Kubernetes ${dropped} dropped it` : suggestKind(groupOf(apiVersion), kind);
  return cause && `${place}: ${kind}${sensitive ? '' : ` ${name}`} is not served in ${apiVersion}. ${cause}`;
}

function suggestKind(group: string, kind: string): string | undefined {
  const ofGroup = BUILT_IN_KINDS.filter((known) => known.group === group);
  if (ofGroup.some((known) => known.kind === kind)) return undefined;
  // The group of a CRD has a dot. CRDs under k8s.io do not reuse the names of built-in kinds, but may come close.
  const isReserved = !group.includes('.') || ofGroup.length > 0;
  if (!isReserved && !group.endsWith('.k8s.io')) return undefined;
  const hasSameName = (known: { kind: string }): boolean => singular(known.kind) === singular(kind);
  const isNear = (known: { kind: string }): boolean =>
    diffChars(known.kind, kind, { ignoreCase: true, maxEditLength: 2 }) !== undefined;
  const meant = ofGroup.find(hasSameName) ?? BUILT_IN_KINDS.find(hasSameName) ?? ofGroup.find(isNear);
  if (!meant) return undefined;
  if (meant.group === group) return `Did you mean ${meant.kind}?`;
  return `Did you mean ${meant.kind} in ${meant.group ? `${meant.group}/v1` : 'v1'}?`;
}

function singular(kind: string): string {
  return kind
    .toLowerCase()
    .replace(/ies$/, 'y')
    .replace(/(?<=ss)es$|(?<!s)s$/, '');
}

// Which of an add-on's requirements apply to a cluster. render/addon-advice.ts evaluates the prerequisites.
import { SKIP_PREREQUISITES, type Prerequisite } from '../../api/addon.js';
import type { Cluster } from '../../api/cluster.js';
import { controlPlaneTraits } from '../../api/control-planes.js';
import type { JsonObject } from '../../lib/json.js';
import { InputError } from '../../manifests/errors.js';
import type { AddonVersion, Source } from '../../manifests/job.js';

/** The name by which a value turns off an add-on's `unsupported`. */
const CONTROL_PLANE = 'control-plane';

/** Throws an InputError if the add-on does not support the cluster's control plane. */
export function checkControlPlane({ unsupported = [] }: AddonVersion, cluster: Cluster, values: JsonObject): void {
  const kind = cluster.spec?.controlPlaneRef?.kind;
  const { type, distribution } = controlPlaneTraits(kind);
  const isAmong = (names: string[] = []): boolean => names.some((name) => name === type || name === distribution);
  const refusal = unsupported.find(({ controlPlanes, except }) => isAmong(controlPlanes) && !isAmong(except));
  if (!refusal || isSkipped(CONTROL_PLANE, values)) return;
  const controlPlane = `${kind ?? 'of this Cluster'} (${distribution ?? type})`;
  throw new InputError(
    `it does not support the control plane ${controlPlane}: ${refusal.reason}. To install it all the same, ${howToSkip(CONTROL_PLANE)}`,
  );
}

export function prerequisitesFor({ prerequisites = [] }: AddonVersion, cluster: Cluster): Prerequisite[] {
  const kind = cluster.spec?.infrastructureRef?.kind ?? '';
  return prerequisites.filter(({ infrastructureKinds }) => infrastructureKinds?.includes(kind) ?? true);
}

/** The value is a list of names. From a ConfigMap or a Secret it can only be a text, with commas between them. */
export function isSkipped(name: string, values: JsonObject): boolean {
  const skipped = values[SKIP_PREREQUISITES];
  const names = typeof skipped === 'string' ? skipped.split(/[\s,[\]]+/) : skipped;
  return Array.isArray(names) && names.includes(name);
}

export function howToSkip(name: string): string {
  return `set the value ${SKIP_PREREQUISITES}: [${name}]`;
}

/** Whether a top-level key of the values bears on a prerequisite, though no template may read it. */
export function isReadByRequirements(key: string, sources: readonly Source[]): boolean {
  const addons = sources.flatMap((source) => ('versions' in source ? source.versions : []));
  if (key === SKIP_PREREQUISITES) return addons.some(({ prerequisites, unsupported }) => prerequisites ?? unsupported);
  const rules = addons.flatMap(({ prerequisites = [] }) => prerequisites.map(({ rule }) => rule));
  return key !== 'chartValues' && rules.some((rule) => rule.match(/\w+/g)?.includes(key));
}

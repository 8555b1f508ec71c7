import type { Binding } from '../../../api/binding.js';
import type { Cluster } from '../../../api/cluster.js';
import { keyOf } from '../../../api/object.js';
import { isProblem, type Problem } from '../../../api/reasons.js';
import type { ResourceSet } from '../../../api/set.js';
import type { PlacedObject } from '../../../inventory/objects.js';
import { inStages } from '../../../inventory/stages.js';
import { canonicalJson, parseExactJson, withoutValuesAt, type JsonObject } from '../../../lib/json.js';
import type { Revision } from '../../../revisions/revision.js';
import { UNTRACKED } from '../../../runtime/dependencies.js';
import { buildMasks, UNMASKED, type Mask, type MaskableObject } from '../../../workspace/masks.js';
import { judgeSeverity } from '../../../workspace/missing-inputs.js';
import {
  assumedConnection,
  FROM_SCRATCH,
  renderAndPlace,
  type PlacedRender,
  type PreviewOptions,
} from '../../../workspace/preview.js';
import type { Workspace } from '../../../workspace/workspace.js';

/** A set on a cluster, as one checkout has them. */
export interface Placement {
  set: ResourceSet;
  cluster: Cluster;
  binding?: Binding;
}

export interface OfflineRender extends Omit<PlacedRender, 'placed'> {
  /** The objects, in the order in which they are written. */
  objects: PlacedObject[];
  /** The object without what its chart generates anew in each run, and what may be shown of it. */
  show(object: MaskableObject): Promise<{ object: JsonObject; mask: Mask }>;
}

/** Renders the sets of one checkout with no cluster to ask. */
export class OfflineRenderer {
  private readonly revisions = new Map<string, Promise<Revision>>();

  constructor(
    readonly workspace: Workspace,
    private readonly options: Omit<PreviewOptions, 'connection'>,
  ) {}

  /**
   * A text that is equal for two placements only if they render the same. Undefined if a source is broken, since its
   * content is then unknown.
   */
  async serializeInputs({ set, cluster, binding }: Placement): Promise<string | undefined> {
    const { id, sources } = await this.readRevision(set);
    const problems = sources.filter((source) => isProblem(source));
    if (problems.some((problem) => judgeSeverity(problem) === 'error' || problem.reason !== 'SourceNotFound'))
      return undefined;
    const { parts, settings } = this.workspace;
    const values = (set.spec.valuesFrom ?? []).map(({ kind, name }) =>
      settings.proposal
        .all('', kind)
        .filter(({ metadata }) => metadata.namespace === cluster.metadata.namespace)
        .filter(({ metadata }) => name.includes('{{') || metadata.name === name),
    );
    const roles = ['infrastructure', 'controlPlane'] as const;
    const providers = await Promise.all(roles.map((role) => parts.providers.read(cluster, role, UNTRACKED)));
    return canonicalJson([id, set.spec.lifecycle, cluster, binding?.spec, values, providers]);
  }

  async render({ set, cluster, binding }: Placement): Promise<OfflineRender | Problem> {
    const { workspace, options } = this;
    const connection = await assumedConnection(workspace, cluster, options);
    const request = { ...FROM_SCRATCH, set, cluster, binding, connection, frozen: await this.readRevision(set) };
    const rendered = await renderAndPlace(workspace, request);
    if (isProblem(rendered)) return rendered;
    const { placed, hooks, secrets } = rendered;
    let masks: ReturnType<typeof buildMasks> | undefined;
    const maskOf = async (object: MaskableObject): Promise<Mask> => {
      if (!object.sensitive || options.showSecrets) return UNMASKED;
      masks ??= buildMasks(workspace, request, secrets, [...placed, ...hooks]);
      return (await masks)(object);
    };
    return {
      ...rendered,
      objects: inStages(placed).flat(),
      show: async (object) => ({ object: steadyPart(object), mask: await maskOf(object) }),
    };
  }

  readRevision(set: ResourceSet): Promise<Revision> {
    const reading = this.revisions.get(keyOf(set.metadata)) ?? this.workspace.parts.revisions.read(set, UNTRACKED);
    this.revisions.set(keyOf(set.metadata), reading);
    return reading;
  }
}

/** The object without the values that its chart generates anew in each run. */
export function steadyPart({ body, generated = [] }: MaskableObject): JsonObject {
  return withoutValuesAt(parseExactJson(body) as JsonObject, generated);
}

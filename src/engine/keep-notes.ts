import type { Binding, Keep } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import { canonicalJson } from '../api/json.js';
import { GROUP } from '../api/names.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { isData, strategyOf, targetNamespaceOf, type ResourceSet } from '../api/set.js';
import { keepOf, keptAfter } from '../apply/prune/keep.js';
import { filesOf } from '../render/job.js';
import type { Track } from '../runtime/dependencies.js';
import type { Revision, RevisionReader } from '../sources/revision.js';
import type { ClusterRenderer, RenderRequest } from './cluster-renderer.js';

export interface KeepRequest {
  /** As it is now, whatever revision the cluster has. */
  set: ResourceSet;
  cluster: Cluster;
  binding: Binding;
  connection?: RenderRequest['connection'];
  track: Track;
}

/** As a key, or in a patch's pointer. */
const SPELLINGS = [`${GROUP}/prune`, `${GROUP}~1prune`];

const OFFLINE: RenderRequest['connection'] = { version: '', discovery: { everything: () => Promise.resolve([]) } };

/** Works out a binding's `status.keep`: what the set as it is now protects, on a cluster that does not have it so. */
export class KeepNotes {
  constructor(
    private readonly revisions: RevisionReader,
    private readonly renderer: ClusterRenderer,
  ) {}

  /** `isCurrent`: the cluster has all that its strategy will ever bring it of the set as it is now. */
  async after(request: KeepRequest, isCurrent: boolean): Promise<Keep | undefined> {
    const { spec } = request.set;
    const { keep, appliedRevision } = request.binding.status ?? {};
    const once = strategyOf(spec) === 'ApplyOnce';
    if (isCurrent && !once) return undefined;
    if (!isCurrent && appliedRevision === undefined) return keep;
    const dropped = !isCurrent && (keep?.dropped || !spec.prune);
    const objects = (spec.prune || spec.deletionPolicy === 'Delete') && (await this.protectedObjects(request, false));
    const noted = keepOf(dropped, Array.isArray(objects) ? objects : keep?.objects);
    return keep?.released && !isCurrent ? { ...noted, released: true } : noted;
  }

  /** The objects that an uninstall must leave, or why they cannot be told. */
  forUninstall(request: KeepRequest): Promise<string[] | Problem> {
    return this.protectedObjects(request, true);
  }

  /** `thorough`: also render what could bring the annotation without spelling it, which is charts and `valuesFrom`. */
  private async protectedObjects(request: KeepRequest, thorough: boolean): Promise<string[] | Problem> {
    const { set, binding, connection = OFFLINE, track } = request;
    const before = binding.status?.keep?.objects ?? [];
    const revision = await this.revisions.read(set, track);
    const isSpelt = spellsAnnotation(revision, binding);
    const mayHide = set.spec.valuesFrom !== undefined || !set.spec.resources.every(isData);
    if (!isSpelt && before.length === 0 && !(thorough && mayHide)) return before;
    // Sources are often deleted along with their set. What they said before counts.
    const frozen = { ...revision, sources: revision.sources.filter((source) => !isProblem(source)) };
    if (frozen.sources.length === 0) return before;
    const render = { ...request, connection, frozen, inventory: undefined, superseded: () => false };
    const { result } = await this.renderer.render(render);
    if (result && !isProblem(result)) return keptAfter(before, result.objects, targetNamespaceOf(set.spec));
    return isSpelt && result?.reason === 'RenderFailed' && frozen.sources.length === revision.sources.length
      ? result
      : before;
  }
}

function spellsAnnotation({ spec, sources, layers }: Revision, binding: Binding): boolean {
  const files = sources.flatMap((source) => (isProblem(source) ? [] : filesOf(source)));
  const texts = [canonicalJson([spec, layers, binding.spec]), ...files.map(({ text }) => text)];
  return texts.some((text) => SPELLINGS.some((spelling) => text.includes(spelling)));
}

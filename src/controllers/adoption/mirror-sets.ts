import { normal } from '../../api/conditions.js';
import type { CoreSet } from '../../api/core-set.js';
import { Annotation, SET_KIND } from '../../api/names.js';
import { isLive, ownerReferenceTo, type NamespacedName } from '../../api/object.js';
import type { ResourceSet } from '../../api/set.js';
import { buildMirrorSpec, isClaimedByUser, isCoreOwner, isMirror } from '../../fleet/adoption.js';
import type { KubeClient } from '../../kube/client.js';
import { conflictIfStale } from '../../kube/conflicts.js';
import { hasCode } from '../../kube/errors.js';
import type { EventRecorder } from '../../kube/events.js';
import { pathOf } from '../../kube/paths.js';
import { digestOf, sameJson } from '../../lib/json.js';

/** The sets of ours that stand for adopted core sets. Each write is guarded by the resourceVersion. */
export class MirrorSets {
  constructor(
    private readonly client: KubeClient,
    private readonly events: EventRecorder,
    private readonly labels: Record<string, string> | undefined,
  ) {}

  /**
   * Our set of that name, from the server. A mirror that a user has applied or edited is made a set in its own right.
   */
  async read(name: NamespacedName): Promise<ResourceSet | undefined> {
    const set = await this.client.get<ResourceSet>(pathOf(SET_KIND, name));
    if (!set || !isMirror(set) || !isClaimedByUser(set)) return set;
    const ownerReferences = set.metadata.ownerReferences?.filter((owner) => !isCoreOwner(owner));
    const metadata = { ownerReferences, annotations: { [Annotation.mirror]: null } };
    const own = await this.client.patchIfUnchanged(pathOf(SET_KIND, name), set, { metadata }).catch(conflictIfStale);
    const message = 'It no longer mirrors the core set, which may now be deleted';
    this.events.record(set, normal('Independent', message));
    return own;
  }

  /** Why the core set cannot be mirrored, if it cannot. */
  async objection(core: CoreSet): Promise<string | undefined> {
    try {
      await this.post(core, undefined, 'All');
      return undefined;
    } catch (error) {
      if (hasCode(error, 422)) return error.message;
      return conflictIfStale(error);
    }
  }

  create(core: CoreSet, imports: string | undefined): Promise<ResourceSet> {
    return this.post(core, imports).catch(conflictIfStale);
  }

  /**
   * Brings the mirror up to date. Its imports are removed unless some cluster's inventory still awaits core's flags.
   */
  async update(mirror: ResourceSet, core: CoreSet, awaitsImport: boolean): Promise<ResourceSet> {
    const spec = buildMirrorSpec(core);
    const dropsImports = !awaitsImport && mirror.metadata.annotations?.[Annotation.imports] !== undefined;
    if (sameJson(spec, mirror.spec) && !dropsImports) return mirror;
    const annotations: Record<string, string> = { ...mirror.metadata.annotations, [Annotation.mirror]: digestOf(spec) };
    if (dropsImports) delete annotations[Annotation.imports];
    // A merge patch would not remove a label that has left the selector.
    const body = [
      { op: 'replace', path: '/metadata/resourceVersion', value: mirror.metadata.resourceVersion },
      { op: 'add', path: '/metadata/annotations', value: annotations },
      { op: 'replace', path: '/spec', value: spec },
    ];
    const options = { body, contentType: 'application/json-patch+json' };
    return this.client.request<ResourceSet>('PATCH', pathOf(SET_KIND, mirror.metadata), options).catch(conflictIfStale);
  }

  async delete(set: ResourceSet): Promise<void> {
    if (isLive(set)) await this.client.deleteIfUnchanged(pathOf(SET_KIND, set.metadata), set).catch(conflictIfStale);
  }

  private post(core: CoreSet, imports: string | undefined, dryRun?: 'All'): Promise<ResourceSet> {
    const { namespace, name } = core.metadata;
    const spec = buildMirrorSpec(core);
    const annotations = { [Annotation.mirror]: digestOf(spec), [Annotation.imports]: imports };
    const metadata = { name, labels: this.labels, annotations, ownerReferences: [ownerReferenceTo(core)] };
    const body = { apiVersion: SET_KIND.apiVersion, kind: SET_KIND.kind, metadata, spec };
    return this.client.request<ResourceSet>('POST', pathOf(SET_KIND, { namespace }), { body, query: { dryRun } });
  }
}

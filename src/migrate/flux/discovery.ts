// Finds every Kustomization and HelmRelease, by following each Kustomization into its folder or its inventory.
import { describeObject, type KubeObject } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { sameJson, stringAt, valueAt } from '../../lib/json.js';
import { InputError } from '../../manifests/errors.js';
import { remarksOf } from '../conversion.js';
import { helmReleaseSpec, isFluxObject, isHelmRelease, isKustomization, kustomizationSpec, specOf } from './api.js';
import { folderOf } from './artifacts.js';
import { FluxObjects, homeOfContents, idOf, type Installer, type Kustomization, type Located } from './objects.js';
import { patchContents, patchesOf } from './patches.js';
import { Variables } from './variables.js';

export interface FluxSetup {
  installers: Installer[];
  objects: FluxObjects;
}

export interface BuildRequest {
  /** The name of Flux's source. */
  source: string;
  path: string;
  namespace?: string;
  components?: string[];
}

/** Resolves to undefined if there is no checkout of the source. */
export type Build = (request: BuildRequest) => Promise<KubeObject[] | Problem | undefined>;

/** What a build gives replaces the same object from a file, since it has the overlays. A live object is kept. */
export async function discoverFlux(input: readonly KubeObject[], build: Build): Promise<FluxSetup> {
  const objects = new FluxObjects();
  const installers = new Map<string, Installer>();
  const parents = new Map<string, string>();
  const pending: Kustomization[] = [];
  const add = (located: Located, parent?: Kustomization): void => {
    const [id, { object }] = [idOf(located), located];
    const earlier = objects.find(located, { kind: object.kind, name: object.metadata.name })?.object;
    const rival = parent ? parents.get(id) : earlier;
    const isSame = earlier && sameJson(valueAt(earlier, 'spec'), valueAt(object, 'spec'));
    if (rival && !isSame && isFluxObject(object) && !earlier?.metadata.uid)
      throw new InputError(
        `${describeObject({ ...object.metadata, kind: object.kind })} is defined twice, and the two differ. Give -f the folder of one cluster, and --source its checkout`,
      );
    if (parent && !rival) parents.set(id, idOf(parent));
    if (earlier?.metadata.uid || (isSame && isFluxObject(object))) return;
    objects.add(located);
    const installer = installerOf(located);
    if (installer) installers.set(id, installer);
    if (installer?.kind === 'Kustomization') pending.push(installer);
  };
  for (const object of input) add({ object });
  // A Kustomization may read a source or a ConfigMap that another one brings, so those that lack any go last.
  const isReady = (one: Kustomization): boolean =>
    folderOf(one, objects) !== undefined && new Variables(one, objects).isComplete;
  while (pending.length > 0) {
    const [next] = pending.splice(Math.max(pending.findIndex(isReady), 0), 1);
    if (!next || installers.get(idOf(next)) !== next) continue;
    const children = await open(next, objects, build);
    const home = homeOfContents(next);
    for (const { object, unresolved } of children) {
      if (unresolved && !isKustomization(object) && !isHelmRelease(object)) {
        if (isFluxObject(object))
          next.remarks.notes.push(`${object.kind} ${object.metadata.name} was not read: ${unresolved}`);
        continue;
      }
      if (next.contents?.from === 'build') add({ object, home }, next);
      else parents.set(idOf({ object, home }), idOf(next));
      const child = installers.get(idOf({ object, home }));
      if (unresolved && child && !child.object.metadata.uid) child.remarks.obstacles.push(unresolved);
      if (!child && (isKustomization(object) || isHelmRelease(object)))
        next.remarks.obstacles.push(
          `It applies ${describeObject({ ...object.metadata, kind: object.kind })}, which was not read. Give --source, or read more namespaces`,
        );
    }
  }
  for (const [id, installer] of installers)
    installer.parent = installers.get(parents.get(id) ?? '') as Kustomization | undefined;
  return { installers: [...installers.values()], objects };
}

function installerOf(located: Located): Installer | undefined {
  const { object } = located;
  const common = { ...located, remarks: remarksOf() };
  if (isHelmRelease(object)) return { ...common, kind: 'HelmRelease', spec: specOf(object, helmReleaseSpec) };
  if (!isKustomization(object)) return undefined;
  return { ...common, kind: 'Kustomization', spec: specOf(object, kustomizationSpec), patches: [] };
}

/** Fills in the Kustomization's contents and patches. Resolves to the objects in it that a conversion may read. */
async function open(
  kustomization: Kustomization,
  objects: FluxObjects,
  build: Build,
): Promise<{ object: KubeObject; unresolved?: string }[]> {
  const { spec, remarks } = kustomization;
  const folder = folderOf(kustomization, objects);
  const { targetNamespace: namespace, components } = spec;
  const built = folder && (await build({ source: folder.source.name, path: folder.path, namespace, components }));
  const variables = new Variables(kustomization, objects);
  if (!built || isProblem(built)) {
    kustomization.buildError = built?.message;
    const listed = inventoryOf(kustomization.object);
    kustomization.contents = listed && { from: 'inventory', objects: listed };
    kustomization.patches = variables.inPatches(patchesOf(spec.patches, 'spec.patches', remarks, listed));
    return (listed ?? []).filter(isFluxObject).map((object) => ({ object }));
  }
  const { patched, patches } = patchContents(spec.patches, built, remarks);
  kustomization.contents = { from: 'build', objects: patched };
  kustomization.patches = variables.inPatches(patches);
  return patched.filter((one) => isFluxObject(one) || one.kind === 'ConfigMap').map((one) => variables.inObject(one));
}

/** An entry's id is `namespace_name_group_kind`, and a colon in a name is written as two underscores. */
function inventoryOf(kustomization: KubeObject): KubeObject[] | undefined {
  const entries = valueAt(kustomization, 'status', 'inventory', 'entries');
  if (!Array.isArray(entries)) return undefined;
  return entries.map((entry) => {
    const [, namespace, name = '', group, kind = ''] =
      /^([^_]*)_(.*)_([^_]*)_([^_]*)$/.exec(stringAt(entry, 'id') ?? '') ?? [];
    const apiVersion = [group, stringAt(entry, 'v')].filter(Boolean).join('/');
    return {
      apiVersion,
      kind,
      metadata: { name: name.replaceAll('__', ':'), namespace: namespace || undefined },
    } as KubeObject;
  });
}

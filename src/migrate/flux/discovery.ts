// Finds every Kustomization and HelmRelease, by following each Kustomization into its folder or its inventory.
import type { KubeObject } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { sameJson, stringAt, valueAt } from '../../lib/json.js';
import { InputError } from '../../manifests/errors.js';
import { newRemarks } from '../conversion.js';
import {
  describeManifest,
  helmReleaseSpec,
  isFluxObject,
  isHelmRelease,
  isInstaller,
  isKustomization,
  kustomizationSpec,
  parseSpec,
} from './api.js';
import { findFolder } from './artifacts.js';
import {
  FluxObjects,
  idOf,
  isFromServer,
  targetClusterOf,
  type Installer,
  type Kustomization,
  type LocatedObject,
} from './objects.js';
import { convertPatches, patchContents } from './patches.js';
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

/** An object that a Kustomization applies. */
interface AppliedChild {
  object: KubeObject;
  /** Why the object's variables could not be replaced. */
  unresolved?: string;
}

/**
 * An object from a build replaces the same object from a file, since the build has the overlays. An object from an API
 * server is never replaced.
 */
export async function discoverFlux(input: readonly KubeObject[], build: Build): Promise<FluxSetup> {
  const walk = new FluxWalk();
  for (const object of input) walk.add({ object });
  for (let next = walk.takeNext(); next; next = walk.takeNext()) {
    for (const child of await open(next, walk.objects, build)) walk.addChild(child, next);
  }
  return walk.finish();
}

/** What has been found so far, and the Kustomizations that are yet to be opened. */
class FluxWalk {
  readonly objects = new FluxObjects();
  private readonly installers = new Map<string, Installer>();
  /** For each object's id, the id of the Kustomization that applies it. */
  private readonly parents = new Map<string, string>();
  private readonly unopened: Kustomization[] = [];

  /** Adds an object from the input, or from the build of `parent`. */
  add(located: LocatedObject, parent?: Kustomization): void {
    const { object } = located;
    const id = idOf(located);
    const earlier = this.objects.find(located, { kind: object.kind, name: object.metadata.name })?.object;
    // A build may replace an object of the input, but not one of another build.
    const isSecondDefinition = parent ? this.parents.has(id) : earlier !== undefined;
    if (parent && !isSecondDefinition) this.parents.set(id, idOf(parent));
    if (earlier && isFromServer(earlier)) return;

    if (isFluxObject(object)) {
      if (earlier && sameJson(valueAt(earlier, 'spec'), valueAt(object, 'spec'))) return;
      if (isSecondDefinition) {
        throw new InputError(
          `${describeManifest(object)} is defined twice, and the two differ. Give -f the folder of one cluster, and --source its checkout`,
        );
      }
    }

    this.objects.add(located);
    const installer = toInstaller(located);
    if (installer) this.installers.set(id, installer);
    if (installer?.kind === 'Kustomization') this.unopened.push(installer);
  }

  addChild({ object, unresolved }: AppliedChild, parent: Kustomization): void {
    if (unresolved && !isInstaller(object)) {
      if (isFluxObject(object)) {
        parent.remarks.notes.push(`${object.kind} ${object.metadata.name} was not read: ${unresolved}`);
      }
      return;
    }

    const located = { object, home: targetClusterOf(parent) };
    if (parent.contents?.from === 'build') this.add(located, parent);
    else this.parents.set(idOf(located), idOf(parent));

    const installer = this.installers.get(idOf(located));
    if (unresolved && installer && !isFromServer(installer.object)) installer.remarks.obstacles.push(unresolved);
    if (!installer && isInstaller(object)) {
      parent.remarks.obstacles.push(
        `It applies ${describeManifest(object)}, which was not read. Give --source, or read more namespaces`,
      );
    }
  }

  /** A Kustomization may read a source or a ConfigMap that another one brings, so those that lack any go last. */
  takeNext(): Kustomization | undefined {
    while (this.unopened.length > 0) {
      const firstComplete = this.unopened.findIndex((kustomization) => this.hasAllInputs(kustomization));
      const [next] = this.unopened.splice(Math.max(firstComplete, 0), 1);
      // Skip a Kustomization that a later definition has replaced.
      if (next && this.installers.get(idOf(next)) === next) return next;
    }
    return undefined;
  }

  finish(): FluxSetup {
    for (const [id, installer] of this.installers) {
      installer.parent = this.installers.get(this.parents.get(id) ?? '') as Kustomization | undefined;
    }
    return { installers: [...this.installers.values()], objects: this.objects };
  }

  private hasAllInputs(kustomization: Kustomization): boolean {
    return (
      findFolder(kustomization, this.objects) !== undefined && new Variables(kustomization, this.objects).isComplete
    );
  }
}

function toInstaller(located: LocatedObject): Installer | undefined {
  const { object } = located;
  const common = { ...located, remarks: newRemarks() };
  if (isHelmRelease(object)) return { ...common, kind: 'HelmRelease', spec: parseSpec(object, helmReleaseSpec) };
  if (!isKustomization(object)) return undefined;
  return { ...common, kind: 'Kustomization', spec: parseSpec(object, kustomizationSpec), patches: [] };
}

/** Fills in the Kustomization's contents and patches. Resolves to the objects in it that a conversion may read. */
async function open(kustomization: Kustomization, objects: FluxObjects, build: Build): Promise<AppliedChild[]> {
  const { spec, remarks } = kustomization;
  const folder = findFolder(kustomization, objects);
  const { targetNamespace: namespace, components } = spec;
  const built = folder && (await build({ source: folder.source.name, path: folder.path, namespace, components }));
  const variables = new Variables(kustomization, objects);
  if (!built || isProblem(built)) {
    kustomization.buildError = built?.message;
    const listed = readFluxInventory(kustomization.object);
    kustomization.contents = listed && { from: 'inventory', objects: listed };
    kustomization.patches = variables.inPatches(convertPatches(spec.patches, 'spec.patches', remarks, listed));
    return (listed ?? []).filter(isFluxObject).map((object) => ({ object }));
  }
  const { patched, patches } = patchContents(spec.patches, built, remarks);
  kustomization.contents = { from: 'build', objects: patched };
  kustomization.patches = variables.inPatches(patches);
  return patched
    .filter((object) => isFluxObject(object) || object.kind === 'ConfigMap')
    .map((object) => variables.inObject(object));
}

/**
 * The objects in a Kustomization's inventory, with only their types and names. An entry's id is
 * `namespace_name_group_kind`, and a colon in a name is written as two underscores.
 */
function readFluxInventory(kustomization: KubeObject): KubeObject[] | undefined {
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

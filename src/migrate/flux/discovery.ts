// Finds every Kustomization and HelmRelease, by following each Kustomization into its folder or its inventory.
import { isConfig, type KubeObject } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { sameJson, stringAt, valueAt } from '../../lib/json.js';
import { InputError } from '../../manifests/errors.js';
import type { DirectorySpec } from '../../sources/directory/build.js';
import { hasPlaceholder } from '../../sources/sops/encrypted-file.js';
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
  type KustomizationSpec,
} from './api.js';
import { findFolder } from './artifacts.js';
import {
  FluxObjects,
  idOf,
  isFromServer,
  targetClusterOf,
  withKeysOnly,
  type FluxHelmRelease,
  type Installer,
  type Kustomization,
  type LocatedObject,
} from './objects.js';
import { Variables, type FilledObject } from './variables.js';

export interface FluxSetup {
  installers: Installer[];
  objects: FluxObjects;
}

export interface BuildRequest extends DirectorySpec {
  /** The name of Flux's source. */
  source: string;
  /** The source's `spec.ignore`. */
  ignore?: string;
  /** Which encrypted files are read, with placeholders. `Any` takes a kind of key that a set would refuse. */
  keys: 'None' | 'Age' | 'Any';
}

/** Resolves to undefined if there is no checkout of the source. Each encrypted value is a placeholder. */
export type Build = (request: BuildRequest) => Promise<KubeObject[] | Problem | undefined>;

const FLUX_CHARTS = /(^|\/)(flux2|flux2-sync|flux-operator|flux-instance)\/?$/;

/**
 * An object from a build replaces the same object from a file, since the build has the overlays. An object from an API
 * server is never replaced.
 */
export async function discoverFlux(input: readonly KubeObject[], build: Build): Promise<FluxSetup> {
  const walk = new FluxWalk();
  for (const object of input) walk.add({ object: withoutSecretValues(object) });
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

  addChild({ object, unresolved, hasVariables }: FilledObject, parent: Kustomization): void {
    if (unresolved && isFluxObject(object) && !isInstaller(object)) {
      parent.remarks.notes.push(`${object.kind} ${object.metadata.name} was not read: ${unresolved}`);
      return;
    }

    const located = { object, home: targetClusterOf(parent) };
    if (parent.contents?.from === 'build') this.add(located, parent);
    else this.parents.set(idOf(located), idOf(parent));

    const installer = this.installers.get(idOf(located));
    if (installer && !isFromServer(installer.object)) {
      if (unresolved) installer.remarks.obstacles.push(unresolved);
      if (hasPlaceholder(object))
        installer.remarks.obstacles.push(
          "a part of it is encrypted with SOPS. Move that to a file in the set's valueFiles",
        );
      if (installer.kind === 'HelmRelease') installer.hasVariables = hasVariables;
    }
    if (!installer && isInstaller(object)) {
      parent.remarks.obstacles.push(
        `It applies ${describeManifest(object)}, which was not read. Give --source, or read more namespaces`,
      );
    }
  }

  /** A Kustomization may read a source or a ConfigMap that another one brings, so those that lack any go last. */
  takeNext(): Kustomization | undefined {
    while (this.unopened.length > 0) {
      const lacks = this.unopened.map((kustomization) => this.countMissingInputs(kustomization));
      const [next] = this.unopened.splice(lacks.indexOf(Math.min(...lacks)), 1);
      // Skip a Kustomization that a later definition has replaced.
      if (next && this.installers.get(idOf(next)) === next) return next;
    }
    return undefined;
  }

  finish(): FluxSetup {
    for (const [id, installer] of this.installers) {
      installer.parent = this.installers.get(this.parents.get(id) ?? '') as Kustomization | undefined;
      if (installer.kind === 'HelmRelease') installer.installsFlux = this.isFluxChart(installer);
    }
    return { installers: [...this.installers.values()], objects: this.objects };
  }

  private countMissingInputs(kustomization: Kustomization): number {
    return findFolder(kustomization, this.objects) ? new Variables(kustomization, this.objects).missing : Infinity;
  }

  private isFluxChart(release: FluxHelmRelease): boolean {
    const { chart, chartRef } = release.spec;
    const source = chartRef && this.objects.find(release, chartRef)?.object;
    return FLUX_CHARTS.test(
      chart?.spec.chart ?? stringAt(source, 'spec', 'chart') ?? stringAt(source, 'spec', 'url') ?? '',
    );
  }
}

function withoutSecretValues(object: KubeObject, isUnresolved = false): KubeObject {
  const isSecret = object.kind === 'Secret' || isUnresolved || hasPlaceholder(object);
  return isConfig(object) && isSecret ? withKeysOnly(object) : object;
}

function toInstaller(located: LocatedObject): Installer | undefined {
  const { object } = located;
  const common = { ...located, remarks: newRemarks() };
  if (isHelmRelease(object)) return { ...common, kind: 'HelmRelease', spec: parseSpec(object, helmReleaseSpec) };
  if (!isKustomization(object)) return undefined;
  return { ...common, kind: 'Kustomization', spec: parseSpec(object, kustomizationSpec) };
}

/** The fields of a Directory that make it build what the Kustomization builds. */
export function toDirectorySpec(spec: KustomizationSpec, path: string | undefined): DirectorySpec {
  const { targetNamespace, components, patches, images, namePrefix, nameSuffix } = spec;
  const kustomize = {
    patches: patches.length > 0 ? patches : undefined,
    images: images.length > 0 ? images : undefined,
    namePrefix,
    nameSuffix,
  };
  return {
    path: path || undefined,
    fileRules: 'Flux',
    namespace: targetNamespace,
    components,
    kustomize: Object.values(kustomize).some(Boolean) ? kustomize : undefined,
  };
}

/** Where a Kustomization's files come from. Undefined if that is not known. */
export function findBuildSource(
  kustomization: Kustomization,
  objects: FluxObjects,
): Pick<BuildRequest, 'source' | 'ignore' | 'path'> | undefined {
  const folder = findFolder(kustomization, objects);
  if (!folder) return undefined;
  const ignore = stringAt(objects.find(kustomization, folder.source)?.object, 'spec', 'ignore');
  return { source: folder.source.name, ignore, path: folder.path };
}

/** Fills in the Kustomization's contents. Resolves to the objects in it that a conversion may read. */
async function open(kustomization: Kustomization, objects: FluxObjects, build: Build): Promise<FilledObject[]> {
  const { spec } = kustomization;
  const from = findBuildSource(kustomization, objects);
  const request = from && { ...toDirectorySpec(spec, from.path), ...from };
  const asSet = request && (await build({ ...request, keys: spec.decryption ? 'Age' : 'None' }));
  const hasFailed = asSet && isProblem(asSet);
  if (hasFailed) kustomization.buildError = asSet.message;
  // A key that makes this one a draft need not hide the installers in its folder.
  const built = hasFailed ? await build({ ...request, keys: 'Any' }) : asSet;
  if (!built || isProblem(built)) {
    const listed = readFluxInventory(kustomization.object);
    kustomization.contents = listed && { from: 'inventory', objects: listed };
    return (listed ?? []).filter(isFluxObject).map((object) => ({ object }));
  }
  kustomization.contents = { from: 'build', objects: built };
  const variables = new Variables(kustomization, objects);
  return built
    .filter((object) => isFluxObject(object) || isConfig(object))
    .map((object) => variables.inObject(object))
    .map((child) => ({ ...child, object: withoutSecretValues(child.object, child.unresolved !== undefined) }));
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

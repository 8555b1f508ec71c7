// Makes a set of each Kustomization and HelmRelease, with what the two kinds have in common.
import { DURATION } from '../../api/duration.js';
import { SET_KIND } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import type { SetSpec } from '../../api/set.js';
import { listNames } from '../../lib/text.js';
import {
  buildBinding,
  isDraft,
  newConversion,
  newRemarks,
  type Conversion,
  type Remarks,
  type WrittenName,
} from '../conversion.js';
import { convertAlerts } from './alerts.js';
import { describeManifest, isFluxObject, isInstaller, SOURCE_KINDS } from './api.js';
import { findDependencies } from './dependencies.js';
import { findDestination, NameAllocator } from './destination.js';
import type { Build, FluxSetup } from './discovery.js';
import { fromHelmRelease } from './helm-release.js';
import { fromKustomization } from './kustomization.js';
import { isFromServer, type Installer } from './objects.js';
import { findDifferences } from './proof.js';
import type { ConversionScope } from './scope.js';

/** What the conversions of all installers share. */
interface SharedScope extends FluxSetup {
  names: NameAllocator;
  /** The Cluster that Flux runs on, if the user has named it. */
  fluxCluster: WrittenName | undefined;
}

export interface FluxConversions {
  installers: Map<Installer, Conversion>;
  notifiers: Conversion[];
  /** Each of Flux's objects that nothing stands for, with the reason. */
  leftOut: string[];
}

/** Converts the chosen installers. No set gets a name that is among `taken`. */
export async function convertSetup(
  setup: FluxSetup,
  chosen: Installer[],
  fluxCluster: WrittenName | undefined,
  taken: readonly WrittenName[],
  build: Build,
): Promise<FluxConversions> {
  const { objects } = setup;
  const names = new NameAllocator();
  for (const name of taken) names.reserve(SET_KIND.kind, name);
  const shared: SharedScope = { installers: setup.installers, objects, names, fluxCluster };
  const ofFlux = chosen.filter((installer) => installer.kind === 'HelmRelease' && installer.installsFlux);
  const installers = new Map<Installer, Conversion>();
  for (const installer of chosen.filter((candidate) => !ofFlux.includes(candidate))) {
    const conversion = convertInstaller(installer, shared);
    const spec = conversion.set?.spec as SetSpec | undefined;
    if (installer.kind === 'Kustomization' && spec && !isDraft(conversion))
      conversion.obstacles.push(...(await findDifferences(installer, spec, objects, build)));
    installers.set(installer, conversion);
  }
  noteAwaitedDrafts(installers, shared);

  const { conversions: notifiers, covered } = convertAlerts(objects, names, fluxCluster);
  const unused = objects.list().filter((located) => isOnlyForFlux(located.object) && !covered.has(located));
  const leftOut = [
    ...ofFlux.map(({ object }) => `${describeManifest(object)}: it installs Flux itself`),
    ...setup.installers
      .filter((installer) => !chosen.includes(installer))
      .map(({ object }) => `${describeManifest(object)}: it has no kubeConfig`),
    ...unused.map(({ object }) => `${describeManifest(object)}: only Flux acts on it`),
  ];
  return { installers, notifiers, leftOut };
}

function isOnlyForFlux(object: KubeObject): boolean {
  return isFluxObject(object) && !isInstaller(object) && !Object.values(SOURCE_KINDS).flat().includes(object.kind);
}

function convertInstaller(installer: Installer, shared: SharedScope): Conversion {
  const scope: ConversionScope = {
    objects: shared.objects,
    names: shared.names,
    destination: findDestination(installer, shared.fluxCluster),
    obstacles: [...installer.remarks.obstacles],
    notes: [...installer.remarks.notes],
    companions: [],
    copies: [],
  };
  const kindSpec =
    installer.kind === 'HelmRelease' ? fromHelmRelease(installer, scope) : fromKustomization(installer, scope);
  checkKubeConfig(installer, scope);
  if (!kindSpec) {
    scope.notes.unshift("It has only Flux's own objects, so it needs no set");
    return newConversion(installer.object, undefined, scope);
  }

  const setName = { name: nameSet(installer, shared), namespace: scope.destination.namespace };
  bindToCluster(setName, scope);
  checkCommonFields(installer, scope);
  const dependencies = findDependencies(installer, shared.installers, scope);
  const dependencyNames = new Set(dependencies.map((dependency) => nameSet(dependency, shared)));
  const { healthCheckExprs, timeout, suspend } = installer.spec;
  const spec = withoutEmptyLists({
    ...kindSpec,
    strategy: 'Reconcile',
    dependsOn: [...dependencyNames].map((name) => ({ name })),
    healthChecks: healthCheckExprs,
    healthTimeout: timeout && DURATION.test(timeout) ? timeout : undefined,
    suspend: suspend || undefined,
  });
  return newConversion(installer.object, spec, scope, {
    ...setName,
    companions: scope.companions,
    copies: scope.copies,
  });
}

function nameSet(installer: Installer, { names, fluxCluster }: SharedScope): string {
  const original = { ...installer.object.metadata, kind: installer.kind };
  return names.allocate(SET_KIND.kind, original, findDestination(installer, fluxCluster));
}

function checkKubeConfig({ spec: { kubeConfig } }: Installer, { obstacles }: Remarks): void {
  if (kubeConfig && !kubeConfig.secretRef?.name.endsWith('-kubeconfig')) {
    obstacles.push("spec.kubeConfig is not a Cluster's own Secret, NAME-kubeconfig. Name the Cluster in the binding");
  }
}

function bindToCluster(setName: WrittenName, { destination, notes, companions }: ConversionScope): void {
  if (destination.cluster === undefined) {
    notes.push('It selects no Cluster yet. Add a clusterSelector, or run migrate with --cluster');
  } else {
    companions.push(buildBinding(setName, destination.cluster || 'TODO'));
  }
}

function checkCommonFields({ object, spec, parent }: Installer, { obstacles, notes }: Remarks): void {
  if (spec.serviceAccountName) {
    obstacles.push("spec.serviceAccountName has no counterpart: a set has all the rights of the Cluster's kubeconfig");
  }
  const parentReadsSecret = parent?.spec.postBuild?.substituteFrom.some(({ kind }) => kind === 'Secret');
  if (isFromServer(object) && parentReadsSecret) {
    notes.push('Flux may have filled values from a Secret into it. Look for those before you commit this');
  }
  if (spec.suspend) notes.push('It is suspended, and so is the set. Remove suspend to take it over');
}

function withoutEmptyLists(spec: SetSpec): SetSpec {
  const fields = Object.entries(spec).filter(([, value]) => !Array.isArray(value) || value.length > 0);
  return Object.fromEntries(fields) as SetSpec;
}

/** Adds a note to each set that depends on a draft. */
function noteAwaitedDrafts(conversions: Map<Installer, Conversion>, shared: SharedScope): void {
  const drafts = new Set(
    [...conversions].filter(([, conversion]) => isDraft(conversion)).map(([installer]) => installer),
  );
  for (const [installer, { notes, set }] of conversions) {
    if (!set) continue;
    // The conversion already has the remarks about its dependencies.
    const dependencies = findDependencies(installer, shared.installers, newRemarks());
    const awaited = dependencies.filter((dependency) => drafts.has(dependency)).map((draft) => nameSet(draft, shared));
    if (awaited.length > 0) notes.push(`It waits for a draft, so finish that first: ${listNames(awaited)}`);
  }
}

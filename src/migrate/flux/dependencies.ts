// Works out a set's `dependsOn` from the order in which Flux installs things.
import { describeObject } from '../../api/object.js';
import type { Remarks } from '../conversion.js';
import { objectsToApply } from './kustomization.js';
import { ancestorsOf, idOf, idOfReference, targetClusterOf, type Installer } from './objects.js';

/**
 * The installers whose sets this installer's set must wait for. An installer waits for its own `dependsOn`. It also
 * did not exist before the `dependsOn` of the Kustomizations above it were ready, so those count too.
 */
export function findDependencies(installer: Installer, all: Installer[], remarks: Remarks): Installer[] {
  const seen = new Set<Installer>([installer]);

  /** The installers whose sets are all Ready when Flux would call this dependency ready. */
  const expand = (dependency: Installer): Installer[] => {
    if (seen.has(dependency)) return [];
    seen.add(dependency);
    const direct = hasSet(dependency) ? [dependency] : resolveDependsOn(dependency, all, remarks).flatMap(expand);
    const awaitedChildren = all.filter((child) => child.parent === dependency && isAwaitedByParent(child));
    return [...direct, ...awaitedChildren.flatMap(expand)];
  };

  const dependencies = [installer, ...ancestorsOf(installer)]
    .flatMap((dependant) => resolveDependsOn(dependant, all, remarks))
    .flatMap(expand);
  const isOnSameCluster = (other: Installer): boolean => targetClusterOf(other) === targetClusterOf(installer);
  for (const { kind, object } of dependencies.filter((other) => !isOnSameCluster(other))) {
    remarks.notes.push(`It no longer waits for ${kind} ${object.metadata.name}, which installs on another cluster`);
  }
  return dependencies.filter(isOnSameCluster);
}

/** The installers that a `dependsOn` names. */
function resolveDependsOn(dependant: Installer, all: Installer[], { obstacles }: Remarks): Installer[] {
  const dependencies: Installer[] = [];
  for (const { readyExpr, ...name } of dependant.spec.dependsOn) {
    const reference = { ...name, kind: dependant.kind };
    const described = describeObject(reference);
    if (readyExpr) obstacles.push(`The readyExpr for ${described} has no counterpart: a set waits for Ready`);
    const dependency = all.find((other) => idOf(other) === idOfReference(dependant, reference));
    if (dependency) dependencies.push(dependency);
    else obstacles.push(`It depends on ${described}, which is not in the input. Add its set to dependsOn`);
  }
  return dependencies;
}

/** A Kustomization that is known to apply only Flux's own objects gets no set. */
function hasSet(installer: Installer): boolean {
  if (installer.kind === 'HelmRelease') return !installer.installsFlux;
  return !installer.contents || objectsToApply(installer).length > 0;
}

/** Whether the Kustomization that applies the installer is ready only once the installer is. */
function isAwaitedByParent({ parent, kind, object }: Installer): boolean {
  if (!parent) return false;
  const { wait, healthChecks } = parent.spec;
  return wait || healthChecks.some((check) => check.kind === kind && check.name === object.metadata.name);
}

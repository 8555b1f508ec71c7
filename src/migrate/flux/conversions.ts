// Makes a set of each Kustomization and HelmRelease, with what the two kinds have in common.
import { DURATION } from '../../api/duration.js';
import { SET_KIND } from '../../api/names.js';
import { describeObject } from '../../api/object.js';
import type { SetSpec } from '../../api/set.js';
import { namesOf } from '../../lib/text.js';
import {
  bindingOf,
  conversionOf,
  isDraft,
  remarksOf,
  type Conversion,
  type Remarks,
  type WrittenName,
} from '../conversion.js';
import { checkKubeConfig, destinationOf, Names } from './destination.js';
import type { FluxSetup } from './discovery.js';
import { fromHelmRelease } from './helm-release.js';
import { fromKustomization, ownObjectsOf } from './kustomization.js';
import { ancestorsOf, homeOfContents, idOf, idOfReference, type Installer } from './objects.js';
import type { ConversionScope } from './scope.js';

/** `cluster` is the one that Flux runs on. The sets get no name that is among `taken`. */
export function fluxConversions(
  { installers, objects }: FluxSetup,
  chosen: Installer[],
  cluster: WrittenName | undefined,
  taken: readonly WrittenName[],
): Map<Installer, Conversion> {
  const names = new Names();
  for (const name of taken) names.reserve(SET_KIND.kind, name);
  const nameOf = (one: Installer): string =>
    names.of(SET_KIND.kind, { ...one.object.metadata, kind: one.kind }, destinationOf(one, cluster));
  const convert = (installer: Installer): Conversion => {
    const { object, spec, remarks } = installer;
    const destination = destinationOf(installer, cluster);
    const [obstacles, notes] = [[...remarks.obstacles], [...remarks.notes]];
    const scope: ConversionScope = { objects, names, destination, obstacles, notes, companions: [] };
    const own =
      installer.kind === 'HelmRelease' ? fromHelmRelease(installer, scope) : fromKustomization(installer, scope);
    checkKubeConfig(installer, scope);
    if (!own)
      return conversionOf(object, undefined, {
        obstacles,
        notes: ["It has only Flux's own objects, so it needs no set", ...notes],
      });
    if (spec.serviceAccountName)
      obstacles.push(
        "spec.serviceAccountName has no counterpart: a set has all the rights of the Cluster's kubeconfig",
      );
    const name = { name: nameOf(installer), namespace: destination.namespace };
    if (destination.cluster === undefined)
      notes.push('It selects no Cluster yet. Add a clusterSelector, or run migrate with --cluster');
    else scope.companions.push(bindingOf(name, destination.cluster || 'TODO'));
    if (object.metadata.uid && installer.parent?.spec.postBuild?.substituteFrom.some(({ kind }) => kind === 'Secret'))
      notes.push('Flux may have filled values from a Secret into it. Look for those before you commit this');
    if (spec.suspend) notes.push('It is suspended, and so is the set. Remove suspend to take it over');
    const converted: SetSpec = {
      ...own,
      strategy: 'Reconcile',
      dependsOn: [...new Set(dependenciesOf(installer, installers, scope).map(nameOf))].map((other) => ({
        name: other,
      })),
      healthChecks: spec.healthCheckExprs,
      healthTimeout: spec.timeout && DURATION.test(spec.timeout) ? spec.timeout : undefined,
      suspend: spec.suspend || undefined,
    };
    const filled = Object.entries(converted).filter(([, value]) => !Array.isArray(value) || value.length > 0);
    return conversionOf(object, Object.fromEntries(filled) as SetSpec, scope, {
      ...name,
      companions: scope.companions,
    });
  };
  const conversions = new Map(chosen.map((installer) => [installer, convert(installer)]));
  const drafts = [...conversions].flatMap(([installer, conversion]) => (isDraft(conversion) ? installer : []));
  for (const [installer, { notes, set }] of conversions) {
    const awaited = set ? dependenciesOf(installer, installers, remarksOf()).filter((one) => drafts.includes(one)) : [];
    if (awaited.length > 0) notes.push(`It waits for a draft, so finish that first: ${namesOf(awaited.map(nameOf))}`);
  }
  return conversions;
}

/** An installer waits for its own `dependsOn`, and did not exist before those of the Kustomizations above it were ready. */
function dependenciesOf(installer: Installer, all: Installer[], { obstacles, notes }: Remarks): Installer[] {
  const seen = new Set<Installer>([installer]);
  const hasSet = (one: Installer): boolean =>
    one.kind === 'HelmRelease' || !one.contents || ownObjectsOf(one).length > 0;
  const named = (dependant: Installer): Installer[] =>
    dependant.spec.dependsOn.flatMap(({ readyExpr, ...name }) => {
      const reference = { ...name, kind: dependant.kind };
      const found = all.find((one) => idOf(one) === idOfReference(dependant, reference));
      if (readyExpr)
        obstacles.push(`The readyExpr for ${describeObject(reference)} has no counterpart: a set waits for Ready`);
      if (!found)
        obstacles.push(
          `It depends on ${describeObject(reference)}, which is not in the input. Add its set to dependsOn`,
        );
      return found ?? [];
    });
  /** The sets that are Ready when the installer is. */
  const standingFor = (one: Installer): Installer[] => {
    if (seen.has(one)) return [];
    seen.add(one);
    const awaited = all.filter((child) => child.parent === one && isAwaited(child));
    return [...(hasSet(one) ? [one] : named(one).flatMap(standingFor)), ...awaited.flatMap(standingFor)];
  };
  return [installer, ...ancestorsOf(installer)]
    .flatMap(named)
    .flatMap(standingFor)
    .filter((other) => {
      const isHere = homeOfContents(other) === homeOfContents(installer);
      if (!isHere)
        notes.push(
          `It no longer waits for ${other.kind} ${other.object.metadata.name}, which installs on another cluster`,
        );
      return isHere;
    });
}

function isAwaited({ parent, kind, object }: Installer): boolean {
  const checks = parent?.spec.healthChecks ?? [];
  return parent?.spec.wait || checks.some((check) => check.kind === kind && check.name === object.metadata.name);
}

// Converts a Kustomization to a set with one Directory entry.
import type { Patch } from '../../api/fields.js';
import { Annotation } from '../../api/names.js';
import { describeObject, groupOf, type KubeObject } from '../../api/object.js';
import type { ResourceRef, SetSpec } from '../../api/set.js';
import { valueAt } from '../../lib/json.js';
import { listNames } from '../../lib/text.js';
import { unknownFields, type Remarks } from '../conversion.js';
import {
  describeManifest,
  isFluxObject,
  isInstaller,
  KUSTOMIZE_GROUP,
  SOURCE_KINDS,
  type KustomizationSpec,
} from './api.js';
import { findFolder, type Folder } from './artifacts.js';
import { carryData } from './data.js';
import type { Kustomization } from './objects.js';
import { convertIgnoreRules, exactTarget, metadataPatches } from './patches.js';
import type { ConversionScope } from './scope.js';
import { convertRepository } from './sources.js';
import { isSubstituted } from './variables.js';

const IN_THE_FOLDER = "Move it into the folder's kustomization.yaml";

const OBSTACLES: Record<string, string> = {
  decryption: 'nothing is decrypted. Take the encrypted files out of the folder',
  images: IN_THE_FOLDER,
  namePrefix: IN_THE_FOLDER,
  nameSuffix: IN_THE_FOLDER,
  buildMetadata: IN_THE_FOLDER,
};

const KNOWN_FIELDS =
  'commonMetadata dependsOn interval retryInterval kubeConfig path postBuild prune deletionPolicy healthChecks patches ' +
  'serviceAccountName sourceRef suspend targetNamespace timeout force wait components ignoreMissingComponents ' +
  `healthCheckExprs ignore ${Object.keys(OBSTACLES).join(' ')}`;

const DELETE = { $patch: 'delete' };
const PART_OF = 'app.kubernetes.io/part-of';

/** Returns undefined if the folder has nothing but Flux's own objects. */
export function fromKustomization(kustomization: Kustomization, scope: ConversionScope): SetSpec | undefined {
  const { spec, contents, buildError } = kustomization;
  const allObjects = contents?.objects ?? [];
  noteFluxOnlyObjects(allObjects, scope);
  checkFields(spec, scope);
  const applied = objectsToApply(kustomization);
  if (contents && applied.length === 0 && !buildError) return undefined;

  const folder = findFolder(kustomization, scope.objects);
  checkFolderWasRead(kustomization, folder, scope);
  noteDifferences(kustomization, scope);
  return {
    resources: [buildEntry(kustomization, folder, scope)],
    valuesFrom: (spec.postBuild?.substituteFrom ?? []).map((reference) => ({
      ...reference,
      name: carryData(kustomization, reference, scope),
      from: 'Set',
    })),
    patches: [
      ...removalPatches(allObjects, applied),
      ...kustomization.patches,
      ...commonMetadataPatches(spec),
      ...applied.flatMap((object) => policyPatches(object, scope)),
    ],
    prune: spec.prune || undefined,
    ignoreFields: convertIgnoreRules(spec.ignore, 'spec.ignore', scope),
    takeOverFrom: ['kustomize-controller'],
  };
}

function noteFluxOnlyObjects(objects: KubeObject[], { notes }: Remarks): void {
  const leftOut = objects.filter((object) => isFluxObject(object) && !isConvertible(object));
  if (leftOut.length === 0) return;
  notes.push(`Only Flux acts on ${listNames(leftOut.map(describeManifest))}, so no set has them`);
}

function checkFields(spec: KustomizationSpec, { obstacles }: Remarks): void {
  obstacles.push(...unknownFields(spec, KNOWN_FIELDS));
  obstacles.push(...unknownFields(spec.postBuild, 'substitute substituteFrom substituteStrategy', 'spec.postBuild'));
  for (const [field, why] of Object.entries(OBSTACLES)) {
    if (spec[field]) obstacles.push(`spec.${field} has no counterpart. ${why}`);
  }
}

function checkFolderWasRead(
  { spec, contents, buildError }: Kustomization,
  folder: Folder | undefined,
  { obstacles }: Remarks,
): void {
  if (!folder) {
    obstacles.push(
      `${describeObject(spec.sourceRef)} cannot be traced to a folder of one repository. Give sourceRef and path`,
    );
  } else if (buildError) {
    obstacles.push(`its folder cannot be built: ${buildError}`);
  } else if (!contents) {
    obstacles.push(
      `its folder was not built, and may hold Flux's own objects. For a checkout, give --source ${folder.source.name}=FOLDER`,
    );
  }
}

/** Notes where the set will behave differently from the Kustomization. */
function noteDifferences({ spec, contents }: Kustomization, { notes }: Remarks): void {
  if (contents?.from === 'inventory') {
    notes.push(`Its objects' annotations, such as ${KUSTOMIZE_GROUP}/prune, are carried over only with --source`);
  }
  if (spec.ignoreMissingComponents) {
    notes.push('spec.ignoreMissingComponents is left out: a missing component is an error');
  }
  if (uninstallsOnDeletion(spec)) {
    notes.push('Deleting the set leaves its objects, unless you add deletionPolicy: Delete');
  }
  // With `wait`, Flux ignores `healthChecks`.
  if (!contents || spec.wait) return;
  const unchecked = spec.healthChecks.filter(
    ({ kind, name }) => !contents.objects.some((object) => object.kind === kind && object.metadata.name === name),
  );
  if (unchecked.length > 0) {
    notes.push(`A set checks only its own objects, so not ${listNames(unchecked.map(describeObject))}`);
  }
}

function uninstallsOnDeletion({ deletionPolicy = 'MirrorPrune', prune = false }: KustomizationSpec): boolean {
  return deletionPolicy === 'MirrorPrune' ? prune : deletionPolicy !== 'Orphan';
}

function buildEntry(kustomization: Kustomization, folder: Folder | undefined, scope: ConversionScope): ResourceRef {
  const { spec, object } = kustomization;
  return {
    kind: 'Directory',
    name: object.metadata.name,
    sourceRef: folder ? convertRepository(kustomization, folder.source, scope) : { kind: 'AddonCatalog', name: 'TODO' },
    path: (folder?.path ?? spec.path) || undefined,
    namespace: spec.targetNamespace,
    components: spec.components,
    substitute: isSubstituted(spec) ? escapeTemplates(spec.postBuild?.substitute ?? {}) : undefined,
  };
}

/** A set's `substitute` values are templates, while Flux's are literal text. */
function escapeTemplates(values: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, value.replaceAll('{{', '\\{{')]));
}

/** `force` becomes an annotation on every object. */
function commonMetadataPatches({ commonMetadata, force }: KustomizationSpec): Patch[] {
  const annotations = { ...commonMetadata?.annotations };
  if (force) annotations[Annotation.recreate] = 'enabled';
  return metadataPatches({ ...commonMetadata, annotations });
}

/** The objects that the set is to apply: neither Flux's kinds, nor Flux itself. */
export function objectsToApply({ contents, object }: Kustomization): KubeObject[] {
  const objects = contents?.objects.filter((candidate) => !isFluxObject(candidate)) ?? [];
  const isFluxCrd = ({ kind, metadata }: KubeObject): boolean =>
    kind === 'CustomResourceDefinition' && metadata.name.endsWith('.fluxcd.io');
  if (!objects.some(isFluxCrd)) return objects;
  if (contents?.from === 'build') return objects.filter(({ metadata }) => metadata.labels?.[PART_OF] !== 'flux');
  // An inventory has no labels, so Flux's objects are recognized by where `flux bootstrap` puts them and by what it
  // calls them.
  const { namespace } = object.metadata;
  const isFlux = ({ kind, metadata }: KubeObject): boolean =>
    metadata.namespace
      ? metadata.namespace === namespace && !['ConfigMap', 'Secret'].includes(kind)
      : metadata.name.endsWith(namespace);
  return objects.filter((candidate) => !isFluxCrd(candidate) && !isFlux(candidate));
}

/** Patches that remove Flux's kinds, and Flux itself, from the folder's objects. */
function removalPatches(objects: KubeObject[], applied: KubeObject[]): Patch[] {
  const kinds = new Map(objects.filter(isFluxObject).map(({ apiVersion, kind }) => [kind, groupOf(apiVersion)]));
  const removals: Patch[] = [...kinds].map(([kind, group]) => ({ target: { group, kind }, merge: DELETE }));
  const installsFlux = objects.some((object) => !isFluxObject(object) && !applied.includes(object));
  return installsFlux ? [...removals, { target: { labelSelector: `${PART_OF}=flux` }, merge: DELETE }] : removals;
}

/** Carries over what an object's annotations, or labels, tell kustomize-controller. */
function policyPatches(object: KubeObject, { obstacles }: ConversionScope): Patch[] {
  const { labels, annotations } = object.metadata;
  const says = (key: string, value: string): boolean =>
    [labels, annotations].some((map) => map?.[`${KUSTOMIZE_GROUP}/${key}`]?.toLowerCase() === value);
  const target = exactTarget(object);
  if (says('ssa', 'ignore') || says('reconcile', 'disabled')) return [{ target, merge: DELETE }];
  if (says('ssa', 'ifnotpresent'))
    obstacles.push(
      `${describeManifest(object)} is applied only if it is absent. Move it to an ApplyOnce set, or use ignoreFields`,
    );
  if (valueAt(object, 'sops')) obstacles.push(`${describeManifest(object)} is encrypted with SOPS`);
  const annotated = { metadata: { annotations: { [Annotation.recreate]: 'enabled' } } };
  return says('force', 'enabled') ? [{ target, merge: annotated }] : [];
}

/** Whether one of Flux's objects becomes a set, or a part of one. */
function isConvertible(object: KubeObject): boolean {
  return isInstaller(object) || Object.values(SOURCE_KINDS).flat().includes(object.kind);
}

// Converts a Kustomization to a set with one Directory entry.
import type { Patch } from '../../api/fields.js';
import { Annotation, Label } from '../../api/names.js';
import { describeObject, groupOf, type KubeObject } from '../../api/object.js';
import type { IgnoreRule, ResourceRef, SetSpec } from '../../api/set.js';
import { stringAt } from '../../lib/json.js';
import { listNames } from '../../lib/text.js';
import { unknownFields, type Remarks } from '../conversion.js';
import { describeManifest, isFluxObject, KUSTOMIZE_GROUP, type KustomizationSpec } from './api.js';
import { findFolder, type Folder } from './artifacts.js';
import { carryData } from './data.js';
import { toDirectorySpec } from './discovery.js';
import type { Kustomization } from './objects.js';
import { convertIgnoreRules, exactTarget, metadataPatches } from './patches.js';
import type { ConversionScope } from './scope.js';
import { convertRepository } from './sources.js';
import { convertVariables, Variables } from './variables.js';

const KNOWN_FIELDS =
  'commonMetadata dependsOn interval retryInterval kubeConfig path postBuild prune deletionPolicy healthChecks patches ' +
  'serviceAccountName sourceRef suspend targetNamespace timeout force wait components ignoreMissingComponents ' +
  'healthCheckExprs ignore decryption images namePrefix nameSuffix buildMetadata';

const DELETE = { $patch: 'delete' };
const PART_OF = 'app.kubernetes.io/part-of';

/** Returns undefined if the folder has nothing but Flux's own objects. */
export function fromKustomization(kustomization: Kustomization, scope: ConversionScope): SetSpec | undefined {
  const { spec, contents, buildError } = kustomization;
  const allObjects = contents?.objects ?? [];
  checkFields(spec, scope);
  const applied = objectsToApply(kustomization);
  if (contents && applied.length === 0 && !buildError) return undefined;

  const folder = findFolder(kustomization, scope.objects);
  checkFolderWasRead(kustomization, folder, scope);
  noteDifferences(kustomization, scope);
  const { substitute, valuesFrom } = convertVariables(kustomization, scope);
  const variables = new Variables(kustomization, scope.objects);
  const filled = applied.map((object) => variables.inObject(object).object);
  return {
    resources: [{ ...buildEntry(kustomization, folder, scope), substitute }],
    decryption: convertDecryption(kustomization, scope),
    valuesFrom,
    patches: [...removalPatches(allObjects, applied), ...commonMetadataPatches(spec), ...filled.flatMap(policyPatches)],
    prune: spec.prune || undefined,
    ignoreFields: [
      ...convertIgnoreRules(spec.ignore, 'spec.ignore', scope),
      ...filled.filter((object) => says(object, 'ssa', 'ifnotpresent')).map((object) => ignoreContent(object, scope)),
    ],
    takeOverFrom: ['kustomize-controller'],
  };
}

function checkFields(spec: KustomizationSpec, { obstacles }: Remarks): void {
  obstacles.push(...unknownFields(spec, KNOWN_FIELDS));
  obstacles.push(...unknownFields(spec.postBuild, 'substitute substituteFrom substituteStrategy', 'spec.postBuild'));
  if (spec.buildMetadata)
    obstacles.push("spec.buildMetadata has no counterpart. Move it into the folder's kustomization.yaml");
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
    notes.push('Its folder was not built, so the set was not compared with it. Give --source');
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
    ...toDirectorySpec(spec, folder?.path ?? spec.path),
  };
}

/** The keys are needed only if the folder has an encrypted file. A build says by name if one is for another kind of key. */
function convertDecryption(kustomization: Kustomization, scope: ConversionScope): SetSpec['decryption'] {
  const { decryption } = kustomization.spec;
  if (!decryption) return undefined;
  if (decryption.secretRef)
    return { secretRef: { name: carryData(kustomization, { kind: 'Secret', ...decryption.secretRef }, scope).name } };
  const name = scope.names.allocate('Secret', { kind: 'Secret', name: 'sops-age' }, scope.destination);
  scope.notes.push(
    `Flux decrypts it with keys of its own. If it has encrypted files, put their age key in the Secret ${name}, as age.agekey and with the label ${Label.values}=true`,
  );
  return { secretRef: { name } };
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
function policyPatches(object: KubeObject): Patch[] {
  const target = exactTarget(object);
  if (isSkippedByFlux(object)) return [{ target, merge: DELETE }];
  const annotated = { metadata: { annotations: { [Annotation.recreate]: 'enabled' } } };
  return says(object, 'force', 'enabled') ? [{ target, merge: annotated }] : [];
}

/** Flux creates such an object and then leaves it alone. An ignored field is also set only on creation. */
function ignoreContent(object: KubeObject, { obstacles }: Remarks): IgnoreRule {
  if (describeManifest(object).includes('${'))
    obstacles.push(`${describeManifest(object)} is applied only if it is absent. Put its real name in ignoreFields`);
  const fields = Object.keys(object).filter((field) => !['apiVersion', 'kind', 'metadata'].includes(field));
  const paths = fields.map((field) => (field === 'stringData' ? '/data' : `/${field}`));
  return { target: exactTarget(object), paths: [...new Set([...paths, '/metadata/annotations'])] };
}

export function isSkippedByFlux(object: KubeObject): boolean {
  return says(object, 'ssa', 'ignore') || says(object, 'reconcile', 'disabled');
}

function says({ metadata }: KubeObject, key: string, value: string): boolean {
  return ['labels', 'annotations'].some(
    (map) => stringAt(metadata, map, `${KUSTOMIZE_GROUP}/${key}`)?.toLowerCase() === value,
  );
}

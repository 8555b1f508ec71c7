import type { Patch } from '../../api/fields.js';
import { Annotation } from '../../api/names.js';
import { describeObject, groupOf, type KubeObject } from '../../api/object.js';
import type { SetSpec } from '../../api/set.js';
import { valueAt } from '../../lib/json.js';
import { namesOf } from '../../lib/text.js';
import { unknownFields } from '../conversion.js';
import { isFluxObject, isHelmRelease, isKustomization, KUSTOMIZE_GROUP, SOURCE_KINDS } from './api.js';
import { folderOf } from './artifacts.js';
import { carryData } from './data.js';
import type { Kustomization } from './objects.js';
import { ignoreRulesOf, metadataPatches, targetOf } from './patches.js';
import type { ConversionScope } from './scope.js';
import { repositoryOf } from './sources.js';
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

/** Undefined if the folder has nothing but Flux's own objects. */
export function fromKustomization(kustomization: Kustomization, scope: ConversionScope): SetSpec | undefined {
  const { spec, object, contents } = kustomization;
  const { obstacles, notes } = scope;
  const objects = contents?.objects ?? [];
  const others = objects.filter((one) => isFluxObject(one) && !isCarried(one));
  if (others.length > 0) notes.push(`Only Flux acts on ${namesOf(others.map(describe))}, so no set has them`);
  obstacles.push(...unknownFields(spec, KNOWN_FIELDS));
  obstacles.push(...unknownFields(spec.postBuild, 'substitute substituteFrom substituteStrategy', 'spec.postBuild'));
  for (const [field, why] of Object.entries(OBSTACLES))
    if (spec[field]) obstacles.push(`spec.${field} has no counterpart. ${why}`);
  const own = ownObjectsOf(kustomization);
  if (contents && own.length === 0 && !kustomization.buildError) return undefined;
  const folder = folderOf(kustomization, scope.objects);
  if (!folder)
    obstacles.push(
      `${describeObject(spec.sourceRef)} cannot be traced to a folder of one repository. Give sourceRef and path`,
    );
  else if (kustomization.buildError) obstacles.push(`its folder cannot be built: ${kustomization.buildError}`);
  else if (!contents)
    obstacles.push(
      `its folder was not built, and may hold Flux's own objects. For a checkout, give --source ${folder.source.name}=FOLDER`,
    );
  if (contents?.from === 'inventory')
    notes.push(`Its objects' annotations, such as ${KUSTOMIZE_GROUP}/prune, are carried over only with --source`);
  if (spec.ignoreMissingComponents)
    notes.push('spec.ignoreMissingComponents is left out: a missing component is an error');
  if ((spec.deletionPolicy ?? 'MirrorPrune') === 'MirrorPrune' ? spec.prune : spec.deletionPolicy !== 'Orphan')
    notes.push('Deleting the set leaves its objects, unless you add deletionPolicy: Delete');
  const unchecked = spec.healthChecks.filter(
    ({ kind, name }) => !objects.some((one) => one.kind === kind && one.metadata.name === name),
  );
  if (contents && !spec.wait && unchecked.length > 0)
    notes.push(`A set checks only its own objects, so not ${namesOf(unchecked.map(describeObject))}`);
  const { substitute = {}, substituteFrom = [] } = spec.postBuild ?? {};
  const literals = Object.entries(substitute).map(([name, value]) => [name, value.replaceAll('{{', '\\{{')] as const);
  const annotations = { ...spec.commonMetadata?.annotations, ...(spec.force && { [Annotation.recreate]: 'enabled' }) };
  return {
    resources: [
      {
        kind: 'Directory',
        name: object.metadata.name,
        sourceRef: folder ? repositoryOf(kustomization, folder.source, scope) : { kind: 'AddonCatalog', name: 'TODO' },
        path: (folder?.path ?? spec.path) || undefined,
        namespace: spec.targetNamespace,
        components: spec.components,
        substitute: isSubstituted(spec) ? Object.fromEntries(literals) : undefined,
      },
    ],
    valuesFrom: substituteFrom.map((one) => ({ ...one, name: carryData(kustomization, one, scope), from: 'Set' })),
    patches: [
      ...removalsOf(objects, own),
      ...kustomization.patches,
      ...metadataPatches({ ...spec.commonMetadata, annotations }),
      ...own.flatMap((one) => policyPatches(one, scope)),
    ],
    prune: spec.prune || undefined,
    ignoreFields: ignoreRulesOf(spec.ignore, 'spec.ignore', scope),
    takeOverFrom: ['kustomize-controller'],
  };
}

/** The objects that the set is to apply: neither Flux's kinds, nor Flux itself. */
export function ownObjectsOf({ contents, object }: Kustomization): KubeObject[] {
  const objects = contents?.objects.filter((one) => !isFluxObject(one)) ?? [];
  const isFluxCrd = ({ kind, metadata }: KubeObject): boolean =>
    kind === 'CustomResourceDefinition' && metadata.name.endsWith('.fluxcd.io');
  if (!objects.some(isFluxCrd)) return objects;
  if (contents?.from === 'build') return objects.filter(({ metadata }) => metadata.labels?.[PART_OF] !== 'flux');
  // An inventory has no labels, so Flux's objects are told by where `flux bootstrap` puts them and what it calls them.
  const { namespace } = object.metadata;
  const isFlux = ({ kind, metadata }: KubeObject): boolean =>
    metadata.namespace
      ? metadata.namespace === namespace && !['ConfigMap', 'Secret'].includes(kind)
      : metadata.name.endsWith(namespace);
  return objects.filter((one) => !isFluxCrd(one) && !isFlux(one));
}

function removalsOf(objects: KubeObject[], own: KubeObject[]): Patch[] {
  const kinds = new Map(objects.filter(isFluxObject).map(({ apiVersion, kind }) => [kind, groupOf(apiVersion)]));
  const removals: Patch[] = [...kinds].map(([kind, group]) => ({ target: { group, kind }, merge: DELETE }));
  const installsFlux = objects.some((one) => !isFluxObject(one) && !own.includes(one));
  return installsFlux ? [...removals, { target: { labelSelector: `${PART_OF}=flux` }, merge: DELETE }] : removals;
}

/** Carries over what an object's annotations, or labels, tell kustomize-controller. */
function policyPatches(object: KubeObject, { obstacles }: ConversionScope): Patch[] {
  const { labels, annotations } = object.metadata;
  const says = (key: string, value: string): boolean =>
    [labels, annotations].some((map) => map?.[`${KUSTOMIZE_GROUP}/${key}`]?.toLowerCase() === value);
  const target = targetOf(object);
  if (says('ssa', 'ignore') || says('reconcile', 'disabled')) return [{ target, merge: DELETE }];
  if (says('ssa', 'ifnotpresent'))
    obstacles.push(
      `${describe(object)} is applied only if it is absent. Move it to an ApplyOnce set, or use ignoreFields`,
    );
  if (valueAt(object, 'sops')) obstacles.push(`${describe(object)} is encrypted with SOPS`);
  const annotated = { metadata: { annotations: { [Annotation.recreate]: 'enabled' } } };
  return says('force', 'enabled') ? [{ target, merge: annotated }] : [];
}

function isCarried(object: KubeObject): boolean {
  return isKustomization(object) || isHelmRelease(object) || Object.values(SOURCE_KINDS).flat().includes(object.kind);
}

function describe({ kind, metadata }: KubeObject): string {
  return describeObject({ ...metadata, kind });
}

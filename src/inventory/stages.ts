// The order in which a set's objects are written, and which objects must exist before a dry run of others.
import { groupOf } from '../api/object.js';
import { isDefinition, isNamespace, type PlacedObject } from './objects.js';

interface Staged {
  apiVersion: string;
  kind: string;
  accountToken?: true;
}

const Stage = { definitions: 0, prerequisites: 1, workloads: 2, customResources: 3, webhooks: 4 } as const;

/** The built-in groups are listed, because custom groups can end in k8s.io too, as gateway.networking.k8s.io does. */
const BUILT_IN_GROUPS = new Set([
  '',
  'autoscaling',
  'policy',
  ...'certificates coordination discovery events flowcontrol.apiserver networking node rbac.authorization resource scheduling storage'
    .split(' ')
    .map((name) => `${name}.k8s.io`),
]);

function chooseStage({ apiVersion, kind, accountToken }: Staged): number {
  const group = groupOf(apiVersion);
  if (isDefinition({ apiVersion, kind })) return Stage.definitions;
  if (group === 'admissionregistration.k8s.io' || group === 'apiregistration.k8s.io') return Stage.webhooks;
  if (group === 'apps' || group === 'batch') return Stage.workloads;
  // Kubernetes deletes a token Secret whose ServiceAccount does not exist yet.
  if (group === '' && (kind === 'Pod' || kind === 'ReplicationController' || accountToken)) return Stage.workloads;
  return BUILT_IN_GROUPS.has(group) ? Stage.prerequisites : Stage.customResources;
}

/** The objects in the order to write them. Those of one stage do not depend on each other. */
export function inStages<T extends Staged>(objects: readonly T[]): T[][] {
  const stages: T[][] = Object.values(Stage).map(() => []);
  for (const object of objects) stages[chooseStage(object)]?.push(object);
  return stages.filter((stage) => stage.length > 0);
}

export function isCustomResource(object: Staged): boolean {
  return chooseStage(object) === Stage.customResources;
}

export function runsPods(object: Staged): boolean {
  return chooseStage(object) === Stage.workloads && !object.accountToken;
}

export function isWebhookOrPolicy(object: Staged): boolean {
  return chooseStage(object) === Stage.webhooks;
}

/** Whether the dry run of other objects may need this one to exist. */
export function isFoundation(object: PlacedObject): boolean {
  return isDefinition(object) || admitsPods(object);
}

/** Whether a dry run of `object` means nothing until `foundation` is written. */
export function restsOn(object: PlacedObject, foundation: PlacedObject): boolean {
  if (isNamespace(foundation)) return object.namespace === foundation.name;
  const { defines } = foundation;
  if (defines) return object.kind === defines.kind && groupOf(object.apiVersion) === defines.group;
  return object.apiVersion === 'v1' && object.kind === 'Pod' && admitsPods(foundation);
}

function admitsPods(object: PlacedObject): boolean {
  return ['PriorityClass', 'RuntimeClass', 'ServiceAccount'].includes(object.kind) && !isCustomResource(object);
}

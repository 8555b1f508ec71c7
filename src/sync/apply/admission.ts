// Admission looks at more than the object. So a dry run can be denied for want of something else in the same update, such
// as a RoleBinding that a webhook asks for. This works out what that may be, and in which order to try it. No step has a
// workload, or a change to what running Pods read, so an update that is denied for good leaves the add-on running.
import type { LabelSelector } from '../../api/fields.js';
import { groupOf, isConfig, type KubeObject } from '../../api/object.js';
import { admits } from '../../api/selector.js';
import type { DesiredState } from '../../inventory/delta.js';
import { objectKey, type PlacedObject, type Refusal } from '../../inventory/objects.js';
import { isCustomResource, isWebhookOrPolicy, runsPods } from '../../inventory/stages.js';
import { ApiError } from '../../kube/errors.js';
import { canonicalJson, parseJson, stringAt, valueAt, type Json } from '../../lib/json.js';
import { readLive, type ApplyContext } from '../../workload/context.js';
import { catchRefusal, type ApplyError } from '../../workload/refusals.js';

/** The objects of an update that are not written yet. `isNew` says that the set has never written one. */
export interface Unwritten {
  objects: readonly PlacedObject[];
  isNew: (object: PlacedObject) => boolean;
}

/** What a ValidatingAdmissionPolicy reads beside the object. */
export interface PolicyInputs {
  paramKind?: string;
  /** Which objects of that kind the policy's binding names. */
  paramRef?: { name?: string; selector?: LabelSelector };
  asksAuthorizer: boolean;
}

/** What the API server's own admission plugins read. */
const READ_BY_PLUGINS = ['ResourceQuota', 'LimitRange', 'StorageClass', 'PriorityClass', 'RuntimeClass'];

/** The groups of objects to write, one after another, until the denied object is admitted. Empty if none can help. */
export async function findAdmissionSteps(
  context: ApplyContext,
  { object, refusal }: ApplyError,
  objects: readonly PlacedObject[],
): Promise<PlacedObject[][]> {
  if (!refusal) return [];
  const written = context.store.inventory?.objects.filter(({ hash }) => hash !== undefined) ?? [];
  const writtenKeys = new Set(written.map(objectKey));
  const isNew = (other: PlacedObject): boolean => !writtenKeys.has(objectKey(other));
  const policy = refusal.of === 'policy' ? await readPolicyInputs(context, refusal) : undefined;
  return planAdmissionSteps(object, refusal, { objects, isNew }, policy);
}

export function planAdmissionSteps(
  denied: PlacedObject,
  refusal: Refusal,
  { objects, isNew }: Unwritten,
  policy?: PolicyInputs,
): PlacedObject[][] {
  const others = objects.filter((object) => objectKey(object) !== objectKey(denied) && !runsPods(object));
  const candidates = others.filter((object) => mayAdmit(object, refusal, policy));
  // A new object changes nothing that runs, so those go first.
  const created = candidates.filter(isNew);
  const changed = candidates.filter((object) => !isNew(object));
  const isSafeToChange = (object: PlacedObject): boolean =>
    refusal.of !== 'webhook' || mayChangeForWebhook(object, denied, refusal);
  return [created, changed.filter(isSafeToChange)].filter((step) => step.length > 0);
}

function mayAdmit(object: PlacedObject, refusal: Refusal, policy: PolicyInputs | undefined): boolean {
  switch (refusal.of) {
    case 'webhook':
      return !isWebhookOrPolicy(object) || hasWebhook(object, refusal.webhook);
    case 'policy':
      if (isWebhookOrPolicy(object)) return [refusal.policy, refusal.binding].includes(object.name);
      return isParameter(object, policy) || (isRbac(object) && Boolean(policy?.asksAuthorizer));
    case 'plugin':
      return READ_BY_PLUGINS.includes(object.kind) && !isCustomResource(object);
    case 'allocation':
      return object.apiVersion === 'v1' && object.kind === 'Service';
    case 'storedVersion':
    case 'content':
      return false;
  }
}

/**
 * Nothing shows what a webhook reads. One that denies a workload mostly objects to the workload itself, such as its
 * image, and the old Pods must then not lose a right. So only the rule that the denial names is changed for that.
 */
function mayChangeForWebhook(
  object: PlacedObject,
  denied: PlacedObject,
  { text }: Extract<Refusal, { of: 'webhook' }>,
): boolean {
  if (isWebhookOrPolicy(object)) return true;
  if (runsPods(denied)) return isCustomResource(object) && object.name !== denied.name && text.includes(object.name);
  return !isConfig(object) && object.kind !== 'Service';
}

/** Whether the denial comes from a webhook that the set itself installs. */
export function isDeniedByOwnWebhook({ refusal }: ApplyError, { objects }: DesiredState): boolean {
  return refusal?.of === 'webhook' && objects.some((object) => hasWebhook(object, refusal.webhook));
}

/** Whether the update may replace the server of the webhook that denies the object, as when an operator gets a new field. */
export function awaitsOwnWebhook(
  error: ApplyError,
  desired: DesiredState,
  unwritten: readonly PlacedObject[],
): boolean {
  return isDeniedByOwnWebhook(error, desired) && !runsPods(error.object) && unwritten.some(runsPods);
}

function hasWebhook(object: PlacedObject, name: string): boolean {
  return isWebhookOrPolicy(object) && object.body.includes(`"name":${JSON.stringify(name)}`);
}

function isRbac({ apiVersion }: PlacedObject): boolean {
  return groupOf(apiVersion) === 'rbac.authorization.k8s.io';
}

function isParameter({ kind, name, body }: PlacedObject, policy: PolicyInputs | undefined): boolean {
  if (kind !== policy?.paramKind) return false;
  const { name: wanted, selector } = policy.paramRef ?? {};
  if (wanted) return name === wanted;
  return !selector || admits(selector, (parseJson(body) as KubeObject).metadata.labels);
}

async function readPolicyInputs(
  { connection }: ApplyContext,
  names: Extract<Refusal, { of: 'policy' }>,
): Promise<PolicyInputs | undefined> {
  const readSpec = async (kind: string, name: string | undefined): Promise<Json | undefined> => {
    const apiVersion = 'admissionregistration.k8s.io/v1';
    const live = name && (await readLive(connection, { apiVersion, kind, name }).catch(catchRefusal));
    return live instanceof ApiError ? undefined : valueAt(live, 'spec');
  };
  const policy = await readSpec('ValidatingAdmissionPolicy', names.policy);
  if (!policy) return undefined;
  const binding = await readSpec('ValidatingAdmissionPolicyBinding', names.binding);
  return {
    paramKind: stringAt(policy, 'paramKind', 'kind'),
    paramRef: valueAt(binding, 'paramRef') as PolicyInputs['paramRef'],
    asksAuthorizer: canonicalJson(policy).includes('authorizer'),
  };
}

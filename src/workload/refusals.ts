// Turns the workload cluster's refusal of a write into a Problem that users can act on.
import { isOutfitterManager } from '../api/names.js';
import { describeObject, type ManagedFields } from '../api/object.js';
import { newProblem, type Problem } from '../api/reasons.js';
import type { ObjectProblem, PlacedObject, Refusal } from '../inventory/objects.js';
import { ApiError } from '../kube/errors.js';
import { isJsonObject, valueAt, type Json } from '../lib/json.js';
import { firstFew, shorten } from '../lib/text.js';
import { safeRefusal } from '../manifests/redact.js';
import { kubectl } from './commands.js';

/**
 * Why one object was not written. With `retry: 'soon'`, the object's kind, namespace or webhook is missing, and a later
 * object may bring it.
 */
export type ApplyError = ObjectProblem;

const MAX_CAUSE = 600;

/** The API server has no code for an immutable field, and each kind words it differently. */
const IMMUTABLE = /immutable|may not (?:be )?change|cannot (?:be )?change|updates to .* are forbidden/i;

/** For `.catch`: the workload cluster's refusal of one request becomes a value. Any other failure is thrown on. */
export function catchRefusal(error: unknown): ApiError {
  if (error instanceof ApiError && error.cluster !== 'management' && error.code !== 401) return error;
  throw error;
}

/** The object is refused for good. `advice` is our own text, so it is neither cut nor searched for secrets. */
export function refused(object: PlacedObject, cause: string, advice?: string): ApplyError {
  const why = shorten(cause, MAX_CAUSE).replace(/\s*\n\s*/g, ' ');
  const message = `${describeObject(object)} (${object.place}): ${why}${advice ? `. ${advice}` : ''}`;
  return { ...newProblem('ApplyFailed', message), object };
}

/** The object cannot be written yet. Unlike a refusal, that does not block the later stages. */
export function notYet(object: PlacedObject, cause: string, advice?: string): ApplyError {
  return { ...refused(object, cause, advice), retry: 'soon' };
}

export function isRefused({ retry }: ApplyError): boolean {
  return retry !== 'soon';
}

export function toApplyError(object: PlacedObject, error: ApiError, advice?: string): ApplyError {
  const cause = safeRefusal(error.message, object);
  if (error.code === 404) {
    const problem = notYet(object, cause, advice);
    const isNamespaceMissing = error.message.startsWith('namespaces ');
    return isNamespaceMissing ? problem : { ...problem, isKindMissing: true };
  }
  const isWebhookMissing = error.code === 500 && error.message.includes('failed calling webhook');
  if (isWebhookMissing) return notYet(object, cause, advice);
  const refusal = classifyRefusal(error);
  const wayOut = refusal?.of === 'storedVersion' ? storedVersionAdvice(object) : advice;
  return { ...refused(object, cause, wayOut), refusal };
}

const WEBHOOK_DENIAL = /^admission webhook "([^"]+)" denied the request/;
const POLICY_DENIAL = /ValidatingAdmissionPolicy '([^']+)'(?: with binding '([^']+)')? denied request/;

/** Who has refused a write. Undefined if the server is busy or broken, which says nothing of the object. */
export function classifyRefusal({ code, message, causes }: ApiError): Refusal | undefined {
  const [, webhook] = WEBHOOK_DENIAL.exec(message) ?? [];
  if (webhook) return { of: 'webhook', webhook, text: message };
  const [, policy, binding] = POLICY_DENIAL.exec(message) ?? [];
  if (policy) return { of: 'policy', policy, binding };
  if (code === 403) return { of: 'plugin' };
  if (code !== 400 && code !== 422) return undefined;
  if (causes.length === 0) return { of: 'content' };
  if (causes.every(({ field = '' }) => field.startsWith('status.storedVersions'))) return { of: 'storedVersion' };
  return causes.every((cause) => cause.message?.includes('already allocated'))
    ? { of: 'allocation' }
    : { of: 'content' };
}

function storedVersionAdvice(crd: PlacedObject): string {
  const command = `${kubectl('edit', crd)} --subresource=status`;
  return `Once no object is stored in that version, take it out of storedVersions with: ${command}`;
}

export function isOnlyImmutable({ code, causes }: ApiError): boolean {
  return code === 422 && causes.length > 0 && causes.every(({ message = '' }) => IMMUTABLE.test(message));
}

/** One Problem for many errors, with the refusals first. */
export function summarizeErrors(errors: readonly ApplyError[]): Problem | undefined {
  const sorted = errors.toSorted((a, b) => rankError(a) - rankError(b));
  const [first] = sorted;
  if (!first) return undefined;
  return { ...newProblem(first.reason, firstFew(sorted.map(({ message }) => message))), retry: first.retry };
}

/** The more serious an error is, the lower its rank. */
function rankError(error: ApplyError): number {
  if (isRefused(error)) return 0;
  return error.reason === 'Progressing' ? 2 : 1;
}

/** The API server's words for two fields that exclude each other. */
const EXCLUSIVE =
  /more than (1|one)|only (1|one)|(exactly|at most) one|mutually exclusive|may not be (specified|set|used)|cannot be (specified|set|used)|only allowed for|duplicate value|must be unique/i;

/** The paths of the fields that were refused for standing beside another. An index is a step of its own. */
export function exclusiveFields(causes: readonly { field?: string; message?: string }[]): string[][] {
  return causes
    .filter(({ field, message = '' }) => field && EXCLUSIVE.test(message))
    .map(({ field = '' }) => field.replaceAll('[', '.[').split('.'));
}

/** What to do if a refusal may come from fields that another tool has left beside the set's. */
export function leftoverAdvice(
  causes: readonly { field?: string; message?: string }[],
  managedFields: readonly ManagedFields[] = [],
): string | undefined {
  const managers = findClashingManagers(causes, managedFields)
    .filter((manager) => !isOutfitterManager(manager))
    .join(', ');
  if (!managers) return undefined;
  return `Fields there were set by ${managers}, and stay. To have the set replace them, give it takeOverFrom: [${managers}]`;
}

/**
 * Whether `fields` reaches this path. A refusal gives a list's item by its index, and `fieldsV1` by its key, so any
 * item counts.
 */
function ownsBelow(fields: Json | undefined, [step, ...rest]: string[]): boolean {
  if (!isJsonObject(fields)) return false;
  if (step === undefined) return true;
  const next = step.startsWith('[') ? Object.values(fields) : [valueAt(fields, `f:${step}`)];
  return next.some((child) => ownsBelow(child, rest));
}

/** The managers that own a field beside one that the API server refuses as excluding it. */
export function findClashingManagers(
  causes: readonly { field?: string; message?: string }[],
  managedFields: readonly ManagedFields[] = [],
): string[] {
  const parents = exclusiveFields(causes).map((steps) => steps.slice(0, -1));
  const owners = managedFields.filter(
    ({ subresource, fieldsV1 }) => !subresource && parents.some((steps) => ownsBelow(fieldsV1, steps)),
  );
  return [...new Set(owners.map(({ manager }) => manager).filter((manager) => manager !== undefined))].sort();
}

import { describeObject } from '../api/object.js';
import { firstFew, shorten, type Problem } from '../api/reasons.js';
import type { ApiError } from '../kube/errors.js';
import type { PlacedObject } from '../inventory/objects.js';
import { safeRefusal } from '../render/redact.js';

/** `absent`: the object's kind, namespace or webhook is not there, and something later in the set may yet bring it. */
export interface ApplyError {
  cause: 'refused' | 'absent';
  /** Default: ApplyFailed. */
  reason?: 'RecordUnreadable';
  message: string;
}

const MAX_REFUSAL = 600;

/** The API server has no code for this, and each kind has its own words. */
const IMMUTABLE = /immutable|may not (?:be )?change|cannot (?:be )?change|updates to .* are forbidden/i;

/** `advice` is ours, so it is neither cut nor searched for secrets. */
export function refusal(object: PlacedObject, cause: ApplyError['cause'], why: string, advice?: string): ApplyError {
  const reason = shorten(why, MAX_REFUSAL).replace(/\s*\n\s*/g, ' ');
  return { cause, message: `${describeObject(object)} (${object.place}): ${reason}${advice ? `. ${advice}` : ''}` };
}

export function refusalOf(object: PlacedObject, error: ApiError, advice?: string): ApplyError {
  const isAbsent = error.code === 404 || (error.code === 500 && error.message.includes('failed calling webhook'));
  return refusal(object, isAbsent ? 'absent' : 'refused', safeRefusal(error.message, object), advice);
}

export function isOnlyImmutable({ code, causes }: ApiError): boolean {
  return code === 422 && causes.length > 0 && causes.every(({ message = '' }) => IMMUTABLE.test(message));
}

/** It names the fields alone: the server's words repeat each whole value, such as a Job's template. */
export function immutableRefusal(object: PlacedObject, { causes }: ApiError, advice: string): ApplyError {
  const fields = [...new Set(causes.map(({ field }) => field ?? 'a field'))];
  return refusal(object, 'refused', `${fields.join(', ')} is immutable`, advice);
}

export function isRefused({ cause }: ApplyError): boolean {
  return cause === 'refused';
}

export function problemOf(refusals: readonly ApplyError[]): Problem | undefined {
  if (refusals.length === 0) return undefined;
  const worstFirst = [...refusals.filter(isRefused), ...refusals.filter((other) => !isRefused(other))];
  return {
    reason: worstFirst[0]?.reason ?? 'ApplyFailed',
    message: firstFew(worstFirst.map(({ message }) => message)),
  };
}

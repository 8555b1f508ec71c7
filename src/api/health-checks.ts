import * as z from 'zod';
import * as field from './fields.js';
import { groupOf } from './object.js';

const expression = z.string().min(1).max(4096);

const FIELDS = {
  apiVersion: field.shortText
    .regex(/^([^/]+\/)?v[^/]+$/)
    .describe('Such as cert-manager.io/v1. The check is for every version of that group.'),
  kind: field.shortText.optional().describe('The kind to check. Default: every kind of the group.'),
  inProgress: expression.optional().describe('CEL that is true while the object is Progressing. It is tried first.'),
  failed: expression.optional().describe('CEL that is true when the object has failed. It is tried second.'),
  current: expression.describe('CEL that is true when the object is healthy. It is tried last.'),
};

/** A health check in CEL, with the fields of an item of Flux's `healthCheckExprs`. */
export const customCheck = z.object(FIELDS);

/** The same check for addon.yaml, where no API server refuses a misspelt field. */
export const strictCustomCheck = z.strictObject(FIELDS);

export type CustomCheck = z.infer<typeof customCheck>;

/** A check's expressions, in the order in which they are evaluated. */
export const EXPRESSION_FIELDS = ['inProgress', 'failed', 'current'] as const;

export type ExpressionField = (typeof EXPRESSION_FIELDS)[number];

/** What a check is for: `group/Kind`, or `group/` for a whole group. */
export function checkedGroupKind({ apiVersion, kind = '' }: Pick<CustomCheck, 'apiVersion' | 'kind'>): string {
  return `${groupOf(apiVersion)}/${kind}`;
}

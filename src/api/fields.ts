// The fields, and the makers of fields, that several of the API's schemas share.
import * as z from 'zod';
import { isJsonObject, type Json, type JsonObject } from '../lib/json.js';
import { DURATION } from './duration.js';
import { groupOf } from './object.js';

/** A validation rule: CEL for the API server, and a function for local files. A transition rule has no function. */
export type ValidationRule<T> = [cel: string, isMet?: (value: T) => boolean];

/** Adds validation rules, keyed by their error messages, to a schema. */
export function ruled<S extends z.ZodType>(schema: S, rules: Record<string, ValidationRule<z.output<S>>>): S {
  const all = Object.entries(rules);
  return schema
    .superRefine((value, context) => {
      for (const [message, [, isMet]] of all) if (isMet?.(value) === false) context.addIssue(message);
    })
    .meta({ ...schema.meta(), 'x-kubernetes-validations': all.map(([message, [rule]]) => ({ rule, message })) });
}

const FREE_FORM = { 'x-kubernetes-preserve-unknown-fields': true };

export const shortText = z.string().min(1).max(253);

export const objectName = shortText.regex(/^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/);

export const namespaceName = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/);

export const valuePath = shortText.regex(/^[^.]+(\.[^.]+)*$/, 'must be a key, or keys joined by dots');

export function flag(description: string): z.ZodOptional<z.ZodBoolean> {
  return z.boolean().optional().describe(description);
}

export function list<S extends z.ZodType>(item: S, description: string, max = 100): z.ZodOptional<z.ZodArray<S>> {
  return z.array(item).max(max).optional().describe(description);
}

export const secretRef = z.object({
  name: objectName.describe(
    'Name of a Secret in the same namespace. It must have the label outfitter.cluster.x-k8s.io/values: "true" or the type addons.cluster.x-k8s.io/resource-set.',
  ),
});

export function values(description: string): z.ZodOptional<z.ZodType<JsonObject>> {
  const map = z.unknown().refine(isJsonObject, 'must be a map') as z.ZodType<JsonObject>;
  return map.meta({ type: 'object', description, ...FREE_FORM }).optional();
}

const requirement = ruled(
  z.object({
    key: z.string().min(1).max(317).describe('The label key.'),
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']).describe('How the label relates to the values.'),
    values: z.array(z.string()).optional().describe('The values for In and NotIn.'),
  }),
  {
    'In and NotIn need values; Exists and DoesNotExist take none': [
      "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
      ({ operator, values = [] }) => (operator.endsWith('In') ? values.length > 0 : values.length === 0),
    ],
  },
);

export const labelSelector = z
  .object({
    matchLabels: z.record(z.string(), z.string()).optional().describe('Labels that must all have these values.'),
    matchExpressions: list(requirement, 'Label requirements that must all be met.'),
  })
  .meta({ 'x-kubernetes-map-type': 'atomic' });

const SELECTOR_TERM = String.raw`\s*(!\s*[\w./-]+|[\w./-]+(\s*(==?|!=)(\s*[\w.-]+)?|\s+(in|notin)\s*\([\w.,\s-]*\))?)\s*`;

/** A label selector as kubectl takes it. */
export const SELECTOR_TEXT = new RegExp(`^${SELECTOR_TERM}(,${SELECTOR_TERM})*$`);

export function isEmptySelector(selector: LabelSelector | undefined): boolean {
  return Object.keys(selector?.matchLabels ?? {}).length + (selector?.matchExpressions?.length ?? 0) === 0;
}

export const clusterSelector = ruled(labelSelector, {
  'an empty selector would match every cluster: name a label, or leave the selector out': [
    '(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)',
    (selector) => !isEmptySelector(selector),
  ],
});

const pointer = z
  .string()
  .max(1024)
  .regex(/^(\/.*)?$/);

const operation = ruled(
  z.object({
    op: z.enum(['add', 'remove', 'replace', 'move', 'copy', 'test']).describe('The operation.'),
    path: pointer.describe('A JSON pointer to the field, such as /spec/replicas.'),
    from: pointer.optional().describe('A JSON pointer to the field that move and copy read.'),
    value: (z.unknown() as z.ZodType<Json>)
      .meta({ description: 'The value for add, replace and test.', nullable: true, ...FREE_FORM })
      .optional(),
  }),
  {
    'move and copy need from': [
      "!(self.op in ['move', 'copy']) || has(self.from)",
      ({ op, from }) => (op !== 'move' && op !== 'copy') || from !== undefined,
    ],
  },
);

export const target = z
  .object({
    group: z.string().max(253).optional().describe('The API group. The core group is the empty string.'),
    kind: shortText.optional().describe("The object's kind."),
    name: shortText.optional().describe("The object's name."),
    namespace: namespaceName.optional().describe("The object's namespace, or targetNamespace if it specifies none."),
  })
  .refine((fields) => Object.keys(fields).length > 0, 'must give a group, a kind, a name or a namespace')
  .meta({ minProperties: 1 });

export function isTarget(
  wanted: Target,
  object: { apiVersion: string; kind: string; name: string; namespace?: string },
): boolean {
  const actual = { ...object, group: groupOf(object.apiVersion) };
  const keys = ['group', 'kind', 'name', 'namespace'] as const;
  return keys.every((key) => wanted[key] === undefined || wanted[key] === actual[key]);
}

const patchTarget = z
  .object({
    ...target.shape,
    labelSelector: z
      .string()
      .max(1024)
      .regex(SELECTOR_TEXT, 'must be labels such as a=b, a!=b, a, !a or "a in (b,c)"')
      .optional()
      .describe("The object's labels, as kubectl selects them, such as app=web,tier!=cache."),
  })
  .refine(
    (fields) => Object.keys(fields).length > 0,
    'must give a group, a kind, a name, a namespace or a labelSelector',
  )
  .meta({ minProperties: 1 });

export const patch = ruled(
  z.object({
    target: patchTarget.describe('Selects the objects that match every field given. It is an error if none does.'),
    operations: z.array(operation).min(1).max(100).optional().describe('RFC 6902 operations, in order.'),
    merge: values('A strategic merge patch, as in a kustomization.'),
  }),
  {
    'a patch needs either operations or merge': [
      'has(self.operations) != has(self.merge)',
      ({ operations, merge }) => (operations === undefined) !== (merge === undefined),
    ],
  },
);

export const duration = z.string().min(2).max(32).regex(DURATION);

/** A field that takes a count of at least `least`, or a percentage. */
export function amount(least: 0 | 1): z.ZodType<number | string> {
  const pattern = least === 0 ? '^(100|[1-9]?[0-9])%$' : '^(100|[1-9][0-9]?)%$';
  const isAmount = (value: unknown): boolean =>
    typeof value === 'string' ? new RegExp(pattern).test(value) : Number.isInteger(value) && Number(value) >= least;
  const schema = z.unknown().refine(isAmount, `must be a count from ${least}, or a percentage such as 25%`);
  return schema.meta({ 'x-kubernetes-int-or-string': true, minimum: least, pattern }) as z.ZodType<number | string>;
}

/** Converts an `amount` to a count, which may be fractional. */
export function resolveAmount(countOrPercentage: number | string, total: number): number {
  return typeof countOrPercentage === 'number' ? countOrPercentage : (parseInt(countOrPercentage) * total) / 100;
}

export function time(description: string): z.ZodString {
  return z.string().meta({ format: 'date-time', description });
}

/** A time that orders events, and so needs more than whole seconds. */
export function epochMs(description: string): z.ZodOptional<z.ZodInt> {
  return z.int().meta({ format: 'int64', description }).optional();
}

export const observedGeneration = z
  .int()
  .meta({ format: 'int64', description: 'The metadata.generation that was last observed.' })
  .optional();

const condition = z.object({
  type: z.string().max(316).describe('The type of the condition.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether the condition is true.'),
  reason: z.string().max(1024).describe('The cause, as a CamelCase identifier.'),
  message: z.string().max(32768).describe('The cause, in human-readable form.'),
  lastTransitionTime: time('When the status last changed.'),
  observedGeneration,
});

export function conditions(description: string): z.ZodOptional<z.ZodArray<typeof condition>> {
  return z
    .array(condition)
    .max(32)
    .meta({ description, 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] })
    .optional();
}

export type LabelSelector = z.infer<typeof labelSelector>;
export type Target = z.infer<typeof target>;
export type Patch = z.infer<typeof patch>;
export type Condition = z.infer<typeof condition>;

import * as z from 'zod';
import { DURATION } from './duration.js';
import { isJsonObject, type Json, type JsonObject } from './json.js';
import { groupOf } from './object.js';

/** A rule in CEL, for the API server, and the same as a function, for files. A rule about a change has no function. */
export type Rule<T> = [cel: string, holds?: (value: T) => boolean];

/** The schema with rules, given by their messages. */
export function ruled<S extends z.ZodType>(schema: S, rules: Record<string, Rule<z.output<S>>>): S {
  const all = Object.entries(rules);
  return schema
    .superRefine((value, context) => {
      for (const [message, [, holds]] of all) if (holds?.(value) === false) context.addIssue(message);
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

export const secretRef = z.object({
  name: objectName.describe(
    'A Secret in this namespace, with the label outfitter.cluster.x-k8s.io/values: "true" or the resource-set type.',
  ),
});

export function values(description: string): z.ZodOptional<z.ZodType<JsonObject>> {
  const map = z.unknown().refine(isJsonObject, 'must be a map') as z.ZodType<JsonObject>;
  return map.meta({ type: 'object', description, ...FREE_FORM }).optional();
}

const requirement = ruled(
  z.object({
    key: z.string().min(1).max(317).describe('The label to look at.'),
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']).describe('How the label relates to the values.'),
    values: z.array(z.string()).optional().describe('The values for In and NotIn.'),
  }),
  {
    'In and NotIn need values; Exists and DoesNotExist take none': [
      "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
      ({ operator, values = [] }) => operator.endsWith('In') === values.length > 0,
    ],
  },
);

export const labelSelector = z
  .object({
    matchLabels: z.record(z.string(), z.string()).optional().describe('Labels that must all have these values.'),
    matchExpressions: z.array(requirement).max(100).optional().describe('Requirements that must all hold.'),
  })
  .meta({ 'x-kubernetes-map-type': 'atomic' });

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
    kind: shortText.optional().describe('The kind.'),
    name: shortText.optional().describe('The name.'),
    namespace: namespaceName.optional().describe("The object's namespace, or targetNamespace if it names none."),
  })
  .refine((given) => Object.keys(given).length > 0, 'must give a group, a kind, a name or a namespace')
  .meta({ minProperties: 1 });

export function isTarget(
  wanted: Target,
  object: { apiVersion: string; kind: string; name: string; namespace?: string },
): boolean {
  const actual = { ...object, group: groupOf(object.apiVersion) };
  const keys = ['group', 'kind', 'name', 'namespace'] as const;
  return keys.every((key) => wanted[key] === undefined || wanted[key] === actual[key]);
}

const patch = z.object({
  target: target.describe('The objects to patch: those that match every field given. Matching none is an error.'),
  operations: z.array(operation).min(1).max(100).describe('RFC 6902 operations, in order.'),
});

export function patches(description: string): z.ZodOptional<z.ZodArray<typeof patch>> {
  return z.array(patch).max(100).optional().describe(description);
}

export const duration = z.string().min(2).max(32).regex(DURATION);

/** A count, or a percentage. */
export function amount(least: 0 | 1): z.ZodType<number | string> {
  const pattern = least === 0 ? '^(100|[1-9]?[0-9])%$' : '^(100|[1-9][0-9]?)%$';
  const isAmount = (value: unknown): boolean =>
    typeof value === 'string' ? new RegExp(pattern).test(value) : Number.isInteger(value) && Number(value) >= least;
  const schema = z.unknown().refine(isAmount, `must be a count from ${least}, or a percentage such as 25%`);
  return schema.meta({ 'x-kubernetes-int-or-string': true, minimum: least, pattern }) as z.ZodType<number | string>;
}

/** An `amount` as a count, which need not be whole. */
export function amountOf(given: number | string, total: number): number {
  return typeof given === 'number' ? given : (parseInt(given) * total) / 100;
}

export function time(description: string): z.ZodString {
  return z.string().meta({ format: 'date-time', description });
}

export const observedGeneration = z
  .int()
  .meta({ format: 'int64', description: 'The metadata.generation that this report is about.' })
  .optional();

const condition = z.object({
  type: z.string().max(316).describe('What the condition is about.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether it holds.'),
  reason: z.string().max(1024).describe('The cause, as one word for programs.'),
  message: z.string().max(32768).describe('The cause, for people.'),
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

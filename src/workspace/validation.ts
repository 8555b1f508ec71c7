// Checks a user's objects as the management cluster's API server would, with no server at hand.
import * as z from 'zod';
import { approvalSpec } from '../api/approvals.js';
import { bindingSpec } from '../api/binding.js';
import { catalogSpec } from '../api/catalog.js';
import { DURATION } from '../api/duration.js';
import { objectName } from '../api/fields.js';
import { historySpec } from '../api/history.js';
import {
  API_VERSION,
  APPROVAL_KIND,
  BINDING_KIND,
  CATALOG_KIND,
  GROUP,
  HISTORY_KIND,
  NOTIFIER_KIND,
  SET_KIND,
} from '../api/names.js';
import { notifierSpec } from '../api/notifier.js';
import { groupOf } from '../api/object.js';
import { setSpec } from '../api/set.js';
import { isJsonObject, stringAt, valueAt, type JsonObject } from '../lib/json.js';
import type { Path } from '../manifests/yaml/reader.js';
import type { FileObject, Finding } from './findings.js';

type FieldError = [path: Path, message: string];

const SPECS = new Map<unknown, z.ZodType>([
  [SET_KIND.kind, setSpec],
  [BINDING_KIND.kind, bindingSpec],
  [CATALOG_KIND.kind, catalogSpec],
  [APPROVAL_KIND.kind, approvalSpec],
  [NOTIFIER_KIND.kind, notifierSpec],
  [HISTORY_KIND.kind, historySpec],
]);

const DATA_FIELDS = ['data', 'binaryData', 'stringData'];

const TYPE_NAMES: Partial<Record<string, string>> = {
  array: 'a list',
  object: 'a map',
  record: 'a map',
  boolean: 'true or false',
};

/**
 * What the management cluster would reject in an Outfitter kind, or in the fields of other kinds that Outfitter reads.
 */
export function validateObject(written: FileObject): Finding[] {
  const { object, file } = written;
  const objectTitle = `${stringAt(object, 'kind')} ${stringAt(object, 'metadata', 'name')}`;
  const isOutfitterKind = groupOf(stringAt(object, 'apiVersion') ?? '') === GROUP;
  const errors = isOutfitterKind ? outfitterKindErrors(object) : dataErrors(object);
  return [...stringMapErrors(object, ['metadata', 'labels']), ...errors].map(([path, message]) => ({
    file,
    line: written.lineOf(...path),
    severity: 'error',
    message: `${objectTitle}: ${formatPath(path)}: ${message}`,
  }));
}

function outfitterKindErrors(object: JsonObject): FieldError[] {
  const spec = SPECS.get(object.kind);
  if (object.apiVersion !== API_VERSION) return [[['apiVersion'], `must be ${API_VERSION}`]];
  if (!spec) return [[['kind'], `must be one of ${[...SPECS.keys()].join(', ')}`]];
  const any = z.unknown().optional();
  const metadata = z.looseObject({ name: objectName });
  const schema = z.object({ apiVersion: any, kind: any, metadata, spec, status: any });
  const issues = schema.safeParse(object, { error: describeIssue }).error?.issues ?? [];
  return [
    ...unknownFields(schema, object, []),
    ...issues.map(({ path, message }): FieldError => [path as Path, message]),
  ];
}

function dataErrors(object: JsonObject): FieldError[] {
  const isData = object.apiVersion === 'v1' && (object.kind === 'ConfigMap' || object.kind === 'Secret');
  return isData ? DATA_FIELDS.flatMap((field) => stringMapErrors(object, [field])) : [];
}

function stringMapErrors(object: unknown, path: string[]): FieldError[] {
  const texts = valueAt(object, ...path) ?? {};
  if (!isJsonObject(texts)) return [[path, 'must be a map']];
  return Object.entries(texts)
    .filter(([, value]) => typeof value !== 'string' && value !== null)
    .map(([key, value]) => {
      const message =
        typeof value === 'object' ? 'must be a text; put | after the colon' : 'must be a string; quote it';
      return [[...path, key], message];
    });
}

/** A plainer message than Zod's own. Undefined leaves Zod's message in place. */
function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return 'is required';
  if (issue.code === 'invalid_value') return `must be one of ${issue.values.join(', ')}`;
  if (issue.code === 'invalid_format' && issue.pattern === String(DURATION))
    return `${JSON.stringify(issue.input)} must be hours, minutes and seconds, such as 24h or 1h30m`;
  if (issue.code === 'invalid_format') return `${JSON.stringify(issue.input)} must match ${issue.pattern}`;
  if (issue.code !== 'invalid_type') return undefined;
  if (issue.expected === 'string')
    return typeof issue.input === 'object' ? 'must be a string' : 'must be a string; quote it';
  return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
}

/**
 * The schemas let unknown fields pass, since a CRD cannot say otherwise. kubectl and Flux ask the server to reject
 * them.
 */
function unknownFields(schema: unknown, value: unknown, path: Path): FieldError[] {
  if (schema instanceof z.ZodOptional) return unknownFields(schema.unwrap(), value, path);
  if (schema instanceof z.ZodArray && Array.isArray(value)) {
    return value.flatMap((item, index) => unknownFields(schema.element, item, [...path, index]));
  }
  if (schema instanceof z.ZodRecord && isJsonObject(value)) {
    return Object.entries(value).flatMap(([key, item]) => unknownFields(schema.valueType, item, [...path, key]));
  }
  if (!(schema instanceof z.ZodObject) || schema.def.catchall || !isJsonObject(value)) return [];
  const shape = schema.shape as Record<string, unknown>;
  return Object.entries(value).flatMap(([key, item]): FieldError[] => {
    if (Object.hasOwn(shape, key)) return unknownFields(shape[key], item, [...path, key]);
    return [[[...path, key], describeUnknownField(key, Object.keys(shape))]];
  });
}

/** Suggests the known fields that start with the same three letters. */
function describeUnknownField(key: string, knownFields: string[]): string {
  const start = (name: string): string => name.slice(0, 3).toLowerCase();
  const similar = knownFields.filter((name) => start(name) === start(key));
  return similar.length > 0 ? `there is no such field. Is it ${similar.join(' or ')}?` : 'there is no such field';
}

function formatPath(path: Path): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`));
  return steps.join('').slice(1);
}

import * as z from 'zod';
import { bindingSpec } from '../api/binding.js';
import { catalogSpec } from '../api/catalog.js';
import { approvalSpec } from '../api/deletion-guard.js';
import { DURATION } from '../api/duration.js';
import { objectName } from '../api/fields.js';
import { API_VERSION, APPROVAL_KIND, BINDING_KIND, CATALOG_KIND, GROUP, SET_KIND } from '../api/names.js';
import { groupOf } from '../api/object.js';
import { setSpec } from '../api/set.js';
import { isJsonObject, stringAt, valueAt } from '../lib/json.js';
import type { Path } from '../manifests/yaml/reader.js';
import type { Finding, Written } from './findings.js';

type FieldError = [path: Path, message: string];

const SPECS = new Map<unknown, z.ZodType>([
  [SET_KIND.kind, setSpec],
  [BINDING_KIND.kind, bindingSpec],
  [CATALOG_KIND.kind, catalogSpec],
  [APPROVAL_KIND.kind, approvalSpec],
]);

const TEXTS = ['data', 'binaryData', 'stringData'];

/** What the management cluster would reject in an Outfitter kind, or in the fields of other kinds that Outfitter reads. */
export function validateObject(written: Written): Finding[] {
  const { object, file } = written;
  const what = `${stringAt(object, 'kind')} ${stringAt(object, 'metadata', 'name')}`;
  const errors = groupOf(stringAt(object, 'apiVersion') ?? '') === GROUP ? ownErrors(written) : dataErrors(written);
  return [...stringMapErrors(object, ['metadata', 'labels']), ...errors].map(([path, message]) => ({
    file,
    line: written.lineOf(...path),
    severity: 'error',
    message: `${what}: ${pathText(path)}: ${message}`,
  }));
}

function ownErrors({ object }: Written): FieldError[] {
  const spec = SPECS.get(object.kind);
  if (object.apiVersion !== API_VERSION) return [[['apiVersion'], `must be ${API_VERSION}`]];
  if (!spec) return [[['kind'], `must be one of ${[...SPECS.keys()].join(', ')}`]];
  const any = z.unknown().optional();
  const metadata = z.looseObject({ name: objectName });
  const schema = z.object({ apiVersion: any, kind: any, metadata, spec, status: any });
  const issues = schema.safeParse(object, { error: wording }).error?.issues ?? [];
  return [
    ...unknownFields(schema, object, []),
    ...issues.map(({ path, message }): FieldError => [path as Path, message]),
  ];
}

function dataErrors({ object }: Written): FieldError[] {
  const isData = object.apiVersion === 'v1' && (object.kind === 'ConfigMap' || object.kind === 'Secret');
  return isData ? TEXTS.flatMap((field) => stringMapErrors(object, [field])) : [];
}

function stringMapErrors(object: unknown, path: string[]): FieldError[] {
  const texts = valueAt(object, ...path) ?? {};
  if (!isJsonObject(texts)) return [[path, 'must be a map']];
  return Object.entries(texts).flatMap(([key, text]): FieldError[] => {
    const message = typeof text === 'object' ? 'must be a text; put | after the colon' : 'must be a string; quote it';
    return typeof text === 'string' || text === null ? [] : [[[...path, key], message]];
  });
}

function wording(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return 'is required';
  if (issue.code === 'invalid_value') return `must be one of ${issue.values.join(', ')}`;
  if (issue.code === 'invalid_format' && issue.pattern === String(DURATION))
    return `${JSON.stringify(issue.input)} must be hours, minutes and seconds, such as 24h or 1h30m`;
  if (issue.code === 'invalid_format') return `${JSON.stringify(issue.input)} must match ${issue.pattern}`;
  if (issue.code !== 'invalid_type') return undefined;
  if (issue.expected === 'string')
    return typeof issue.input === 'object' ? 'must be a string' : 'must be a string; quote it';
  return `must be ${{ array: 'a list', object: 'a map', record: 'a map', boolean: 'true or false' }[issue.expected as string] ?? issue.expected}`;
}

/** The schemas let unknown fields pass, since a CRD cannot say otherwise. kubectl and Flux ask the server to reject them. */
function unknownFields(schema: unknown, value: unknown, path: Path): FieldError[] {
  if (schema instanceof z.ZodOptional) return unknownFields(schema.unwrap(), value, path);
  if (schema instanceof z.ZodArray && Array.isArray(value)) {
    return value.flatMap((item, index) => unknownFields(schema.element, item, [...path, index]));
  }
  if (!(schema instanceof z.ZodObject) || schema.def.catchall || !isJsonObject(value)) return [];
  const shape = schema.shape as Record<string, unknown>;
  return Object.entries(value).flatMap(([key, item]): FieldError[] => {
    if (Object.hasOwn(shape, key)) return unknownFields(shape[key], item, [...path, key]);
    const start = (name: string): string => name.slice(0, 3).toLowerCase();
    const near = Object.keys(shape).filter((name) => start(name) === start(key));
    return [[[...path, key], `there is no such field${near.length > 0 ? `. Is it ${near.join(' or ')}?` : ''}`]];
  });
}

function pathText(path: Path): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`));
  return steps.join('').slice(1);
}

import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv';
import { canonicalJson, type JsonObject } from '../api/json.js';
import { firstFew } from '../api/reasons.js';
import { InputError } from './errors.js';

/** Checks values against add-ons' JSON Schemas, and compiles each schema once. */
export class ValuesChecker {
  private readonly ajv = new Ajv({ allErrors: true, strict: false, logger: false });
  private readonly compiled = new Map<string, ValidateFunction>();

  check(values: JsonObject, schema: JsonObject): void {
    const validate = this.compile(schema);
    if (!validate(values)) throw new InputError(firstFew((validate.errors ?? []).map(explain)));
  }

  compile(schema: JsonObject): ValidateFunction {
    const key = canonicalJson(schema);
    const validate = this.compiled.get(key) ?? this.ajv.compile(schema);
    this.compiled.set(key, validate);
    return validate;
  }
}

function explain({ instancePath, message, params }: ErrorObject): string {
  const allowed: unknown = params.allowedValues;
  return `values${instancePath.replaceAll('/', '.')} ${message}${Array.isArray(allowed) ? ` (${allowed.join(', ')})` : ''}`;
}

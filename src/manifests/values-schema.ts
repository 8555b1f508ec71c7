import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv';
import { LRUCache } from 'lru-cache';
import { canonicalJson, type JsonObject } from '../lib/json.js';
import { firstFew, messageOf } from '../lib/text.js';
import { InputError } from './errors.js';

/** The keywords that a value of the wrong type or range fails. */
const TYPE_OR_RANGE = /^(type|enum|const|multipleOf|minimum|maximum|exclusiveM(in|ax)imum)$/;
const SHOWN = 3;

/** Checks values against add-ons' JSON Schemas, and compiles each schema once. */
export class ValuesChecker {
  private readonly compiled = new LRUCache<string, ValidateFunction>({ max: 200 });

  check(values: JsonObject, schema: JsonObject): void {
    const validate = this.compile(schema, false);
    if (validate(values)) return;
    // The error of an `if` only repeats that its `then` or `else` has failed.
    const errors = (validate.errors ?? []).filter(({ keyword }) => keyword !== 'if');
    const keywords = errors.slice(0, SHOWN).map(({ keyword }) => keyword);
    const malformed = !keywords.includes('required') && keywords.some((keyword) => TYPE_OR_RANGE.test(keyword));
    throw new InputError(firstFew(errors.map(explain), SHOWN), undefined, { malformed });
  }

  /**
   * Compiles a schema. Validating it against the meta-schema takes a tenth of a second, so that is done only when its
   * catalog is read.
   */
  compile(schema: JsonObject, validateSchema = true): ValidateFunction {
    const key = canonicalJson([schema, validateSchema]);
    const validate = this.compiled.get(key) ?? compile(schema, validateSchema);
    this.compiled.set(key, validate);
    return validate;
  }
}

/** Each schema gets an Ajv of its own, so that one catalog's `$id` neither clashes with another's nor can be referred to. */
function compile(written: JsonObject, validateSchema: boolean): ValidateFunction {
  const { $schema: _dialect, $async: _async, ...schema } = written;
  try {
    const ajv = new Ajv({
      allErrors: true,
      verbose: true,
      strict: false,
      logger: false,
      validateSchema,
      code: { optimize: false },
    });
    return ajv.compile(schema);
  } catch (error) {
    throw new InputError(`valuesSchema: ${messageOf(error)}`);
  }
}

/** A schema may word its own error, in `errorMessage`. */
function explain({ instancePath, message, params, parentSchema }: ErrorObject): string {
  const ownMessage: unknown = parentSchema?.errorMessage;
  if (typeof ownMessage === 'string') return ownMessage;
  const allowed: unknown = params.allowedValues;
  const choices = Array.isArray(allowed) ? ` (${allowed.join(', ')})` : '';
  return `values${instancePath.replaceAll('/', '.')} ${message}${choices}`;
}

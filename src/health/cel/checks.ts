// What a health check in CEL means. This loads the CEL library, so it is imported only where there is a check.
import { celType, isCelError } from '@bufbuild/cel';
import { LRUCache } from 'lru-cache';
import {
  checkedGroupKind,
  EXPRESSION_FIELDS,
  type CustomCheck,
  type ExpressionField,
} from '../../api/health-checks.js';
import { valueAt, type JsonObject } from '../../lib/json.js';
import { messageOf, shorten } from '../../lib/text.js';
import { compile, toCelVariables, type CelExpression } from './expression.js';

/** A mistake in a list of checks. The message opens with its place in that list. */
export interface CheckFault {
  index: number;
  field: keyof CustomCheck;
  message: string;
}

export type Verdict =
  /** `stale`: the object's status is that of another generation. `noneTrue`: every expression is false. */
  | { state: 'stale' | 'noneTrue' }
  /** `field` is the first expression that is true. */
  | { state: 'true'; field: ExpressionField }
  | { state: 'invalid'; field: ExpressionField; error: string }
  /** The `error` is left out if it might repeat a secret value. */
  | { state: 'error'; field: ExpressionField; error?: string };

const MAX_ERROR = 200;

export class CheckEvaluator {
  /** By an expression's text: the compiled expression, or why the text does not compile. */
  private readonly compiled = new LRUCache<string, CelExpression | string>({ max: 500, memoMethod: tryCompile });

  faultsOf(checks: readonly CustomCheck[]): CheckFault[] {
    const faults: CheckFault[] = [];
    for (const [index, check] of checks.entries()) {
      const first = checks.findIndex((other) => checkedGroupKind(other) === checkedGroupKind(check));
      if (first < index) {
        const message = `healthChecks[${index}] is for the same group and kind as healthChecks[${first}]`;
        faults.push({ index, field: 'apiVersion', message });
      }
      for (const field of EXPRESSION_FIELDS) {
        const result = check[field] && this.compiled.memo(check[field]);
        if (typeof result !== 'string') continue;
        faults.push({ index, field, message: `healthChecks[${index}].${field} does not compile: ${result}` });
      }
    }
    return faults;
  }

  /**
   * Works as Flux's StatusEvaluator does. For a `sensitive` object, an error that may repeat one of its values is
   * hidden.
   */
  evaluate(check: CustomCheck, object: JsonObject, sensitive: boolean): Verdict {
    const expressions = new Map<ExpressionField, CelExpression>();
    for (const field of EXPRESSION_FIELDS) {
      const expression = check[field] && this.compiled.memo(check[field]);
      if (typeof expression === 'string') return { state: 'invalid', field, error: expression };
      if (expression) expressions.set(field, expression);
    }
    if (isStale(object)) return { state: 'stale' };

    const variables = toCelVariables(object);
    for (const [field, expression] of expressions) {
      const result = expression.evaluate(variables);
      if (result === true) return { state: 'true', field };
      if (result === false) continue;
      if (!isCelError(result)) return { state: 'error', field, error: `it gives ${celType(result).name}, not bool` };
      const isShown = !sensitive || expression.isSafe(result.message);
      return { state: 'error', field, error: isShown ? shorten(result.message, MAX_ERROR) : undefined };
    }
    return { state: 'noneTrue' };
  }
}

function isStale(object: JsonObject): boolean {
  const observed = valueAt(object, 'status', 'observedGeneration');
  const generation = valueAt(object, 'metadata', 'generation');
  return Number.isInteger(observed) && Number.isInteger(generation) && observed !== generation;
}

function tryCompile(text: string): CelExpression | string {
  try {
    return compile(text);
  } catch (error) {
    if (error instanceof RangeError) return 'it is nested too deeply';
    return shorten(messageOf(error).replace(/^<input>:(\d+):(\d+)/, 'at $1:$2'), MAX_ERROR);
  }
}

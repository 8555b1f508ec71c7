// What a health check in CEL means. This loads the CEL library, so it is imported only where there is a check.
import { celType, isCelError } from '@bufbuild/cel';
import { LRUCache } from 'lru-cache';
import { EXPRESSION_FIELDS, targetOf, type CustomCheck, type ExpressionField } from '../../api/health-checks.js';
import { valueAt, type JsonObject } from '../../lib/json.js';
import { messageOf, shorten } from '../../lib/text.js';
import { compile, variablesOf, type CelExpression } from './expression.js';

/** A mistake in a list of checks. The message opens with its place in that list. */
export interface CheckFault {
  index: number;
  field: keyof CustomCheck;
  message: string;
}

export type Verdict =
  | { state: 'stale' | 'noneTrue' }
  | { state: 'true'; field: ExpressionField }
  | { state: 'invalid'; field: ExpressionField; error: string }
  /** With no `error`, it was withheld. */
  | { state: 'error'; field: ExpressionField; error?: string };

const MAX_ERROR = 200;

export class CheckEvaluator {
  /** An expression, or why its text does not compile. */
  private readonly compiled = new LRUCache<string, CelExpression | string>({ max: 500, memoMethod: tryCompile });

  faultsOf(checks: readonly CustomCheck[]): CheckFault[] {
    return checks.flatMap((check, index) => {
      const faults = EXPRESSION_FIELDS.flatMap((field): CheckFault[] => {
        const result = check[field] && this.compiled.memo(check[field]);
        if (typeof result !== 'string') return [];
        return [{ index, field, message: `healthChecks[${index}].${field} does not compile: ${result}` }];
      });
      const first = checks.findIndex((other) => targetOf(other) === targetOf(check));
      const message = `healthChecks[${index}] is for the same group and kind as healthChecks[${first}]`;
      return first < index ? [{ index, field: 'apiVersion', message }, ...faults] : faults;
    });
  }

  /** As Flux's StatusEvaluator. For a `sensitive` object, an error that may repeat one of its values is withheld. */
  evaluate(check: CustomCheck, object: JsonObject, sensitive: boolean): Verdict {
    const expressions = new Map<ExpressionField, CelExpression>();
    for (const field of EXPRESSION_FIELDS) {
      const expression = check[field] && this.compiled.memo(check[field]);
      if (typeof expression === 'string') return { state: 'invalid', field, error: expression };
      if (expression) expressions.set(field, expression);
    }
    const generations = [valueAt(object, 'status', 'observedGeneration'), valueAt(object, 'metadata', 'generation')];
    if (generations.every(Number.isInteger) && generations[0] !== generations[1]) return { state: 'stale' };
    const variables = variablesOf(object);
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

function tryCompile(text: string): CelExpression | string {
  try {
    return compile(text);
  } catch (error) {
    if (error instanceof RangeError) return 'it is nested too deeply';
    return shorten(messageOf(error).replace(/^<input>:(\d+):(\d+)/, 'at $1:$2'), MAX_ERROR);
  }
}

import type { CustomCheck, ExpressionField } from '../api/health-checks.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { shorten } from '../lib/text.js';
import type { Verdict } from './cel/checks.js';
import { NOT_OBSERVED, type HealthResult } from './checks.js';

const MAX_EXPRESSION = 160;

/** What a custom check's verdict means. Returns undefined if the object is healthy. */
export function interpretVerdict(check: CustomCheck, verdict: Verdict | Problem): HealthResult | undefined {
  if (isProblem(verdict)) return { why: `its health check was ended: ${verdict.message}`, unknown: true };
  const say = (field: ExpressionField, what: string): string => `the expression "${field}" ${what}`;
  const quote = (field: ExpressionField): string =>
    shorten((check[field] ?? '').trim().replace(/\s*\n\s*/g, ' '), MAX_EXPRESSION);
  switch (verdict.state) {
    case 'stale':
      return { why: NOT_OBSERVED };
    case 'noneTrue':
      return { why: say('current', `is false: ${quote('current')}`) };
    case 'invalid':
      return { why: say(verdict.field, `does not compile: ${verdict.error}`), unknown: true };
    case 'error': {
      const { field, error = 'the error is hidden, since the object may hold secret values' } = verdict;
      return { why: say(field, `cannot be evaluated: ${error}`) };
    }
    case 'true': {
      const { field } = verdict;
      if (field === 'current') return undefined;
      return { why: say(field, `is true: ${quote(field)}`), final: field === 'failed' };
    }
  }
}

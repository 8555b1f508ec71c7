import type { LabelSelector } from '../api/fields.js';

/** An absent or empty selector matches nothing. */
export function selects(selector: LabelSelector | undefined, labels?: Record<string, string>): boolean {
  return !isEmptySelector(selector) && admits(selector, labels);
}

export function isEmptySelector(selector: LabelSelector | undefined): boolean {
  return Object.keys(selector?.matchLabels ?? {}).length + (selector?.matchExpressions?.length ?? 0) === 0;
}

/** An absent selector matches nothing, and an empty one everything. */
export function admits(selector: LabelSelector | undefined, labels: Record<string, string> = {}): boolean {
  if (!selector) return false;
  const exact = Object.entries(selector.matchLabels ?? {});
  const expressions = selector.matchExpressions ?? [];
  const valueOf = (key: string): string | undefined => (Object.hasOwn(labels, key) ? labels[key] : undefined);
  return (
    exact.every(([key, value]) => valueOf(key) === value) &&
    expressions.every(({ key, operator, values }) => {
      const value = valueOf(key);
      const holds = value !== undefined && (operator.endsWith('In') ? (values?.includes(value) ?? false) : true);
      return holds === (operator === 'In' || operator === 'Exists');
    })
  );
}

import type { LabelSelector } from '../api/fields.js';

/** An absent or empty selector matches nothing. */
export function selects(selector: LabelSelector | undefined, labels: Record<string, string> = {}): boolean {
  const exact = Object.entries(selector?.matchLabels ?? {});
  const expressions = selector?.matchExpressions ?? [];
  if (exact.length + expressions.length === 0) return false;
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

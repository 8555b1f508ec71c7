// Matches label selectors, and parses them from kubectl's syntax.
import { isEmptySelector, SELECTOR_TEXT, type LabelSelector } from './fields.js';

type Requirement = NonNullable<LabelSelector['matchExpressions']>[number];
type Labels = Record<string, string>;

/** Whether the selector matches the labels. An absent or empty selector matches nothing. */
export function selects(selector: LabelSelector | undefined, labels?: Labels): boolean {
  return !isEmptySelector(selector) && admits(selector, labels);
}

/** Like `selects`, except that an empty selector matches everything. An absent one still matches nothing. */
export function admits(selector: LabelSelector | undefined, labels: Labels = {}): boolean {
  return selector !== undefined && listRequirements(selector).every((requirement) => isMet(requirement, labels));
}

/** Describes the first requirement that the labels miss, in words that can follow their object's name. */
export function describeSelectorMismatch(selector: LabelSelector, labels: Labels = {}): string | undefined {
  const missed = listRequirements(selector).find((requirement) => !isMet(requirement, labels));
  if (!missed) return undefined;
  const { key, operator, values = [] } = missed;
  const has = Object.hasOwn(labels, key) ? `has ${key}=${labels[key]}` : `has no label ${key}`;
  if (operator === 'In') return `${has}, and needs ${key}=${values.join(' or ')}`;
  return operator === 'Exists' ? has : `${has}, which is excluded`;
}

/** Parses kubectl's syntax: `a=b`, `a!=b`, `a`, `!a`, `a in (b,c)` and `a notin (b,c)`. Undefined if it is not that. */
export function parseSelector(text: string): LabelSelector | undefined {
  if (!SELECTOR_TEXT.test(text)) return undefined;
  const matchExpressions = text.split(/,(?![^(]*\))/).map((term): Requirement => {
    const [, not, key = '', sign, rest = ''] = /^\s*(!)?\s*([\w./-]+)\s*(==?|!=|in|notin)?([^]*)/.exec(term) ?? [];
    if (!sign) return { key, operator: not ? 'DoesNotExist' : 'Exists' };
    const values = rest.replace(/[()\s]/g, '').split(',');
    return { key, operator: sign === '!=' || sign === 'notin' ? 'NotIn' : 'In', values };
  });
  return { matchExpressions };
}

/** The selector in kubectl's syntax. */
export function formatSelector(selector: LabelSelector): string {
  const terms = listRequirements(selector).map(({ key, operator, values = [] }) => {
    if (operator === 'Exists') return key;
    if (operator === 'DoesNotExist') return `!${key}`;
    if (values.length === 1) return `${key}${operator === 'In' ? '=' : '!='}${values[0]}`;
    return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
  });
  return terms.join(',');
}

export function listRequirements({ matchLabels = {}, matchExpressions = [] }: LabelSelector): Requirement[] {
  return [
    ...Object.entries(matchLabels).map(([key, value]): Requirement => ({ key, operator: 'In', values: [value] })),
    ...matchExpressions,
  ];
}

function isMet({ key, operator, values }: Requirement, labels: Labels): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  const isListed = value !== undefined && (values?.includes(value) ?? false);
  switch (operator) {
    case 'In':
      return isListed;
    case 'NotIn':
      return !isListed;
    case 'Exists':
      return value !== undefined;
    default:
      return value === undefined;
  }
}

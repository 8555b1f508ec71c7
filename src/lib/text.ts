// Words for messages.

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The first few of many causes, so that a message does not grow with the fleet or with a source. */
export function firstFew(causes: readonly string[], shown = 3): string {
  const rest = causes.length - shown;
  return causes.slice(0, shown).join('; ') + (rest > 0 ? `; and ${rest} more` : '');
}

/** The first few of many names: `a, b, c and 37 more`. */
export function listNames(names: readonly string[], shown = 5): string {
  return names.slice(0, shown).join(', ') + (names.length > shown ? ` and ${names.length - shown} more` : '');
}

export function shorten(text: string, maxLength: number): string {
  return text.length <= maxLength ? text : `${text.slice(0, maxLength - 3).replace(/[\ud800-\udbff]$/, '')}...`;
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

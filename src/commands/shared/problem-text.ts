import { count } from '../../lib/text.js';
import type { ProblemGroup } from '../../reports/causes.js';
import { wrap, type Colour, type Style } from './terminal.js';

const MAX_GROUPS = 8;
const LINES_OF_NAMES = 2;
const MAX_MESSAGE_LINES = 6;

/** One paragraph per cause. `whole` turns off truncation. */
export function problemText(
  groups: readonly ProblemGroup[],
  colour: Colour,
  style: Style,
  { withSets = false, whole = false } = {},
): string[] {
  const shown = whole ? groups : groups.slice(0, MAX_GROUPS);
  const paragraphs = shown.map(({ reason, message, varies, clusters, sets }) => {
    const named =
      sets.length > 2 ? count(sets.length, 'set') : `set${sets.length > 1 ? 's' : ''} ${sets.join(' and ')}`;
    const body = wrap(varies ? `As on ${clusters[0]}: ${message}` : message, style, 2);
    return [
      ...wrap(`${reason}: ${count(clusters.length, 'cluster')}${withSets ? `, ${named}` : ''}`, style, 0, colour),
      ...(whole || body.length <= MAX_MESSAGE_LINES ? body : [...body.slice(0, MAX_MESSAGE_LINES), '  ...']),
      ...clusterLines(clusters, style, whole),
    ].join('\n');
  });
  return groups.length > shown.length
    ? [...paragraphs, `And ${count(groups.length - shown.length, 'more cause')}. -o wide shows all.`]
    : paragraphs;
}

/** Lists as many cluster names as fit in a few lines, and counts the rest. */
export function clusterLines(names: readonly string[], style: Style, whole: boolean): string[] {
  for (let shown = whole ? names.length : Math.min(names.length, style.width); ; shown--) {
    const rest = names.length - shown;
    const lines = wrap(`On ${names.slice(0, shown).join(', ')}${rest > 0 ? `, and ${rest} more` : ''}`, style, 2);
    if (whole || lines.length <= LINES_OF_NAMES || shown <= 1) return lines.map((line) => style.paint('dim', line));
  }
}

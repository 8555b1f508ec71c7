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
  const paragraphs = shown.map((group) =>
    [
      ...wrap(groupTitle(group, withSets), style, 0, colour),
      ...messageLines(group, style, whole),
      ...clusterLines(group.clusters, style, whole),
    ].join('\n'),
  );
  const omitted = groups.length - shown.length;
  if (omitted > 0) paragraphs.push(`And ${count(omitted, 'more cause')}. -o wide shows all.`);
  return paragraphs;
}

function groupTitle({ reason, clusters, sets }: ProblemGroup, withSets: boolean): string {
  const title = `${reason}: ${count(clusters.length, 'cluster')}`;
  if (!withSets) return title;
  if (sets.length > 2) return `${title}, ${count(sets.length, 'set')}`;
  return `${title}, ${sets.length > 1 ? 'sets' : 'set'} ${sets.join(' and ')}`;
}

function messageLines({ message, varies, clusters }: ProblemGroup, style: Style, whole: boolean): string[] {
  const lines = wrap(varies ? `As on ${clusters[0]}: ${message}` : message, style, 2);
  return whole || lines.length <= MAX_MESSAGE_LINES ? lines : [...lines.slice(0, MAX_MESSAGE_LINES), '  ...'];
}

/** Lists as many cluster names as fit in a few lines, and counts the rest. */
export function clusterLines(names: readonly string[], style: Style, whole: boolean): string[] {
  for (let shown = whole ? names.length : Math.min(names.length, style.width); ; shown--) {
    const rest = names.length - shown;
    const lines = wrap(`On ${names.slice(0, shown).join(', ')}${rest > 0 ? `, and ${rest} more` : ''}`, style, 2);
    if (whole || lines.length <= LINES_OF_NAMES || shown <= 1) return lines.map((line) => style.paint('dim', line));
  }
}

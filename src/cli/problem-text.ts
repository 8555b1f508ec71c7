import { count } from '../api/reasons.js';
import type { ProblemGroup } from '../inspect/causes.js';
import { someNames, wrap, type Colour, type Style } from './terminal.js';

const MAX_GROUPS = 8;
const MAX_MESSAGE_LINES = 6;

/** A paragraph for each cause. With `whole` nothing is left out. */
export function problemText(
  groups: readonly ProblemGroup[],
  colour: Colour,
  style: Style,
  { withSets = false, whole = false } = {},
): string[] {
  const shown = whole ? groups : groups.slice(0, MAX_GROUPS);
  const paragraphs = shown.map(({ reason, message, varies, clusters, sets }) => {
    const ofSets = withSets ? `, ${sets.length > 2 ? count(sets.length, 'set') : `set ${sets.join(' and ')}`}` : '';
    const said = wrap(varies ? `As on ${clusters[0]}: ${message}` : message, style, 2);
    return [
      ...wrap(`${reason}: ${count(clusters.length, 'cluster')}${ofSets}`, style).map((line) =>
        style.paint(colour, line),
      ),
      ...(whole || said.length <= MAX_MESSAGE_LINES ? said : [...said.slice(0, MAX_MESSAGE_LINES), '  ...']),
      ...(whole ? wrap(clusters.join(', '), style, 2) : someNames(clusters, style, 2)).map((line) =>
        style.paint('dim', line),
      ),
    ].join('\n');
  });
  return groups.length > shown.length
    ? [...paragraphs, `And ${count(groups.length - shown.length, 'more cause')}. -o wide shows all.`]
    : paragraphs;
}

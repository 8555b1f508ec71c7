import type { EntryVersions } from '../../reports/outdated.js';
import { harmless, table, wrap, type Style } from '../shared/terminal.js';

/** Unless `wide`, the entries that are up to date are only counted. */
export function outdatedText(entries: readonly EntryVersions[], style: Style, wide: boolean): string {
  if (entries.length === 0) return 'The sets have no add-on and no chart.';
  const withNamespaces = new Set(entries.map(({ namespace }) => namespace)).size > 1;
  const setOf = ({ namespace, set }: EntryVersions): string => (withNamespaces ? `${namespace}/${set}` : set);
  const label = (one: EntryVersions): string => `${setOf(one)}, ${one.kind} ${one.name}`;
  const rows = entries
    .filter(({ outdated }) => wide || outdated)
    .map((one) => [
      setOf(one),
      `${one.kind}/${one.name}`,
      one.wanted,
      one.current ?? '?',
      `${one.clusters.length || '-'}`,
      ...[one.inRange, one.beyondRange].map((version) => version ?? (one.problem ? '?' : '-')),
      ...(wide ? [one.source ?? 'built-in'] : []),
    ]);
  const heading = [
    'SET',
    'ENTRY',
    'WANTED',
    'CURRENT',
    'CLUSTERS',
    'IN RANGE',
    'BEYOND RANGE',
    ...(wide ? ['SOURCE'] : []),
  ];
  const paragraph = (say: (one: EntryVersions) => string | undefined, colour?: 'red'): string =>
    [...new Set(entries.flatMap((one) => (say(one) ? `${label(one)}: ${say(one)}` : [])))]
      .flatMap((line) => wrap(line, style, 0, colour))
      .join('\n');
  const tally = (test: (one: EntryVersions) => unknown): number => new Set(entries.filter(test).map(label)).size;
  const failed = tally(({ problem }) => problem);
  return [
    rows.length > 0 ? table([heading, ...rows.map((row) => row.map(harmless))]) : '',
    paragraph(
      ({ newerChart: chart }) =>
        chart &&
        `${chart.repository} has the chart ${chart.name} ${chart.version}, and the catalog ends at ${chart.inCatalog}`,
    ),
    paragraph(({ otherKubernetes: other }) => other && `${other.version} is for Kubernetes ${other.kubernetes}`),
    paragraph(({ problem }) => problem?.message, 'red'),
    `Add-ons and charts with a newer version: ${tally(({ outdated }) => outdated)} of ${tally(() => true)}${failed > 0 ? `. ${failed} could not be checked` : ''}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

import { listNames } from '../../lib/text.js';
import type { EntryVersions } from '../../reports/outdated.js';
import { harmless, table, wrap, type Colour, type Style } from '../shared/terminal.js';

/** An entry, with its set's name as it is printed. */
type LabelledEntry = EntryVersions & { setLabel: string };

/** Unless `wide`, the entries that are up to date are only counted. */
export function outdatedText(versions: readonly EntryVersions[], style: Style, wide: boolean): string {
  if (versions.length === 0) return 'The sets have no add-on and no chart.';
  const withNamespaces = new Set(versions.map(({ namespace }) => namespace)).size > 1;
  const entries = versions.map((entry) => ({
    ...entry,
    setLabel: withNamespaces ? `${entry.namespace}/${entry.set}` : entry.set,
  }));
  const paragraph = (remarkOn: (entry: EntryVersions) => string | undefined, colour?: Colour): string => {
    const lines = entries.filter(remarkOn).map((entry) => `${entryLabel(entry)}: ${remarkOn(entry)}`);
    return [...new Set(lines)].flatMap((line) => wrap(line, style, 0, colour)).join('\n');
  };
  const paragraphs = [
    versionTable(entries, wide),
    paragraph(describeNewerChart),
    paragraph(({ otherKubernetes: other }) => other && `${other.version} is for Kubernetes ${other.kubernetes}`),
    paragraph(({ minorBehind: behind }) => behind && `on ${listNames(behind.clusters)}, ${behind.message}`),
    paragraph(({ problem }) => problem?.message, 'red'),
    tallyLine(entries),
  ];
  return paragraphs.filter(Boolean).join('\n\n');
}

function entryLabel({ setLabel, kind, name }: LabelledEntry): string {
  return `${setLabel}, ${kind} ${name}`;
}

function versionTable(entries: LabelledEntry[], wide: boolean): string {
  const shown = entries.filter(({ outdated }) => wide || outdated);
  if (shown.length === 0) return '';
  const heading = ['SET', 'ENTRY', 'WANTED', 'CURRENT', 'CLUSTERS', 'IN RANGE', 'BEYOND RANGE', 'SOURCE'];
  const rows = [heading, ...shown.map((entry) => versionRow(entry).map(harmless))];
  return table(wide ? rows : rows.map((row) => row.slice(0, -1)));
}

function versionRow(entry: LabelledEntry): string[] {
  const noVersion = entry.problem ? '?' : '-';
  return [
    entry.setLabel,
    `${entry.kind}/${entry.name}`,
    entry.layers ? `${entry.wanted} (${listNames(entry.layers)})` : entry.wanted,
    entry.current ?? '?',
    `${entry.clusters.length || '-'}`,
    entry.inRange ?? noVersion,
    entry.beyondRange ?? noVersion,
    entry.source ?? 'built-in',
  ];
}

function describeNewerChart({ newerChart: chart }: EntryVersions): string | undefined {
  return (
    chart &&
    `${chart.repository} has the chart ${chart.name} ${chart.version}, and the catalog ends at ${chart.inCatalog}`
  );
}

/** An entry with several versions in use has a row for each, and counts once. */
function tallyLine(entries: LabelledEntry[]): string {
  const countDistinct = (rows: LabelledEntry[]): number => new Set(rows.map(entryLabel)).size;
  const newer = countDistinct(entries.filter(({ outdated }) => outdated));
  const failed = countDistinct(entries.filter(({ problem }) => problem));
  const tally = `Add-ons and charts with a newer version: ${newer} of ${countDistinct(entries)}`;
  return failed > 0 ? `${tally}. ${failed} could not be checked` : tally;
}

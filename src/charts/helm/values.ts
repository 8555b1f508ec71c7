// `values.chartValues.<entry>` goes to an entry's chart as it is, over the entry's values template.
import { isJsonObject, valueAt, type JsonObject } from '../../lib/json.js';
import { listNames } from '../../lib/text.js';
import { malformedInput } from '../../manifests/errors.js';
import { contentsOf, filesOf, type Content, type Source } from '../../manifests/job.js';
import { variableNamesIn } from '../../manifests/variables/expressions.js';

/** The entry's `chartValues` in each layer, lowest first. A null in place of them drops those of the layers below. */
export function chartOverrides(layers: readonly JsonObject[], entry: string): JsonObject[] {
  let overrides: JsonObject[] = [];
  for (const { chartValues } of layers) {
    const own = chartValues === null ? null : valueAt(chartValues, entry);
    if (own === null) overrides = [];
    else if (isJsonObject(own)) overrides.push(own);
    else if (own !== undefined) throw malformedInput(`values.chartValues.${entry} must be a map`);
  }
  return overrides;
}

/** The paths in `values` that no template, variable, add-on or chart among the sources can read. */
export function unusedValues(values: JsonObject | undefined, sources: readonly Source[]): string[][] {
  const readKeys = findReadKeys(sources);
  if (readKeys === 'all') return [];
  const charts = chartEntries(sources);
  const unread = Object.entries(values ?? {}).filter(([key]) => !readKeys.has(key));
  return unread.flatMap(([key, value]) => {
    if (key !== 'chartValues' || !isJsonObject(value)) return [[key]];
    const strangers = Object.keys(value).filter((name) => !charts.includes(name));
    return strangers.map((name) => [key, name]);
  });
}

/** The top-level keys of `values` that a template or a variable reads, or that an add-on has a default for. */
function findReadKeys(sources: readonly Source[]): Set<string | undefined> | 'all' {
  const templates = sources.flatMap(filesOf).filter(({ template }) => template);
  const contents = sources.flatMap(contentsOf);
  const texts = [
    ...templates.map(({ text }) => text),
    ...contents.flatMap(({ substitute = {} }) => Object.values(substitute)),
  ];
  const expressions = texts.flatMap((text) => text.match(/\{\{[^]*?\}\}/g) ?? []).join(' ');
  const named = [...expressions.matchAll(/(?<![\w-])values(?![\w-])(?:[./]([\w-]+))?/g)].map(([, key]) => key);
  // A template that takes all of `values`, or of its context, may read any of them.
  if (named.includes(undefined) || /(?:\bthis|@root)(?![\w./])/.test(expressions)) return 'all';
  const addonVersions = sources.filter((source) => 'versions' in source).flatMap(({ versions }) => versions);
  const defaults = addonVersions.flatMap(({ values }) => Object.keys(values)).filter((key) => key !== 'chartValues');
  return new Set([...named, ...contents.flatMap(variablesFromValues), ...defaults]);
}

/** Why a path from `unusedValues` has no effect, and what would. */
export function describeUnused(path: string[], sources: readonly Source[]): string {
  const charts = chartEntries(sources);
  const noEffect = `values.${path.join('.')} has no effect`;
  if (path.length > 1) {
    const cause = `${noEffect}: no chart entry has that name`;
    return charts.length > 0 ? `${cause}. The set has ${listNames(charts)}` : cause;
  }
  const cause = `${noEffect}: no template reads it`;
  if (charts.length === 0) return cause;
  return `${cause}. Values for a chart go under values.chartValues.${charts.length > 1 ? '<name>' : charts[0]}`;
}

function variablesFromValues({ files, substitute }: Content): string[] {
  if (!substitute) return [];
  const names = files.filter(({ template }) => !template).flatMap(({ text }) => variableNamesIn(text));
  return names.filter((name) => !Object.hasOwn(substitute, name));
}

function chartEntries(sources: readonly Source[]): string[] {
  const withChart = sources.filter((source) => contentsOf(source).some(({ chart }) => chart));
  return [...new Set(withChart.map(({ entry }) => entry.name))];
}

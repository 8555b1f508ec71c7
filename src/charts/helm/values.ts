// `values.chartValues.<entry>` goes to an entry's chart as it is, over the entry's values template.
import { isJsonObject, valueAt, type JsonObject } from '../../lib/json.js';
import { namesOf } from '../../lib/text.js';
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
  const templates = sources.flatMap(filesOf).filter(({ template }) => template);
  const contents = sources.flatMap(contentsOf);
  const texts = [
    ...templates.map(({ text }) => text),
    ...contents.flatMap(({ substitute = {} }) => Object.values(substitute)),
  ];
  const uses = texts.flatMap((text) => text.match(/\{\{[^]*?\}\}/g) ?? []).join(' ');
  const read = [...uses.matchAll(/(?<![\w-])values(?![\w-])(?:[./]([\w-]+))?/g)].map(([, key]) => key);
  // A template that takes all of `values`, or of its context, may read any of them.
  if (read.includes(undefined) || /(?:\bthis|@root)(?![\w./])/.test(uses)) return [];
  const defaults = sources.flatMap((source) => ('versions' in source ? source.versions.map((one) => one.values) : []));
  const known = new Set([
    ...read,
    ...contents.flatMap(variablesFromValues),
    ...defaults.flatMap((one) => Object.keys(one)).filter((key) => key !== 'chartValues'),
  ]);
  const charts = chartEntries(sources);
  return Object.entries(values ?? {}).flatMap(([key, value]) => {
    if (known.has(key)) return [];
    if (key !== 'chartValues' || !isJsonObject(value)) return [[key]];
    return Object.keys(value).flatMap((name) => (charts.includes(name) ? [] : [[key, name]]));
  });
}

/** Why a path from `unusedValues` has no effect, and what would. */
export function describeUnused(path: string[], sources: readonly Source[]): string {
  const charts = chartEntries(sources);
  const said = `values.${path.join('.')} has no effect`;
  if (path.length > 1)
    return `${said}: no chart entry has that name${charts.length > 0 ? `. The set has ${namesOf(charts)}` : ''}`;
  return `${said}: no template reads it${charts.length > 0 ? `. Values for a chart go under values.chartValues.${charts.length > 1 ? '<name>' : charts[0]}` : ''}`;
}

function variablesFromValues({ files, substitute }: Content): string[] {
  if (!substitute) return [];
  const names = files.flatMap(({ text, template }) => (template ? [] : variableNamesIn(text)));
  return names.filter((name) => !Object.hasOwn(substitute, name));
}

function chartEntries(sources: readonly Source[]): string[] {
  return sources.filter((source) => contentsOf(source).some(({ chart }) => chart)).map(({ entry }) => entry.name);
}

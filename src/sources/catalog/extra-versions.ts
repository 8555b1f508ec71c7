// The versions that an Addon entry offers: those of its catalog that are in its range, and its `extraVersions`.
import semver from 'semver';
import type { ExtraVersion } from '../../api/chart.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import type { ResourceRef } from '../../api/set.js';
import type { AddonVersion, Catalog } from '../../manifests/job.js';
import { versionsInRange } from './built-in.js';
import { hasOwnChartVersion, newestFirst } from './versions.js';

/** An extra version is offered whatever the range says, so that adding its line is enough. */
export function versionsOfEntry(catalog: Catalog, entry: ResourceRef): AddonVersion[] | Problem {
  const { name, version: range = '', extraVersions = [] } = entry;
  const inRange = versionsInRange(catalog, name, range);
  const listed = catalog.get(name);
  if (!listed || extraVersions.length === 0 || semver.validRange(range) === null) return inRange;

  const extras: AddonVersion[] = [];
  for (const [index, extra] of extraVersions.entries()) {
    const base = findBase(listed, extra.version);
    const fault = findFault(extra, base, extras);
    if (fault) return newProblem('NoMatchingVersion', `Addon ${name}: extraVersions[${index}]: ${fault}`);
    extras.push(deriveVersion(base, extra));
  }
  const isReplaced = ({ version }: AddonVersion): boolean => extras.some((extra) => extra.version === version);
  return [...(isProblem(inRange) ? [] : inRange).filter((version) => !isReplaced(version)), ...extras];
}

/** The catalog's version whose templates and values an extra version gets: the nearest below it, or else the lowest. */
function findBase(listed: readonly AddonVersion[], version: string): AddonVersion {
  const sorted = newestFirst(listed);
  const below = semver.valid(version) ? sorted.find((other) => semver.lte(other.version, version)) : undefined;
  return below ?? (sorted.at(-1) as AddonVersion);
}

function findFault(extra: ExtraVersion, base: AddonVersion, earlier: readonly AddonVersion[]): string | undefined {
  const { version, kubernetes, chartVersion } = extra;
  if (semver.valid(version) === null) return `"${version}" is not a version such as 1.2.3`;
  if (earlier.some((other) => other.version === version)) return `version ${version} is listed twice`;
  if (kubernetes === undefined && base.kubernetes !== undefined)
    return `give kubernetes, since the catalog's ${base.version} is only for ${base.kubernetes}`;
  if (semver.validRange(kubernetes ?? '*') === null) return `"${kubernetes}" is not a range such as 1.34.x`;
  return findChartFault(version, chartVersion, base);
}

function findChartFault(version: string, chartVersion: string | undefined, base: AddonVersion): string | undefined {
  if (!base.chart) return chartVersion && 'the add-on has no chart, so it takes no chartVersion';
  if (chartVersion || version === base.version || !hasOwnChartVersion(base)) return undefined;
  return `give chartVersion, since the catalog's ${base.version} has the chart ${base.chart.ref.version}`;
}

function deriveVersion(base: AddonVersion, { version, kubernetes, chartVersion }: ExtraVersion): AddonVersion {
  if (!base.chart) return { ...base, version, kubernetes };
  const { ref } = base.chart;
  // A registry's tag must be spelt exactly, with the `v` if its maker uses one.
  const likeBase = version === base.version ? ref.version : ref.version.replace(base.version, version);
  return { ...base, version, kubernetes, chart: { ...base.chart, ref: { ...ref, version: chartVersion ?? likeBase } } };
}

// Versions and ranges by Helm's rules, for indexes and registries alike.
import semver from 'semver';

/** One of a range's alternatives. npm's ranges have no `!=`, so those terms stand apart. */
interface Alternative {
  included: string;
  excluded: string[];
  /** One term with a prerelease admits every prerelease, where npm would admit only those of that version. */
  admitsPrereleases: boolean;
}

const EXCLUSION = /!=\s*(\S+)/g;

export function isRange(text: string): boolean {
  return parseRange(text) !== undefined;
}

/** An exact version also stands for one with a `v`, and for any build of it unless it names one. */
export function isVersionFor(version: string, wanted: string): boolean {
  if (version === wanted) return true;
  const parsed = parseVersion(version);
  const wantedBuild = semver.parse(wanted, { loose: true })?.build.join('.');
  if (!parsed || (wantedBuild && parsed.build.join('.') !== wantedBuild)) return false;
  return (parseRange(wanted) ?? []).some(({ included, excluded, admitsPrereleases }) => {
    const isIn = (range: string): boolean =>
      semver.satisfies(parsed, range, { loose: true, includePrerelease: admitsPrereleases });
    return isIn(included) && !excluded.some(isIn);
  });
}

/** The version that is spelled as `wanted`, or else the highest one in that range. */
export function chooseVersion(versions: readonly string[], wanted: string): string | undefined {
  return versions.includes(wanted) ? wanted : sortVersions(versions).find((version) => isVersionFor(version, wanted));
}

/** Highest first. */
export function sortVersions(versions: readonly string[]): string[] {
  const ranked = versions.map((version) => ({ version, rank: parseVersion(version) ?? '0.0.0' }));
  return ranked.sort((a, b) => semver.rcompare(a.rank, b.rank)).map(({ version }) => version);
}

/** Helm also takes `1.2` and `v1` for versions. */
function parseVersion(version: string): semver.SemVer | null {
  const [, numbers = '', rest = ''] = /^v?(\d+(?:\.\d+){0,2})([-+].*)?$/.exec(version) ?? [];
  const padded = [...numbers.split('.'), '0', '0'].slice(0, 3).join('.');
  return numbers ? semver.parse(padded + rest, { loose: true }) : null;
}

function parseRange(text: string): Alternative[] | undefined {
  const inNpmSpelling = text.replaceAll(',', ' ').replaceAll('=>', '>=').replaceAll('=<', '<=');
  const alternatives = inNpmSpelling.split('||').map((terms) => ({
    included: terms.replace(EXCLUSION, '').trim(),
    excluded: [...terms.matchAll(EXCLUSION)].map(([, range = '']) => range),
    admitsPrereleases: /(^|[^+\w.-])v?[\dxX*.]+-\w/.test(terms),
  }));
  const ranges = alternatives.flatMap(({ included, excluded }) => [included, ...excluded]);
  return ranges.every((range) => semver.validRange(range, { loose: true }) !== null) ? alternatives : undefined;
}

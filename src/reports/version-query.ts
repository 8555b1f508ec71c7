// Which versions a question such as `cilium@1.16` is about. The page's bundle has this file too.
import semver from 'semver';

/** What `status --version` asks for. A query without a name or a range matches every name or version. */
export interface VersionQuery {
  /** An add-on, a HelmChart entry or its chart. */
  name?: string;
  /** A version or a range. `1.16` is every 1.16.x. */
  range?: string;
}

/** An add-on or a chart at the version that a cluster has. */
export interface InstalledVersion {
  name: string;
  /** The chart's name, if it is not the entry's. */
  chart?: string;
  version: string;
}

/** Reads `cilium`, `1.16.3`, `cilium@1.16`, `cilium=1.16`, `cilium:1.16` or `cilium<1.16`. Undefined for anything else. */
export function parseVersionQuery(query: string): VersionQuery | undefined {
  const text = query.trim();
  if (/^(v?\d|[<>=~^*])/.test(text) && semver.validRange(text)) return { range: text };
  const [, name, rest] = /^(?!v?\d+\.)(\w[\w.-]*)(?:(?:\s*(?:@|==?|:)\s*|\s+|(?=[<>~^]))(.+))?$/.exec(text) ?? [];
  return name && (rest === undefined || semver.validRange(rest)) ? { name, range: rest } : undefined;
}

export function matchesQuery(installed: InstalledVersion, { name, range }: VersionQuery): boolean {
  if (name !== undefined && name !== installed.name && name !== installed.chart) return false;
  return (
    !range || range === installed.version || semver.satisfies(installed.version, range, { includePrerelease: true })
  );
}

export function newestFirst(a: string, b: string): number {
  return semver.valid(a) && semver.valid(b) ? semver.rcompare(a, b) : b.localeCompare(a);
}

import * as z from 'zod';
import * as field from './fields.js';
import { repositoryPath, sourceRef, type SourceRef } from './repository.js';

const EXACT_VERSION = /^v?[0-9]+\.[0-9]+\.[0-9]+([-+][-+.0-9A-Za-z]+)?$/;

export const exactVersion = z.string().max(128).regex(EXACT_VERSION);

export const extraVersion = z.object({
  version: z
    .string()
    .max(128)
    .regex(/^[0-9]+\.[0-9]+\.[0-9]+([-+][-+.0-9A-Za-z]+)?$/)
    .describe("The maker's version, such as 1.38.0."),
  kubernetes: z
    .string()
    .min(1)
    .max(128)
    .optional()
    .describe(
      "The Kubernetes versions that it is for, such as 1.38.x. Required if the catalog's versions have such a range.",
    ),
  chartVersion: exactVersion.optional().describe('The version of its chart, if that is numbered differently.'),
});

export type ExtraVersion = z.infer<typeof extraVersion>;

// These fields become URLs and arguments of helm. The patterns ensure that none can
// start with a dash, name a file or a plugin's scheme, or contain a password.
export const chartRef = z.object({
  repository: z
    .string()
    .max(1024)
    .regex(/^(https?|oci):\/\/[A-Za-z0-9[][-A-Za-z0-9._:[\]]*(\/[^\s?#]*)?$/)
    .describe('URL of a chart repository, or the oci:// registry path that contains the chart.'),
  name: field.shortText.regex(/^[A-Za-z0-9][-A-Za-z0-9._]*$/).describe("The chart's name."),
  version: z
    .string()
    .max(128)
    .regex(/^[0-9vxX*~^<>=!][-+.0-9A-Za-z*~^<>=!|, ]*$/)
    .describe("The chart's version, or a range such as 1.x or >=1.2.0 <2.0.0. A range gets its highest version."),
  interval: field.duration
    .optional()
    .describe('How often to look for a new version. Default: 1h for a range, and never for an exact version.'),
  secretRef: field.secretRef
    .optional()
    .describe(
      'Credentials: username and password, bearerToken or .dockerconfigjson. TLS: ca.crt, tls.crt and tls.key.',
    ),
  plainHTTP: field.flag(
    'Connect to an oci:// registry without TLS, or send the login to an http:// repository. Default: false.',
  ),
});

/** An entry's chart is in a chart repository or a registry, or in a folder of a repository. */
export const entryChart = field.ruled(
  chartRef.partial().extend({
    sourceRef: sourceRef
      .optional()
      .describe("In place of repository, name and version: the repository that has the chart's folder."),
    path: repositoryPath.optional().describe("The chart's folder, from the repository's root, which is the default."),
    valuesFiles: field.list(
      repositoryPath,
      "Files, from the repository's root, that are merged in order and replace the chart's values.yaml, as in Flux.",
      20,
    ),
  }),
  {
    'a chart must give repository, name and version, or else sourceRef, which takes none of those and no interval or secretRef':
      [
        'has(self.sourceRef) ? !has(self.repository) && !has(self.name) && !has(self.version) && !has(self.interval) && !has(self.secretRef) : has(self.repository) && has(self.name) && has(self.version)',
        ({ sourceRef: source, repository, name, version, interval, secretRef }) =>
          source
            ? (repository ?? name ?? version ?? interval ?? secretRef) === undefined
            : [repository, name, version].every((given) => given !== undefined),
      ],
    'path and valuesFiles go with sourceRef': [
      'has(self.sourceRef) || (!has(self.path) && !has(self.valuesFiles))',
      (chart) => chart.sourceRef !== undefined || (chart.path ?? chart.valuesFiles) === undefined,
    ],
  },
);

const hookPolicy = z.enum(['Run', 'Skip']);

/**
 * How a chart is rendered and installed. A set's entry and an add-on's chart both have these fields, and they reach
 * `charts` as a whole, in a `ChartRequest`. An option must have no default here, or it would change every revision's digest.
 */
export const chartOptions = z.object({
  hooks: hookPolicy
    .optional()
    .describe("Whether a chart's hooks run. Use Skip for a CNI whose hook Jobs need the Pod network. Default: Run."),
});

export const CHART_OPTION_NAMES = chartOptions.keyof().options;

export type ChartRef = z.infer<typeof chartRef>;
export type EntryChart = z.infer<typeof entryChart>;
export type FolderChart = EntryChart & { sourceRef: SourceRef };
export type HookPolicy = z.infer<typeof hookPolicy>;
export type ChartOptions = z.infer<typeof chartOptions>;

export function isInFolder(chart: EntryChart | undefined): chart is FolderChart {
  return chart?.sourceRef !== undefined;
}

export function isPackaged(chart: EntryChart | undefined): chart is ChartRef {
  return chart?.repository !== undefined;
}

/** The options that are set in an entry or a chart, without its other fields. */
export function pickChartOptions(source: ChartOptions): ChartOptions {
  const given = CHART_OPTION_NAMES.filter((name) => source[name] !== undefined);
  return Object.fromEntries(given.map((name) => [name, source[name]]));
}

export function isExactVersion(version: string): boolean {
  return EXACT_VERSION.test(version);
}

/** Identifies the chart and the version or range that an entry asks for. The key is stored, so it must not change. */
export function chartKey({ repository, name, version }: ChartRef): string {
  return `${repository} ${name} ${version}`;
}

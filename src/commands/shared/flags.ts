// The options that several commands share. Each command lists its options in its own flags.ts, and the type of its
// parsed flags is inferred from that list.
import { Option, type InferOptions } from '@commander-js/extra-typings';
import { certificates, labelSelector, mirror, namedFolder, namespaceName, repeated } from './flag-values.js';

/** The flags that commander parses from a list of options. */
export type FlagsOf<Options, Earlier = unknown> = Options extends readonly [
  Option<infer Usage, infer Preset, infer Default, infer Parsed, infer Mandatory, infer Choices>,
  ...infer Rest,
]
  ? FlagsOf<Rest, InferOptions<Earlier, Usage, Default, Parsed, Mandatory, Preset, Choices>>
  : Earlier;

export const PROXY_HELP = 'reach API servers through $HTTPS_PROXY, except those in $NO_PROXY';

export function namespaceOption(description: string): Option<'-n, --namespace <name>', undefined, undefined, string> {
  return new Option('-n, --namespace <name>', description).argParser(namespaceName);
}

export function filenameOption(): Option<'-f, --filename <path...>'> {
  return new Option('-f, --filename <path...>', 'files, folders (read recursively), or - for standard input');
}

export function outputOption<const Format extends string = never>(
  ...more: Format[]
): Option<'-o, --output <format>', undefined, undefined, undefined, false, 'json' | 'yaml' | Format> {
  const formats: ('json' | 'yaml' | Format)[] = ['json', 'yaml', ...more];
  return new Option('-o, --output <format>', 'output format').choices(formats);
}

export const ALL_NAMESPACES_OPTION = new Option('-A, --all-namespaces', 'read all namespaces');

export const CLUSTER_OPTION = new Option(
  '--cluster <name>',
  'only this Cluster, as NAME or NAMESPACE/NAME (repeatable)',
).argParser(repeated(String));

export const SELECTOR_OPTION = new Option(
  '-l, --selector <labels>',
  'only Clusters that match, e.g. tier=canary,zone!=b',
).argParser(labelSelector);

export const CA_FILE_OPTION = new Option(
  '--ca-file <file>',
  'extra CA certificates for chart repositories and Git servers',
).argParser(certificates);

/** How to reach the management cluster. */
export const CONNECTION_OPTIONS = [
  new Option('--kubeconfig <file>', 'kubeconfig of the management cluster (default: $KUBECONFIG, ~/.kube/config)'),
  new Option('--context <name>', 'kubeconfig context to use'),
  new Option('--proxy-api-servers', PROXY_HELP),
] as const;

export const SERVER_OPTIONS = [
  namespaceOption("namespace to use (default: the context's)"),
  ...CONNECTION_OPTIONS,
] as const;

export const MIRROR_LOGIN_OPTION = new Option(
  '--registry-mirror-login <folder>',
  "the mirrors' login for charts: a file for each key of a secretRef",
);

export const DOWNLOAD_OPTIONS = [
  new Option('--registry-mirror <from=to>', "redirect charts and images (default: the controller's)").argParser(
    repeated(mirror),
  ),
  MIRROR_LOGIN_OPTION,
  CA_FILE_OPTION,
] as const;

/** Local folders that stand in for what the controller would fetch. */
export const LOCAL_FOLDER_OPTIONS = [
  new Option('--catalog <name=folder>', 'use a local folder in place of the named AddonCatalog (repeatable)').argParser(
    repeated(namedFolder),
  ),
  new Option(
    '--source <name=folder>',
    "use a local checkout in place of the named Directory source (repeatable; default: the files' checkout)",
  ).argParser(repeated(namedFolder)),
] as const;

const NO_FILES: string[] = [];

export const RENDERING_OPTIONS = [
  filenameOption().default(NO_FILES, 'none, with --source'),
  new Option('-R, --recursive').hideHelp(),
  ...LOCAL_FOLDER_OPTIONS,
  CLUSTER_OPTION,
  SELECTOR_OPTION,
  new Option('--show-secrets', 'show values that come from Secrets'),
  ...DOWNLOAD_OPTIONS,
  namespaceOption('namespace for objects that specify none'),
  ...CONNECTION_OPTIONS,
] as const;

export type ServerFlags = FlagsOf<[...typeof SERVER_OPTIONS, typeof ALL_NAMESPACES_OPTION]>;
export type RenderingFlags = FlagsOf<typeof RENDERING_OPTIONS>;

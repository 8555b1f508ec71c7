// The schemas of a set's `layers` and `valueFiles`, which give groups of its clusters their own settings.
import * as z from 'zod';
import { chartRef, extraVersion } from './chart.js';
import * as field from './fields.js';
import { repositoryPath, sourceRef } from './repository.js';

/** A host with an optional scheme and path. */
export const MIRROR_ADDRESS = /^((https?|oci):\/\/)?[\w[][\w.:[\]-]*(\/[\w.~-]+)*\/?$/;

const address = z.string().max(512).regex(MIRROR_ADDRESS);

const mirror = z.object({
  from: address.describe('A host with an optional path, such as quay.io. With https://, it matches only charts.'),
  to: address.describe('What replaces it, such as registry.example.com/quay.'),
  secretRef: field.secretRef
    .optional()
    .describe("The mirror's login for charts, with the keys of a chart's secretRef."),
  plainHTTP: field.flag('Fetch charts from the mirror without TLS. Default: false.'),
});

const entryChange = z.object({
  version: chartRef.shape.version.optional().describe("An Addon's or a HelmChart's version or range."),
  extraVersions: field.list(
    extraVersion,
    "With an Addon's version. Default: those of the entry that are in that version's range.",
    20,
  ),
  path: repositoryPath.optional().describe("A Directory's folder."),
});

const layer = z.object({
  name: field.namespaceName.describe("The layer's name."),
  clusterSelector: field.clusterSelector.describe("Selects from the set's clusters."),
  values: field.values("Values, merged over the set's values, its valueFiles and the earlier layers."),
  patches: field.list(field.patch, "Patches, applied after the set's and those of the earlier layers.", 50),
  entries: z
    .record(z.string(), entryChange)
    .meta({ maxProperties: 100 })
    .optional()
    .describe('Another version or path for entries of resources, by their names.'),
  mirrors: field.list(
    mirror,
    "Redirects of images and charts. They win over the earlier layers' and the controller's.",
    20,
  ),
});

export const layers = field.ruled(z.array(layer).max(100), {
  'each layer needs a name of its own': [
    'self.all(a, self.exists_one(b, a.name == b.name))',
    (all) => new Set(all.map(({ name }) => name)).size === all.length,
  ],
});

export const valueFile = z.object({
  sourceRef: sourceRef.describe("The repository, in the set's namespace."),
  path: repositoryPath
    .min(1)
    .describe(
      'The file, from the root of the repository. It may be a template, such as "values/{{cluster.labels.env}}.yaml".',
    ),
  into: field.valuePath
    .optional()
    .describe("Put the file's content under this key of values, such as chartValues.cilium. Default: the top level."),
  optional: field.flag('Continue without these values if the file is missing. Default: false.'),
});

export const layerSelection = z
  .object({
    layers: z.array(z.string()).optional().describe('The names of the layers that match, in order.'),
    valueFiles: z.array(z.string()).optional().describe('The paths of the value files that are read, in order.'),
  })
  .describe("What the cluster's labels have chosen of the set. Absent if that is nothing.");

export type Layer = z.infer<typeof layer>;
export type EntryChange = z.infer<typeof entryChange>;
export type ValueFile = z.infer<typeof valueFile>;
export type LayerSelection = z.infer<typeof layerSelection>;

/** A redirect of images and charts. Only a layer's has a `secretRef` or `plainHTTP`. */
export type Mirror = z.infer<typeof mirror>;

export function describeValueFile({ path }: Pick<ValueFile, 'path'>): string {
  return `valueFiles ${path}`;
}

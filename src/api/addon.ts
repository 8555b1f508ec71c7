// The schema of addon.yaml, which defines one add-on in a catalog.
import semver from 'semver';
import * as z from 'zod';
import type { JsonObject } from '../lib/json.js';
import { chartOptions, chartRef, exactVersion } from './chart.js';
import { list, namespaceName, objectName } from './fields.js';
import { strictCustomCheck } from './health-checks.js';
import { substitute } from './repository.js';
import { ignoreRule, role } from './set.js';

const map = z.record(z.string(), z.unknown()) as z.ZodType<JsonObject>;

/** A version's chart, after its fields are merged over the add-on's. */
export const addonChart = z.strictObject({
  ...chartRef.omit({ interval: true }).shape,
  version: exactVersion.optional().describe("The chart's exact version. Default: the add-on's version."),
  releaseName: objectName.max(53).optional().describe("The release name. Default: the add-on's name."),
  namespace: namespaceName.describe('The release namespace.'),
  ...chartOptions.shape,
  valuesTemplate: z.string().optional().describe("Template for the chart's values. Default: the file values.yaml.hbs."),
});

const chart = addonChart.partial().optional();

const version = z.strictObject({
  version: z
    .string()
    .refine((text) => semver.valid(text) !== null, 'must be a version such as 1.2.3')
    .describe('A semantic version, such as 1.2.3.'),
  kubernetes: z
    .string()
    .refine((text) => semver.validRange(text) !== null, 'must be a range such as 1.34.x')
    .optional()
    .describe('The Kubernetes versions that this version supports, such as 1.34.x. Default: all.'),
  values: map.optional().describe("Default values for this version, merged over the add-on's."),
  chart: chart.describe("Chart fields for this version, merged over the add-on's."),
  templates: z
    .string()
    .regex(/^\w[\w.-]*$/, 'must name a folder beside addon.yaml')
    .optional()
    .describe("The folder beside addon.yaml that holds this version's manifests. Default: templates."),
});

export const addonFile = z
  .strictObject({
    name: z.string().min(1).describe("The add-on's name, which must be the name of its folder."),
    description: z.string().min(1).describe('What the add-on is.'),
    provides: list(role, 'Roles, such as cni, that each set with this add-on inherits.', 20),
    values: map.optional().describe('Default values.'),
    valuesSchema: map
      .optional()
      .describe("JSON Schema (draft 7) for the values. Allow other keys: a set's entries share values."),
    chart: chart.describe('A Helm chart. Its repository, name and namespace are required, here or in each version.'),
    ignoreFields: z
      .array(ignoreRule)
      .optional()
      .describe("As in a set, for fields that the add-on's controller rewrites."),
    substitute: substitute
      .optional()
      .describe(
        "Replaces Flux's ${name} variables in the manifests that are not templates. Each value is a template. Other names are read from values.",
      ),
    healthChecks: list(strictCustomCheck, "As in a set, for the add-on's own objects."),
    versions: z.array(version).min(1).describe('The versions of the add-on.'),
  })
  .describe('Defines one add-on, in a folder of a catalog.');

// The schema of addon.yaml, which defines one add-on in a catalog.
import semver from 'semver';
import * as z from 'zod';
import type { JsonObject } from '../lib/json.js';
import { chartOptions, chartRef, exactVersion } from './chart.js';
import { CONTROL_PLANE_TYPES, DISTRIBUTIONS } from './control-planes.js';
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

/** The value that lists the prerequisites which are turned off. */
export const SKIP_PREREQUISITES = 'skipPrerequisites';

const prerequisite = z.strictObject({
  name: namespaceName.describe(
    `The name by which the value ${SKIP_PREREQUISITES} turns it off. Several may share one.`,
  ),
  infrastructureKinds: z
    .array(z.string().min(1))
    .optional()
    .describe('It applies only to a Cluster with one of these kinds in its infrastructureRef. Default: to all.'),
  rule: z.string().min(1).max(4096).describe("CEL over a template's context that is true if the prerequisite is met."),
  message: z.string().min(1).max(1024).describe('What is missing and what to do, with no full stop at the end.'),
});

export type Prerequisite = z.infer<typeof prerequisite>;

const controlPlanes = z.array(z.enum([...CONTROL_PLANE_TYPES, ...DISTRIBUTIONS]));

const unsupported = z.strictObject({
  controlPlanes: controlPlanes.min(1).describe('Types of control plane, or distributions.'),
  except: controlPlanes.optional().describe('Those among them that are supported.'),
  reason: z.string().min(1).max(1024).describe('Why, with no full stop at the end.'),
});

const configRead = z.strictObject({
  workload: objectName.describe("The name of one of the add-on's workloads."),
  kind: z.enum(['ConfigMap', 'Secret']).describe('The kind of what it reads.'),
  name: objectName.describe("Its name, in the workload's namespace."),
});

/** Where an add-on may run, and when it restarts. The fields are the same in each of its versions. */
export const addonRules = z.object({
  allowNextMinor: z
    .boolean()
    .optional()
    .describe(
      'A cluster that no version supports gets one for the minor version of Kubernetes before. Default: false.',
    ),
  unsupported: list(unsupported, 'The control planes on which the add-on is refused.', 20),
  prerequisites: list(
    prerequisite,
    'What a cluster must have. If one is not met, the add-on is installed but not Ready.',
    20,
  ),
  readsConfig: list(
    configRead,
    "What a workload reads through the API. A set's restartOnChange counts it as mounted.",
    20,
  ),
});

export type AddonRules = z.infer<typeof addonRules>;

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
    ...addonRules.shape,
    versions: z.array(version).min(1).describe('The versions of the add-on.'),
  })
  .describe('Defines one add-on, in a folder of a catalog.');

import semver from 'semver';
import * as z from 'zod';
import { chartRef, hookPolicy } from './chart.js';
import { namespaceName, objectName } from './fields.js';
import type { JsonObject } from './json.js';
import { ignoreRule } from './set.js';

const map = z.record(z.string(), z.unknown()) as z.ZodType<JsonObject>;

const chart = z.strictObject({
  ...chartRef.shape,
  /** Default: the add-on's version. */
  version: chartRef.shape.version.optional(),
  /** Default: the add-on's name. */
  releaseName: objectName.max(53).optional(),
  namespace: namespaceName,
  hooks: hookPolicy.optional(),
  /** Default: the file values.yaml.hbs beside addon.yaml, if there is one. */
  valuesTemplate: z.string().optional(),
});

const version = z.strictObject({
  version: z.string().refine((text) => semver.valid(text) !== null, 'must be a version such as 1.2.3'),
  kubernetes: z
    .string()
    .refine((text) => semver.validRange(text) !== null, 'must be a range such as 1.34.x')
    .optional(),
  values: map.optional(),
  /** Merged over the add-on's. */
  chart: chart.partial().optional(),
  templates: z
    .string()
    .regex(/^\w[\w.-]*$/, 'must name a folder beside addon.yaml')
    .optional(),
});

/** A catalog's `<name>/addon.yaml`. */
export const addonFile = z.strictObject({
  name: z.string().min(1),
  description: z.string().min(1),
  values: map.optional(),
  valuesSchema: map.optional(),
  chart: chart.partial().optional(),
  ignoreFields: z.array(ignoreRule).optional(),
  versions: z.array(version).min(1),
});

/** What a version's chart must come to. */
export const addonChart = chart;

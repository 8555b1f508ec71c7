import semver from 'semver';
import { z } from 'zod';
import type { JsonObject } from './json.js';

const map = z.record(z.string(), z.unknown()) as z.ZodType<JsonObject>;

const version = z.strictObject({
  version: z.string().refine((text) => semver.valid(text) !== null, 'must be a version such as 1.2.3'),
  kubernetes: z
    .string()
    .refine((text) => semver.validRange(text) !== null, 'must be a range such as 1.34.x')
    .optional(),
  values: map.optional(),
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
  versions: z.array(version).min(1),
});

import * as z from 'zod';
import * as field from './fields.js';

// These fields become arguments of helm. The patterns ensure that none can
// start with a dash, name a file or a plugin's scheme, or hold a password.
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
    .regex(/^v?[0-9]+\.[0-9]+\.[0-9]+([-+][-+.0-9A-Za-z]+)?$/)
    .describe("The chart's exact version."),
  secretRef: field.secretRef.optional().describe('Credentials and a CA, in the keys username, password and ca.crt.'),
  plainHTTP: field.flag('Connect to an oci:// registry without TLS. Default: false.'),
});

export const hookPolicy = z.enum(['Run', 'Skip']);

export type ChartRef = z.infer<typeof chartRef>;
export type HookPolicy = z.infer<typeof hookPolicy>;

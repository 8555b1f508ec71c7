import * as z from 'zod';
import * as field from './fields.js';

export const FLUX_SOURCE_GROUP = 'source.toolkit.fluxcd.io';
export const FLUX_VERSIONS = ['v1', 'v1beta2'];
export const FLUX_SOURCE_KINDS = ['GitRepository', 'OCIRepository', 'Bucket'] as const;

export const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

const name = field.objectName.describe('Its name, in the same namespace.');

export const fluxSourceRef = z.object({ kind: z.enum(FLUX_SOURCE_KINDS).describe("One of Flux's sources."), name });

export const sourceRef = z.object({
  kind: z.enum(['AddonCatalog', ...FLUX_SOURCE_KINDS]).describe("An AddonCatalog, or one of Flux's sources."),
  name,
});

export const repositoryPath = z.string().max(1024);

/** The values of Flux's `${name}` variables. Each is a template. */
export const substitute = z.record(z.string(), z.string().max(32_768)).meta({ maxProperties: 200 });

export type SourceRef = z.infer<typeof sourceRef>;
export type FluxSourceRef = z.infer<typeof fluxSourceRef>;

/** Shortens a Git commit to seven digits, also within one of Flux's revisions, such as `main@sha1:<commit>`. */
export function shortRevision(revision: string): string {
  return revision.replace(/(?:sha\d+:)?([0-9a-f]{7})[0-9a-f]+$/, '$1');
}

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

const patchTarget = z
  .object({
    group: z.string().max(256).optional().describe('A regular expression for the API group.'),
    version: z.string().max(256).optional().describe('A regular expression for the API version.'),
    kind: z.string().max(256).optional().describe('A regular expression for the kind.'),
    name: z.string().max(1024).optional().describe('A regular expression for the name.'),
    namespace: z.string().max(1024).optional().describe('A regular expression for the namespace.'),
    labelSelector: z.string().max(1024).optional().describe('A label selector, as kubectl takes it.'),
    annotationSelector: z.string().max(1024).optional().describe('The same for annotations.'),
  })
  .describe('The objects to patch. Default: the one that the patch names.');

const kustomizePatch = z.object({
  patch: z
    .string()
    .max(64 * 1024)
    .describe('A strategic merge patch or a JSON patch, in YAML.'),
  target: patchTarget.optional(),
});

const kustomizeImage = z.object({
  name: z.string().max(512).describe('The image to replace, without its tag.'),
  newName: z.string().max(512).optional().describe('Its new name.'),
  newTag: z.string().max(512).optional().describe('Its new tag.'),
  digest: z.string().max(512).optional().describe('Its new digest, which replaces the tag.'),
});

export const kustomizeFields = z
  .object({
    patches: field.list(kustomizePatch, "Patches that follow those of the folder's kustomization.", 100),
    images: field.list(
      kustomizeImage,
      "Images to replace. One of the same name in the folder's kustomization gives way.",
      100,
    ),
    namePrefix: field.shortText.optional().describe("Replaces the kustomization's namePrefix."),
    nameSuffix: field.shortText.optional().describe("Replaces the kustomization's nameSuffix."),
  })
  .describe("Fields for a Directory's own kustomization, as a Flux Kustomization has them.");

export const decryption = z
  .object({
    secretRef: field.secretRef.describe('A Secret with age identities, under keys that end in .agekey.'),
  })
  .describe('Decrypts the SOPS files in Directory entries and valueFiles.');

export type KustomizeFields = z.infer<typeof kustomizeFields>;
export type SourceRef = z.infer<typeof sourceRef>;
export type FluxSourceRef = z.infer<typeof fluxSourceRef>;

/** Shortens a Git commit to seven digits, also within one of Flux's revisions, such as `main@sha1:<commit>`. */
export function shortRevision(revision: string): string {
  return revision.replace(/(?:sha\d+:)?([0-9a-f]{7})[0-9a-f]+$/, '$1');
}

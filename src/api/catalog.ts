// The schema of an AddonCatalog: a repository of add-ons or plain folders.
import * as z from 'zod';
import * as field from './fields.js';
import type { KubeObject } from './object.js';
import { fluxSourceRef, repositoryPath } from './repository.js';

const HOST = String.raw`[A-Za-z0-9[][-A-Za-z0-9._:[\]]*`;
const USER = String.raw`[A-Za-z0-9_][-A-Za-z0-9._]*@`;

// These fields become arguments of git and ssh. The patterns ensure that none can
// start with a dash, name a file or a helper, or contain a password.
const git = z.object({
  url: z
    .string()
    .max(1024)
    .regex(
      new RegExp(
        String.raw`^((https?|ssh)://(${USER})?${HOST}/|${USER}[A-Za-z0-9][-A-Za-z0-9.]*:/?)[A-Za-z0-9_~.][-A-Za-z0-9_~.%/+]*$`,
      ),
    )
    .describe('The repository: https://host/path, ssh://user@host/path or user@host:path.'),
  ref: z
    .string()
    .max(255)
    .regex(/^[A-Za-z0-9_][-A-Za-z0-9_./+@]*$/)
    .optional()
    .describe("A branch, a tag or a commit. Default: the repository's default branch."),
  path: z.string().max(1024).optional().describe("The catalog's folder in the repository. Default: its root."),
  secretRef: field.secretRef
    .optional()
    .describe(
      'Credentials. HTTPS: username and password, or bearerToken; ca.crt, tls.crt and tls.key. SSH: identity, known_hosts, and password for an encrypted key.',
    ),
  plainHTTP: field.flag('Send the login to an http:// URL, unencrypted. Default: false.'),
});

export const catalogSpec = field
  .ruled(
    z.object({
      git: git.optional().describe('The Git repository that holds the catalog.'),
      sourceRef: fluxSourceRef.optional().describe('In place of git: a Flux source whose artifact holds the catalog.'),
      path: repositoryPath
        .optional()
        .describe("With sourceRef: the catalog's folder in the artifact. Default: its root."),
      interval: field.duration.optional().describe('With git: how often to check for a new commit. Default: 5m.'),
    }),
    {
      'a catalog must give either git or sourceRef': [
        'has(self.git) != has(self.sourceRef)',
        (spec) => (spec.git === undefined) !== (spec.sourceRef === undefined),
      ],
      'path goes with sourceRef. With git, give git.path': [
        'has(self.sourceRef) || !has(self.path)',
        (spec) => spec.sourceRef !== undefined || spec.path === undefined,
      ],
    },
  )
  .describe('Where the catalog is, and how often it is read.');

export const catalogStatus = z
  .object({
    observedGeneration: field.observedGeneration,
    commit: z.string().optional().describe('The last good commit, which is the one in use.'),
    latestCommit: z
      .string()
      .optional()
      .describe('The newest commit that was fetched. Directory entries are built from it.'),
    fetchedAt: field.epochMs('When the repository gave latestCommit as its newest, in epoch milliseconds.'),
    lastHandledRefresh: z
      .string()
      .optional()
      .describe('The annotation outfitter.cluster.x-k8s.io/refresh at the last fetch.'),
    addons: z
      .array(
        z.object({
          name: z.string().describe("The add-on's name."),
          versions: z.array(z.string()).describe("The add-on's versions."),
        }),
      )
      .optional()
      .describe('The add-ons in that commit.'),
    conditions: field.conditions('Ready, which is false while the newest commit cannot be used, and Paused.'),
  })
  .describe('The commit in use, and whether a newer one was rejected.');

export type GitSource = z.infer<typeof git>;
export type CatalogStatus = z.infer<typeof catalogStatus>;

export interface AddonCatalog extends KubeObject {
  spec: z.infer<typeof catalogSpec>;
  status?: CatalogStatus;
}

/** The folder of add-ons in the repository. */
export function catalogPathOf({ spec }: AddonCatalog): string {
  return spec.git?.path ?? spec.path ?? '';
}

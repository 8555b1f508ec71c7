import * as z from 'zod';
import * as field from './fields.js';
import type { KubeObject } from './object.js';

const HOST = String.raw`[A-Za-z0-9[][-A-Za-z0-9._:[\]]*`;
const USER = String.raw`[A-Za-z0-9_][-A-Za-z0-9._]*@`;

// These fields become arguments of git and ssh. The patterns ensure that none can
// start with a dash, name a file or a helper, or hold a password.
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
});

export const catalogSpec = z
  .object({
    git: git.describe('The Git repository that holds the catalog.'),
    interval: field.duration.optional().describe('How often to check for a new commit. Default: 5m.'),
  })
  .describe('Where the catalog is, and how often it is read.');

export const catalogStatus = z
  .object({
    observedGeneration: field.observedGeneration,
    commit: z.string().optional().describe('The last good commit, which is the one in use.'),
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

import * as z from 'zod';
import { basePin } from '../../api/base-pins.js';
import { directoriesName, SecretType } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import { isProblem, newProblem, PROBLEM_REASONS, type Problem, type ProblemReason } from '../../api/reasons.js';
import { describeEntry, type EntryId } from '../../api/set.js';
import { UNKNOWN_TIME } from '../../api/source-marks.js';
import type { KubeClient } from '../../kube/client.js';
import { MAX_MULTIPART_BYTES, type UnreadableDocument } from '../../kube/secret-store.js';
import type { Store } from '../../kube/store.js';
import { parseJson, sha256 } from '../../lib/json.js';
import type { SourceFile } from '../../manifests/job.js';
import { SetSecrets, type SetSecretFormat } from '../data/set-secrets.js';
import type { BuiltFile } from './builder.js';
import type { RepositoryPart } from './parts.js';

const DIRECTORIES_FORMAT = 1;

const file = z.object({
  path: z.string(),
  text: z.string(),
  isOutput: z.literal(true).optional(),
  isSecret: z.literal(true).optional(),
  secrets: z.array(z.string()).optional(),
});

const build = z.object({
  revision: z.string(),
  /** The id of the repository's content that was built. */
  id: z.string(),
  files: z.array(file),
  /** The commits of the remote bases that name a branch or a tag. */
  bases: z.array(basePin).optional(),
  /** If anything was decrypted, a digest of the keys. It salts the revision's id, as a Secret's UID does. */
  salt: z.string().optional(),
  /** When the repository gave that content as its newest. */
  fetchedAt: z.int().default(UNKNOWN_TIME),
});

const directory = z.object({
  /** The name of the `RepositoryPart`. */
  entry: z.string(),
  /** A digest of the entry's fields that the build depends on. */
  asked: z.string(),
  /** The last good build. */
  build: build.optional(),
  /** Why the repository's newest content is not in use. With `id`, that content need not be tried again. */
  failure: z
    .object({
      reason: z.enum(Object.keys(PROBLEM_REASONS) as ProblemReason[]).catch('SourceUnreadable'),
      message: z.string(),
      revision: z.string().optional(),
      id: z.string().optional(),
    })
    .optional(),
});

const schema = z.object({ format: z.literal(DIRECTORIES_FORMAT), directories: z.array(directory) });

/** A build that a command has just made has no `fetchedAt`. */
export type StoredDirectory = z.input<typeof directory> & Pick<z.infer<typeof directory>, 'failure'>;

type DirectoriesDocument = { directories: StoredDirectory[] };

const DIRECTORIES: SetSecretFormat<StoredDirectory, DirectoriesDocument> = {
  secret: {
    type: SecretType.directories,
    key: 'directories.json.gz',
    version: DIRECTORIES_FORMAT,
    maxBytes: MAX_MULTIPART_BYTES,
    multipart: true,
    decode: (text) => schema.safeParse(parseJson(text)).data,
    unreadable: (name, cause) =>
      newProblem('SourceUnreadable', `Secret ${name}, which holds the set's directories, ${cause}`),
  },
  nameOf: directoriesName,
  itemsOf: ({ directories }) => directories,
  encode: (directories) => ({ directories }),
  bytesOf: ({ build }) => build?.files.reduce((sum, { text }) => sum + text.length, 0) ?? 0,
};

/** The last good build of each set's Directory entries and value files. */
export class StoredDirectories extends SetSecrets<StoredDirectory, DirectoriesDocument> {
  constructor(client: KubeClient, secrets?: Store<KubeObject>) {
    super(DIRECTORIES, client, secrets);
  }
}

/** What is stored of a part, if that is what the part still asks for. */
export function findStoredDirectory(
  all: StoredDirectory[] | UnreadableDocument,
  { name, asked }: Pick<RepositoryPart, 'name' | 'asked'>,
): StoredDirectory | undefined {
  return isProblem(all) ? undefined : all.find((stored) => stored.entry === name && stored.asked === asked);
}

/** The part's last good build, or why it has none. */
export function requireBuild(
  all: StoredDirectory[] | UnreadableDocument,
  part: RepositoryPart,
): NonNullable<StoredDirectory['build']> | Problem {
  if (isProblem(all)) return all;
  const { build, failure } = findStoredDirectory(all, part) ?? {};
  if (build) return build;
  if (failure) return { ...failure, ...newProblem(failure.reason, failure.message) };
  return newProblem('Progressing', `${part.place} has not been built yet`);
}

export function saltFor(files: readonly BuiltFile[], keysDigest: string | undefined): string | undefined {
  return files.some(({ isSecret, secrets }) => isSecret ?? secrets) ? keysDigest : undefined;
}

const sourceFiles = new WeakMap<BuiltFile[], SourceFile[]>();

/** Each build belongs to one entry, and is hashed once. */
export function filesOfBuild(entry: EntryId, built: BuiltFile[]): SourceFile[] {
  const known = sourceFiles.get(built);
  if (known) return known;
  const id = { kind: entry.kind, name: entry.name };
  const files = built.map(({ path, text, isOutput, isSecret }) => ({
    place: `${describeEntry(id)}, ${isOutput ? `${isSecret ? 'the secret part of ' : ''}kustomize's output` : `file ${path}`}`,
    origin: { entry: id, file: isOutput ? undefined : path },
    text,
    digest: sha256(text),
    template: false,
    ...(isSecret && { isSecret }),
  }));
  sourceFiles.set(built, files);
  return files;
}

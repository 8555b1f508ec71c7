// Turns a folder of a repository into manifests.
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import type { Limits } from '../../api/limits.js';
import { newProblem, type Problem } from '../../api/reasons.js';
import type { ResourceRef } from '../../api/set.js';
import type { JsonObject } from '../../lib/json.js';
import { InputError, inputProblem, within } from '../../manifests/errors.js';
import { decodeText } from '../../manifests/text.js';
import { readYaml } from '../../manifests/yaml/reader.js';
import { asProgramError, ProgramReport } from '../../runtime/program.js';
import type { FetchOptions } from '../remote/access.js';
import { locateIn, readUsed, type Tree } from '../remote/tree.js';
import { failedPath, kustomizeCause } from './kustomize-errors.js';
import {
  kustomizationIn,
  labelOf,
  MAX_PARSED_BYTES,
  NeedsBuild,
  STAGED,
  Staging,
  type KustomizationEdit,
} from './staging.js';

export type DirectorySpec = Pick<ResourceRef, 'path' | 'namespace' | 'components'>;

/** A manifest as it is in the repository or, with `isOutput`, what kustomize printed for the folder at `path`. */
export interface BuiltFile {
  path: string;
  text: string;
  isOutput?: true;
}

export type DirectoryBuilder = Pick<FetchOptions, 'programs' | 'limits' | 'showSecrets'>;

const MAX_BUILDS = 20;

/** A Problem's origin is the file in the repository, where that is known. */
export async function buildDirectory(
  builder: DirectoryBuilder,
  tree: Tree,
  spec: DirectorySpec,
): Promise<BuiltFile[] | Problem> {
  try {
    const files = await buildFiles(builder, tree, spec);
    const encrypted = files.find(({ text }) => /^"?sops"?:/m.test(text));
    if (encrypted)
      throw new InputError(
        `${encrypted.path || '.'} has an object that is encrypted with SOPS, which Outfitter cannot decrypt`,
      );
    return files;
  } catch (error) {
    if (error instanceof InputError) return inputProblem(error);
    const { message, kind } = asProgramError(error);
    return { ...newProblem('RenderFailed', message), retry: kind === 'transient' ? 'backoff' : undefined };
  }
}

async function buildFiles(builder: DirectoryBuilder, tree: Tree, spec: DirectorySpec): Promise<BuiltFile[]> {
  // As in Flux, a leading slash means the root.
  const { path: folder, kind } = locateIn(tree, '', (spec.path ?? '').replace(/^\/+/, ''), builder.limits);
  if (kind === 'file') throw new InputError(`${folder} is a file. Give the folder that holds it`);
  const build = async (edit: KustomizationEdit): Promise<BuiltFile[]> => {
    const text = await kustomize(builder, tree, folder, edit, { left: MAX_BUILDS });
    return [{ path: folder, text, isOutput: true }];
  };
  if (kustomizationIn(tree, folder) !== undefined) return build((written) => withEntryFields(written, spec));

  const paths = manifestsUnder(builder, tree, folder);
  if (paths.length === 0) throw new InputError(`${folder || '.'} has no kustomization and no manifest`);
  const hasEntryFields = Boolean(spec.namespace || spec.components?.length);
  const needsKustomize = hasEntryFields || paths.some((path) => tree.kindOf(path) !== 'file');
  if (!needsKustomize) return paths.map((path) => ({ path, text: readText(tree, path) }));
  const resources = paths.map((path) => `./${posix.relative(`/${folder}`, `/${path}`)}`);
  return build(() => withEntryFields({ resources }, spec));
}

/** The entry's fields go into the folder's own kustomization, as Flux does it. */
function withEntryFields(kustomization: JsonObject, { namespace, components = [] }: DirectorySpec): JsonObject {
  const edited = { ...kustomization };
  if (namespace) edited.namespace = namespace;
  if (components.length > 0) {
    const written = kustomization.components ?? [];
    edited.components = Array.isArray(written) ? [...written, ...components] : [written, ...components];
  }
  return edited;
}

function readText(tree: Tree, path: string): string {
  return within(labelOf(path), () => decodeText(readUsed(tree, path)));
}

/** The manifests and the kustomizations in a folder and below it. A YAML file is never skipped, or its objects would be pruned. */
function manifestsUnder(builder: DirectoryBuilder, tree: Tree, folder: string): string[] {
  const names = tree.list(folder).filter((name) => !name.startsWith('.'));
  return names.flatMap((name) => {
    const path = posix.join(folder, name);
    if (tree.kindOf(path) === 'folder') return kustomizationIn(tree, path) ? path : manifestsUnder(builder, tree, path);
    // A link or a submodule with no extension may stand for a folder.
    const mayContainManifests = /\.(ya?ml|json)$/i.test(name) || (!name.includes('.') && tree.kindOf(path) !== 'file');
    if (!mayContainManifests) return [];
    // This throws for a link, a submodule or a file that was too large to read.
    locateIn(tree, '', `./${path}`, builder.limits);
    const isOtherJson = /\.json$/i.test(name) && !readText(tree, path).includes('"apiVersion"');
    return isOtherJson ? [] : path;
  });
}

/** Builds a folder. Generators and transformers that are kustomizations themselves are built first, within `builds`. */
async function kustomize(
  builder: DirectoryBuilder,
  tree: Tree,
  folder: string,
  edit: KustomizationEdit | undefined,
  builds: { left: number },
): Promise<string> {
  if (builds.left-- === 0)
    throw new InputError(
      `${folder || '.'}: its generators and transformers form a cycle, or need over ${MAX_BUILDS} builds`,
    );
  const built = new Map<string, string>();
  for (;;) {
    const staging = new Staging(tree, builder.limits, built);
    try {
      staging.add(folder, edit);
    } catch (error) {
      if (!(error instanceof NeedsBuild)) throw error;
      built.set(error.folder, await kustomize(builder, tree, error.folder, undefined, builds));
      continue;
    }
    return runKustomize(builder, tree, staging.files, folder);
  }
}

function runKustomize(builder: DirectoryBuilder, tree: Tree, files: Staging['files'], path: string): Promise<string> {
  const { programs } = builder;
  return programs.inScratch(async (folder) => {
    for (const [name, content] of files) {
      await mkdir(dirname(join(folder, name)), { recursive: true });
      await writeFile(join(folder, name), content);
    }
    // Real repositories refer to files above their own folder. Nothing is there but what was checked.
    const args = ['build', '--load-restrictor=LoadRestrictionsNone', `./${posix.join(STAGED, path)}`];
    try {
      const bounds = { time: 'maxRenderMs', output: 'maxRenderBytes' } as const;
      return (await programs.run({ program: 'kustomize', args, folder, isAlone: true, ...bounds })).toString();
    } catch (error) {
      if (error instanceof ProgramReport) return failWithOutput(builder, tree, files, path, error.secretOutput());
      const { message, kind } = asProgramError(error);
      return failAt(path, new InputError(message, undefined, { retry: kind === 'transient' ? 'backoff' : undefined }));
    }
  });
}

/** Throws what may be shown of kustomize's error, at the file in the repository that it is about. */
function failWithOutput(
  { limits, showSecrets }: DirectoryBuilder,
  tree: Tree,
  files: Staging['files'],
  path: string,
  output: string,
): never {
  locateSyntaxError(files, output, limits);
  const failed = failedPath(output, files, path);
  const cause = showSecrets ? withoutStaging(output) : kustomizeCause(output);
  const file = tree.kindOf(failed) === 'folder' ? kustomizationIn(tree, failed) : failed;
  return failAt(file ?? failed, new InputError(`kustomize: ${cause}`));
}

function failAt(path: string, error: InputError): never {
  return within(labelOf(path), () => {
    throw error;
  });
}

/** kustomize counts lines from the start of a document. This throws the same error, at its line in the file. */
function locateSyntaxError(files: Staging['files'], message: string, limits: Limits): void {
  const [, named] = /MalformedYAMLError: .*? in File: (\S+)/.exec(message) ?? [];
  if (!named) return;
  for (const [staged, text] of files) {
    const isNamed = staged.startsWith(`${STAGED}/`) && posix.basename(staged) === posix.basename(named);
    if (isNamed && typeof text === 'string' && text.length <= MAX_PARSED_BYTES)
      within(labelOf(posix.relative(STAGED, staged)), () => readYaml(text, limits));
  }
}

/** Leaves out kustomize's warnings, and the paths that only this run had. */
function withoutStaging(message: string): string {
  return message
    .replace(/^(# Warning: .*? automatically\. )+/, '')
    .replaceAll(`./${STAGED}/`, '')
    .replace(/'\.\/(?=[^'])/g, "'");
}

// Turns a folder of a repository into manifests.
import { posix } from 'node:path';
import { newProblem, type Problem } from '../../api/reasons.js';
import type { ResourceRef } from '../../api/set.js';
import { stringAt, type Json, type JsonObject } from '../../lib/json.js';
import { InputError, inputProblem, within } from '../../manifests/errors.js';
import { decodeText } from '../../manifests/text.js';
import { asProgramError } from '../../runtime/program.js';
import { asFluxSees } from '../remote/ignore-rules.js';
import { locateIn, readUsed, type Tree } from '../remote/tree.js';
import { NO_DECRYPTION, takesAnyKey } from '../sops/decryptor.js';
import { readEncryptedManifests, refuseEmbeddedFiles } from '../sops/encrypted-file.js';
import { openEncrypted, type BuiltFile, type DirectoryBuilder } from './builder.js';
import { kustomize } from './kustomize.js';
import { kustomizationIn, labelOf } from './staging.js';

export type DirectorySpec = Pick<ResourceRef, 'path' | 'namespace' | 'components' | 'kustomize' | 'fileRules'>;

/** A Problem's origin is the file in the repository, where that is known. */
export async function buildDirectory(
  builder: DirectoryBuilder,
  tree: Tree,
  spec: DirectorySpec,
): Promise<BuiltFile[] | Problem> {
  const { limits, decryption = NO_DECRYPTION } = builder;
  try {
    const files = await buildFiles(builder, tree, spec);
    // With no `decryption`, a Secret may be meant to hold an encrypted file.
    if (decryption.state === 'Off' || takesAnyKey(decryption)) return files;
    for (const { path, text } of files) within(labelOf(path), () => refuseEmbeddedFiles(text, limits));
    return files;
  } catch (error) {
    return buildProblem(error);
  }
}

export function buildProblem(error: unknown): Problem {
  if (error instanceof InputError) return inputProblem(error);
  const { message, retry } = asProgramError(error);
  return { ...newProblem('RenderFailed', message), retry };
}

/** As in Flux, a leading slash means the root. */
export function locateFolder({ limits }: DirectoryBuilder, tree: Tree, written = ''): string {
  const { path, kind } = locateIn(tree, '', written.replace(/^\/+/, ''), limits);
  if (kind === 'file') throw new InputError(`${path} is a file. Give the folder that holds it`);
  return path;
}

async function buildFiles(builder: DirectoryBuilder, whole: Tree, spec: DirectorySpec): Promise<BuiltFile[]> {
  const asFlux = spec.fileRules === 'Flux';
  const tree = asFlux ? asFluxSees(whole) : whole;
  const folder = locateFolder(builder, tree, spec.path);
  if (kustomizationIn(tree, folder) !== undefined)
    return kustomize(builder, tree, folder, (written) => withEntryFields(written, spec));

  const paths = manifestsUnder(builder, tree, folder, asFlux);
  if (paths.length === 0) throw new InputError(`${folder || '.'} has no kustomization and no manifest`);
  const hasEntryFields = Boolean(spec.namespace || spec.components?.length || spec.kustomize);
  if (asFlux || hasEntryFields || paths.some((path) => tree.kindOf(path) !== 'file')) {
    const resources = paths.map((path) => `./${posix.relative(`/${folder}`, `/${path}`)}`);
    return kustomize(builder, tree, folder, () => withEntryFields({ resources }, spec));
  }
  const files: BuiltFile[] = [];
  for (const path of paths) files.push(await readManifests(builder, tree, path));
  return files;
}

async function readManifests(builder: DirectoryBuilder, tree: Tree, path: string): Promise<BuiltFile> {
  const text = readText(tree, path);
  const encrypted = within(labelOf(path), () => readEncryptedManifests(text, builder.limits));
  if (!encrypted) return { path, text };
  return { path, text: String(await openEncrypted(builder, path, encrypted)), isSecret: true };
}

/** The entry's fields go into the folder's own kustomization, as Flux does it. So its patches run before the transformers. */
function withEntryFields(kustomization: JsonObject, spec: DirectorySpec): JsonObject {
  const { namespace, components = [], kustomize: { patches = [], images = [], namePrefix, nameSuffix } = {} } = spec;
  const listed = (field: string): Json[] => [kustomization[field] ?? []].flat();
  const edited = { ...kustomization };
  if (namespace) edited.namespace = namespace;
  if (namePrefix) edited.namePrefix = namePrefix;
  if (nameSuffix) edited.nameSuffix = nameSuffix;
  if (components.length > 0) edited.components = [...listed('components'), ...components];
  if (patches.length > 0) edited.patches = [...listed('patches'), ...patches];
  if (images.length > 0) edited.images = images.reduce(withImage, listed('images'));
  return edited;
}

function withImage(images: Json[], image: JsonObject): Json[] {
  const index = images.findIndex((written) => stringAt(written, 'name') === image.name);
  return index === -1 ? [...images, image] : images.with(index, image);
}

function readText(tree: Tree, path: string): string {
  return within(labelOf(path), () => decodeText(readUsed(tree, path)));
}

/** The manifests and the kustomizations in a folder and below it. A YAML file is never skipped, or its objects would be pruned. */
function manifestsUnder(builder: DirectoryBuilder, tree: Tree, folder: string, asFlux: boolean): string[] {
  const names = tree.list(folder).filter((name) => asFlux || !name.startsWith('.'));
  const extension = asFlux ? /\.ya?ml$/ : /\.(ya?ml|json)$/i;
  return names.flatMap((name) => {
    const path = posix.join(folder, name);
    if (tree.kindOf(path) === 'folder')
      return kustomizationIn(tree, path) ? path : manifestsUnder(builder, tree, path, asFlux);
    // A link or a submodule with no extension may stand for a folder.
    const mayContainManifests = extension.test(name) || (!name.includes('.') && tree.kindOf(path) !== 'file');
    if (!mayContainManifests) return [];
    // This throws for a link, a submodule or a file that was too large to read.
    locateIn(tree, '', `./${path}`, builder.limits);
    const isOtherJson = /\.json$/i.test(name) && !readText(tree, path).includes('"apiVersion"');
    return isOtherJson ? [] : path;
  });
}

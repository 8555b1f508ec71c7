// What a set takes from repositories: each variant of a Directory entry, and each item of `valueFiles`. All parts are built
// once for each commit, and stored together.
import { describeValueFile, type ValueFile } from '../../api/layers.js';
import type { Problem } from '../../api/reasons.js';
import type { SourceRef } from '../../api/repository.js';
import { describeEntry, type ResourceRef, type SetSpec } from '../../api/set.js';
import { listVariants } from '../../api/variants.js';
import { digestOf } from '../../lib/json.js';
import { inputProblem } from '../../manifests/errors.js';
import { splitAtExpressions } from '../../manifests/template/name-template.js';
import type { Tree } from '../remote/tree.js';
import { buildDirectory, type BuiltFile, type DirectoryBuilder } from './build.js';
import { buildValueFiles } from './value-files.js';

interface PartBase {
  /** The name that the part is stored under. The variants of an entry share it. */
  name: string;
  /** A digest of the fields that the build depends on. It is stored, so it must not change. */
  asked: string;
  /** The part's name in messages. */
  place: string;
  source: SourceRef;
  /** A path that a checkout of the repository is sure to have. */
  path: string;
}

export type RepositoryPart =
  | (PartBase & { kind: 'Directory'; entry: ResourceRef; isVariant: boolean })
  | (PartBase & { kind: 'ValueFile'; file: ValueFile });

export function repositoryParts(spec: SetSpec): RepositoryPart[] {
  const folders = listVariants(spec).filter(({ entry }) => entry.kind === 'Directory');
  const parts = [
    ...folders.map(({ entry, variant }) => directoryPart(entry, variant !== undefined)),
    ...(spec.valueFiles ?? []).map(valueFilePart),
  ];
  // Two items of `valueFiles` may put one file into different keys.
  return [...new Map(parts.map((part) => [`${part.name} ${part.asked}`, part])).values()];
}

/** The names of the repositories and catalogs that the set reads. */
export function sourceNamesOf(spec: SetSpec): string[] {
  const catalogs = spec.resources.map(({ catalog }) => catalog).filter((name) => name !== undefined);
  return [...repositoryParts(spec).map(({ source }) => source.name), ...catalogs];
}

export function directoryPart(entry: ResourceRef, isVariant = false): RepositoryPart {
  const { name, sourceRef, path = '', namespace = '', components = [] } = entry;
  const source = sourceRef as SourceRef;
  const asked = digestOf([source.kind, source.name, path, namespace, components]);
  const place = isVariant ? `${describeEntry(entry)} (${path})` : describeEntry(entry);
  return { kind: 'Directory', name, asked, place, source, path, entry, isVariant };
}

export function valueFilePart(file: ValueFile): RepositoryPart {
  const { sourceRef: source, path, optional = false } = file;
  const name = describeValueFile(file);
  const asked = digestOf([source.kind, source.name, path, optional]);
  return { kind: 'ValueFile', name, asked, place: name, source, path: fixedPartOf(path), file };
}

/** A Problem's origin is the file in the repository, where that is known. */
export async function buildPart(
  builder: DirectoryBuilder,
  tree: Tree,
  part: RepositoryPart,
): Promise<BuiltFile[] | Problem> {
  if (part.kind === 'Directory') return buildDirectory(builder, tree, part.entry);
  try {
    return buildValueFiles(tree, part.file, builder.limits);
  } catch (error) {
    return inputProblem(error);
  }
}

/** The folder above a path's file and above its first expression. For a file at the root, that file. */
function fixedPartOf(path: string): string {
  const [fixed = ''] = splitAtExpressions(path);
  return fixed.includes('/') ? fixed.slice(0, fixed.lastIndexOf('/')) : fixed;
}

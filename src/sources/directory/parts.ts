// What a set takes from repositories: each variant of a Directory entry or of a chart's folder, and each item of `valueFiles`. All parts are built
// once for each commit, and stored together.
import { isInFolder, type FolderChart } from '../../api/chart.js';
import { describeValueFile, type ValueFile } from '../../api/layers.js';
import type { Problem } from '../../api/reasons.js';
import type { SourceRef } from '../../api/repository.js';
import { describeEntry, type ResourceRef, type SetSpec } from '../../api/set.js';
import { listVariants } from '../../api/variants.js';
import { digestOf } from '../../lib/json.js';
import { splitAtExpressions } from '../../manifests/template/name-template.js';
import type { Tree } from '../remote/tree.js';
import { buildDirectory, buildProblem } from './build.js';
import type { BuiltFile } from './builder.js';
import { buildChartFolder, type ChartBuilder } from './chart-folder.js';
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
  | (PartBase & { kind: 'Chart'; chart: FolderChart; isVariant: boolean })
  | (PartBase & { kind: 'ValueFile'; file: ValueFile });

export function repositoryParts(spec: SetSpec): RepositoryPart[] {
  const parts: RepositoryPart[] = [];
  for (const { entry, variant } of listVariants(spec)) {
    if (entry.kind === 'Directory') parts.push(directoryPart(entry, spec, variant !== undefined));
    if (isInFolder(entry.chart)) parts.push(chartPart(entry, entry.chart, variant !== undefined));
  }
  parts.push(...(spec.valueFiles ?? []).map((file) => valueFilePart(file, spec)));
  // Two items of `valueFiles` may put one file into different keys.
  return [...new Map(parts.map((part) => [`${part.name} ${part.asked}`, part])).values()];
}

/** The names of the repositories and catalogs that the set reads. */
export function sourceNamesOf(spec: SetSpec): string[] {
  const catalogs = spec.resources.map(({ catalog }) => catalog).filter((name) => name !== undefined);
  return [...repositoryParts(spec).map(({ source }) => source.name), ...catalogs];
}

export function directoryPart(entry: ResourceRef, { decryption }: SetSpec, isVariant = false): RepositoryPart {
  const { name, sourceRef, path = '', namespace = '', components = [], kustomize, fileRules } = entry;
  const source = sourceRef as SourceRef;
  const asked = digestAsked([source.kind, source.name, path, namespace, components], {
    kustomize,
    fileRules,
    decryption,
  });
  const place = isVariant ? `${describeEntry(entry)} (${path})` : describeEntry(entry);
  return { kind: 'Directory', name, asked, place, source, path, entry, isVariant };
}

export function chartPart(entry: ResourceRef, chart: FolderChart, isVariant = false): RepositoryPart {
  const { sourceRef: source, path = '' } = chart;
  const name = describeEntry(entry);
  const place = isVariant ? `${name} (${path})` : name;
  return { kind: 'Chart', name, asked: digestOf(chart), place, source, path, chart, isVariant };
}

export function valueFilePart(file: ValueFile, { decryption }: SetSpec): RepositoryPart {
  const { sourceRef: source, path, optional = false } = file;
  const name = describeValueFile(file);
  const asked = digestAsked([source.kind, source.name, path, optional], { decryption });
  return { kind: 'ValueFile', name, asked, place: name, source, path: fixedPartOf(path), file };
}

/** An option counts only if it is set. */
function digestAsked(fields: unknown[], options: object): string {
  return digestOf([...fields, ...Object.entries(options).filter(([, value]) => value !== undefined)]);
}

/** A Problem's origin is the file in the repository, where that is known. */
export function buildPart(builder: ChartBuilder, tree: Tree, part: RepositoryPart): Promise<BuiltFile[] | Problem> {
  switch (part.kind) {
    case 'Directory':
      return buildDirectory(builder, tree, part.entry);
    case 'Chart':
      return buildChartFolder(builder, tree, part.chart).catch(buildProblem);
    case 'ValueFile':
      return buildValueFiles(builder, tree, part.file).catch(buildProblem);
  }
}

/** The folder above a path's file and above its first expression. For a file at the root, that file. */
function fixedPartOf(path: string): string {
  const [fixed = ''] = splitAtExpressions(path);
  return fixed.includes('/') ? fixed.slice(0, fixed.lastIndexOf('/')) : fixed;
}

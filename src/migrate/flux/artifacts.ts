import { posix } from 'node:path';
import { generatorSpec, parseSpec, type FluxReference } from './api.js';
import type { FluxObjects, Kustomization } from './objects.js';

export interface Folder {
  source: FluxReference;
  path: string;
}

/**
 * Finds a Kustomization's folder in a repository. An ExternalArtifact is traced back through its ArtifactGenerator,
 * provided that the generator only copies folders of one source, and preserves their places relative to each other.
 */
export function findFolder(kustomization: Kustomization, objects: FluxObjects): Folder | undefined {
  const { sourceRef, path = '' } = kustomization.spec;
  const namespace = sourceRef.namespace ?? kustomization.object.metadata.namespace;
  if (sourceRef.kind !== 'ExternalArtifact') return { source: { ...sourceRef, namespace }, path: pathInSource(path) };
  for (const { object, home } of objects.ofKind('ArtifactGenerator')) {
    if (home !== kustomization.home || object.metadata.namespace !== namespace) continue;
    const { sources, artifacts } = parseSpec(object, generatorSpec);
    const rules = artifacts.find(({ name }) => name === sourceRef.name)?.copy ?? [];
    const [alias, ...steps] = findCommonRoot(rules)?.split('/') ?? [];
    const source = sources.find((candidate) => candidate.alias === alias);
    if (source && source.kind !== 'ExternalArtifact') {
      return { source: { ...source, namespace: source.namespace ?? namespace }, path: pathInSource(...steps, path) };
    }
  }
  return undefined;
}

/** One item of an ArtifactGenerator's `copy`. */
interface CopyRule {
  from: string;
  to: string;
}

function findCommonRoot(rules: CopyRule[]): string | undefined {
  const roots = [...new Set(rules.map(findRoot))];
  return roots.length === 1 ? roots[0] : undefined;
}

/** The folder, as `alias/path`, that the rule makes the artifact's root. Undefined unless the rule is a plain copy. */
function findRoot({ from, to, ...options }: CopyRule): string | undefined {
  const [, folder, contentsOnly] = /^@([^*?[{]+?)(\/\*\*)?\/?$/.exec(from) ?? [];
  const into = /^@artifact(\/(?:.*\/)?)$/.exec(to)?.[1];
  if (!folder || !into || Object.keys(options).length > 0) return undefined;
  // As with cp, a folder with no `**` is copied under its own name. If `to` ends in that name already, Flux finds the
  // folder one level further down, and builds the same.
  const targets = contentsOnly ? [into] : [`${into}${posix.basename(folder)}/`, into];
  const target = targets.find((candidate) => `${folder}/`.endsWith(candidate));
  return target && `${folder}/`.slice(0, -target.length);
}

/** Joins the parts of a path. Flux confines a path to its source, whatever the path starts with. */
export function pathInSource(...parts: string[]): string {
  return posix.join('/', ...parts).replace(/^\/|\/$/g, '');
}

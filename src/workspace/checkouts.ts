// Local checkouts that stand for repositories, so that a command shows a change before it is pushed.
import { spawnSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import type { Limits } from '../api/limits.js';
import { keyOf } from '../api/object.js';
import type { ResourceRef, ResourceSet } from '../api/set.js';
import { Programs } from '../runtime/program.js';
import type { DirectoryBuilder } from '../sources/directory/builder.js';
import { repositoryParts, sourceNamesOf } from '../sources/directory/parts.js';
import { DiskTree } from '../sources/remote/tree.js';

/**
 * The root of the Git checkout that contains the path. For a path in no checkout, the root is the working folder if
 * that contains the path, and otherwise the path's own folder.
 */
export function findCheckoutRoot(path: string): string {
  const start = statSync(path).isDirectory() ? resolve(path) : dirname(resolve(path));
  return findGitRoot(start) ?? (isInside('.', start) ? '.' : start);
}

/** The root of the Git checkout that contains the path, which need not exist. */
export function findGitRoot(path: string): string | undefined {
  for (let folder = resolve(path); folder !== dirname(folder); folder = dirname(folder))
    if (existsSync(join(folder, '.git'))) return relative('.', folder) || '.';
  return undefined;
}

export function isInside(folder: string, path: string): boolean {
  return !/^\.\.([/\\]|$)/.test(relative(folder, path));
}

/**
 * The first of the checkouts in `roots` that has a Directory's folder. An entry whose `path` is empty or the root
 * matches none, since it would match every checkout.
 */
export function findCheckoutWith(
  roots: readonly string[],
  { path = '' }: Pick<ResourceRef, 'path'>,
): string | undefined {
  const namesSubfolder = /[^./]/.test(path);
  return namesSubfolder ? roots.find((root) => existsSync(join(root, path))) : undefined;
}

/** A checkout's files as they are now, less those that Git ignores, which would never reach the controller. */
export function readCheckoutTree(root: string): DiskTree {
  const args = ['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory'];
  const ignored = existsSync(join(root, '.git')) ? spawnSync('git', args, { cwd: root }).stdout?.toString() : '';
  return new DiskTree(root, new Set(ignored?.split(/\/?\0/).filter(Boolean)));
}

export function localBuilder(limits: Limits): DirectoryBuilder {
  return { limits, programs: new Programs(process.env, limits, new AbortController().signal) };
}

/** Which local folder stands for each repository. */
export class Checkouts {
  /** The checkouts that were matched with a source because they have a Directory's folder, by `sourceKey`. */
  private readonly guessedRoots = new Map<string, string>();
  /** The namespaces of the command and of its files. */
  private readonly ownNamespaces: Set<string>;
  /** The names of the sources that sets in those namespaces read. */
  private readonly ownSources: Set<string>;

  /** `namedRoots` is from --source, by the source's name. `allSets` includes the sets on the management cluster. */
  constructor(
    private readonly namedRoots: ReadonlyMap<string, string>,
    files: { roots: string[]; sets: ResourceSet[]; namespace: string },
    allSets: readonly ResourceSet[],
  ) {
    const { roots, sets, namespace } = files;
    this.ownNamespaces = new Set([namespace, ...sets.map(({ metadata }) => metadata.namespace)]);
    const ownSets = allSets.filter(({ metadata }) => this.ownNamespaces.has(metadata.namespace));
    this.ownSources = new Set(ownSets.flatMap(({ spec }) => sourceNamesOf(spec)));
    for (const { metadata, spec } of sets) {
      for (const part of repositoryParts(spec)) {
        const root = findCheckoutWith(roots, part);
        if (root) this.guessedRoots.set(sourceKey(metadata.namespace, part.source), root);
      }
    }
  }

  findRoot(namespace: string, source: { kind: string; name: string }): string | undefined {
    // Another team's source of the same name is another repository, which --source does not mean.
    const isNamesake = !this.ownNamespaces.has(namespace) && this.ownSources.has(source.name);
    const namedRoot = isNamesake ? undefined : this.namedRoots.get(source.name);
    return namedRoot ?? this.guessedRoots.get(sourceKey(namespace, source));
  }

  /** A sentence for each repository that was matched with a checkout although no --source names it. */
  get guesses(): string[] {
    return [...this.guessedRoots]
      .filter(([key]) => !this.namedRoots.has(key.split('/')[1] ?? ''))
      .map(([key, root]) => `${key} is read from the checkout in ${resolve(root)}`);
  }
}

/** `Kind namespace/name`. */
function sourceKey(namespace: string, { kind, name }: { kind: string; name: string }): string {
  return `${kind} ${keyOf({ namespace, name })}`;
}

// Local checkouts that stand for repositories, so that a command shows a change before it is pushed.
import { spawnSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import type { Limits } from '../api/limits.js';
import { keyOf } from '../api/object.js';
import type { ResourceRef, ResourceSet } from '../api/set.js';
import { Programs } from '../runtime/program.js';
import type { Builder } from '../sources/directory/build.js';
import { DiskTree } from '../sources/remote/tree.js';

/** The root of the Git checkout that holds the path. Outside one, the working folder if that holds it, or else its own folder. */
export function checkoutRootOf(path: string): string {
  const start = statSync(path).isDirectory() ? resolve(path) : dirname(resolve(path));
  return gitRootOf(start) ?? (isInside('.', start) ? '.' : start);
}

/** The root of the Git checkout that holds the path, which need not exist. */
export function gitRootOf(path: string): string | undefined {
  for (let folder = resolve(path); folder !== dirname(folder); folder = dirname(folder))
    if (existsSync(join(folder, '.git'))) return relative('.', folder) || '.';
  return undefined;
}

export function isInside(folder: string, path: string): boolean {
  return !/^\.\.([/\\]|$)/.test(relative(folder, path));
}

/**
 * The checkout, among those that a command's files are in, that has a Directory's folder. Any checkout has a root, so an
 * entry with no `path` never finds one this way.
 */
export function checkoutWith(roots: readonly string[], { path = '' }: Pick<ResourceRef, 'path'>): string | undefined {
  return /[^./]/.test(path) ? roots.find((root) => existsSync(join(root, path))) : undefined;
}

/** A checkout's files as they are now, less those that Git ignores, which would never reach the controller. */
export function checkoutTree(root: string): DiskTree {
  const args = ['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory'];
  const listed = existsSync(join(root, '.git')) ? spawnSync('git', args, { cwd: root }).stdout?.toString() : '';
  return new DiskTree(root, new Set(listed?.split(/\/?\0/).filter(Boolean)));
}

export function localBuilder(limits: Limits): Builder {
  return { limits, programs: new Programs(process.env, limits, new AbortController().signal) };
}

/** Which local folder stands for each repository. */
export class Checkouts {
  private readonly found = new Map<string, string>();

  /** The namespaces of the command and of its files. */
  private readonly own: Set<string>;
  /** The sources that sets in those namespaces read. */
  private readonly readInOwn: Set<string | undefined>;

  /** `given` is from --source, by the source's name. `all` has the sets on the management cluster too. */
  constructor(
    private readonly given: ReadonlyMap<string, string>,
    { roots, sets, namespace: current }: { roots: string[]; sets: ResourceSet[]; namespace: string },
    all: readonly ResourceSet[],
  ) {
    this.own = new Set([current, ...sets.map(({ metadata }) => metadata.namespace)]);
    const entries = all.flatMap(({ metadata, spec }) => (this.own.has(metadata.namespace) ? spec.resources : []));
    this.readInOwn = new Set(entries.map(({ sourceRef, catalog }) => sourceRef?.name ?? catalog));
    for (const { metadata, spec } of sets) {
      for (const entry of spec.resources) {
        const root = entry.sourceRef && checkoutWith(roots, entry);
        if (entry.sourceRef && root)
          this.found.set(`${entry.sourceRef.kind} ${keyOf({ ...metadata, name: entry.sourceRef.name })}`, root);
      }
    }
  }

  rootOf(namespace: string, { kind, name }: { kind: string; name: string }): string | undefined {
    // Another team's source of the same name is another repository.
    const isMeant = this.own.has(namespace) || !this.readInOwn.has(name);
    return (isMeant ? this.given.get(name) : undefined) ?? this.found.get(`${kind} ${keyOf({ namespace, name })}`);
  }

  /** In words, each repository that was matched with a checkout without being asked for. */
  get guesses(): string[] {
    return [...this.found].flatMap(([source, root]) =>
      this.given.has(source.split('/')[1] ?? '') ? [] : `${source} is read from the checkout in ${resolve(root)}`,
    );
  }
}

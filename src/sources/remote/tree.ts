// A repository's files at one commit. Paths start at its root, which is the empty path.
import { lstatSync, readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { overLimit, type Limits } from '../../api/limits.js';
import { InputError } from '../../manifests/errors.js';

/** `unread` is a file that did not fit the limit on a source's size. */
export type NonFile = 'link' | 'submodule' | 'unread';

export interface Tree {
  kindOf(path: string): 'file' | 'folder' | NonFile | undefined;
  read(path: string): Uint8Array;
  /** The names in a folder, sorted. */
  list(folder: string): string[];
}

/** This is deeper than any real repository, and prevents a hostile one from making a walk slow. */
const MAX_DEPTH = 64;

export class MemoryTree implements Tree {
  readonly bytes: number = 0;
  private readonly folders = new Map([['', new Set<string>()]]);

  constructor(
    private readonly entries: ReadonlyMap<string, Uint8Array | NonFile>,
    /** The commit that has these files, if they were fetched with Git. */
    readonly commit?: string,
  ) {
    for (const [path, content] of entries) {
      this.bytes += path.length + content.length;
      let folder = '';
      for (const name of path.split('/', MAX_DEPTH)) {
        this.folders.set(folder, (this.folders.get(folder) ?? new Set<string>()).add(name));
        folder = posix.join(folder, name);
      }
    }
  }

  kindOf(path: string): ReturnType<Tree['kindOf']> {
    const entry = this.entries.get(path);
    if (entry === undefined) return this.folders.has(path) ? 'folder' : undefined;
    return typeof entry === 'string' ? entry : 'file';
  }

  read(path: string): Uint8Array {
    return this.entries.get(path) as Uint8Array;
  }

  list(folder: string): string[] {
    return [...(this.folders.get(folder) ?? [])].sort();
  }
}

/** A local checkout. */
export class DiskTree implements Tree {
  constructor(
    readonly root: string,
    private readonly hidden: ReadonlySet<string> = new Set(),
  ) {}

  kindOf(path: string): ReturnType<Tree['kindOf']> {
    if (this.hidden.has(path)) return undefined;
    const stats = lstatSync(join(this.root, path || './'), { throwIfNoEntry: false });
    return stats && (stats.isDirectory() ? 'folder' : stats.isFile() ? 'file' : 'link');
  }

  read(path: string): Uint8Array {
    return readFileSync(join(this.root, path));
  }

  list(folder: string): string[] {
    return readdirSync(join(this.root, folder))
      .filter((name) => !this.hidden.has(posix.join(folder, name)))
      .sort();
  }
}

export const IN_LFS = 'it is in Git LFS, which is not fetched. Commit the file itself';

const LFS_POINTER = /^version https:\/\/(git-lfs|hawser)\.github\.com\/spec\/v1\r?\n(ext-.*\r?\n)*oid sha256:/;
const MAX_POINTER_BYTES = 1024;

/** The content of a file that goes into the result. For a file in Git LFS, a commit has only a pointer to that. */
export function readUsed(tree: Tree, path: string): Uint8Array {
  const content = tree.read(path);
  if (isLfsPointer(content)) throw new InputError(IN_LFS);
  return content;
}

export function isLfsPointer(content: Uint8Array): boolean {
  return content.length < MAX_POINTER_BYTES && LFS_POINTER.test(Buffer.from(content).toString());
}

const URL_LIKE = /^(git::|[a-z][a-z\d+.-]*:\/\/|[\w.-]+@[\w.-]+[:/]|github\.com[:/])/i;

export function isRemote(reference: string): boolean {
  return URL_LIKE.test(reference);
}

/**
 * The file or folder that `reference` names, seen from the folder `from`. Anything else is an InputError, which calls the
 * reference `shown`.
 */
export function locateIn(
  tree: Tree,
  from: string,
  reference: string,
  limits: Limits,
  shown = withoutLogin(reference) || '.',
): { path: string; kind: 'file' | 'folder' } {
  const refuse = (why: string): never => {
    throw new InputError(`${shown} ${why}`);
  };
  if (isRemote(reference)) refuse('is remote, and only a base can be fetched. Copy it into the repository');
  if (/^([/\\]|[a-z]:[/\\])/i.test(reference)) refuse('is an absolute path. Give one that is relative');
  const steps = posix
    .join(from, reference)
    .split('/')
    .filter((step) => step !== '' && step !== '.');
  if (steps[0] === '..') refuse('lies outside the repository');
  let path = '';
  let kind: ReturnType<Tree['kindOf']> = 'folder';
  for (const step of steps) {
    path = posix.join(path, step);
    kind = kind === 'folder' && !step.includes('\0') ? tree.kindOf(path) : undefined;
    if (kind === 'link') throw new InputError(`${path} is a symbolic link, which is not followed`);
    if (kind === 'submodule') throw new InputError(`${path} is a Git submodule, which is not fetched`);
    if (kind === 'unread') refuse(`was not read, since the repository is ${overLimit('maxSourceBytes', limits)}`);
  }
  return kind === 'file' || kind === 'folder' ? { path, kind } : refuse('does not exist in the repository');
}

/** A URL may have a password before its host, or a token in its query. */
export function withoutLogin(reference: string): string {
  return URL_LIKE.test(reference) ? reference.replace(/\/\/.*@/, '//').replace(/\?.*/, '') : reference;
}

/** Every path under the folder that is not itself a folder. */
export function pathsUnder(tree: Tree, folder: string): string[] {
  return tree.list(folder).flatMap((name) => {
    const path = posix.join(folder, name);
    return tree.kindOf(path) === 'folder' ? pathsUnder(tree, path) : path;
  });
}

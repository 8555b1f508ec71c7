import { existsSync, realpathSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { findCheckoutRoot, findGitRoot, isInside } from '../../../workspace/checkouts.js';

/** Two checkouts of one repository: `head` has a change, and `base` is from before it. */
export class CheckoutPair {
  readonly head: string;

  /** `paths` are in the head, or outside both. Throws if they cannot be matched with the base. */
  constructor(
    readonly base: string,
    paths: readonly string[],
  ) {
    if (!existsSync(base)) throw new Error(`--base ${base} does not exist`);
    if (paths.includes('-')) throw new Error('--base cannot be used with standard input. Write it to a file');
    const enclosing = paths.find((path) => isInside(path, base) && !/(^|[/\\])\./.test(relative(path, base)));
    if (enclosing) throw new Error(`--base ${base} must be outside ${enclosing}, or it is read as part of the change`);
    this.head = headFor(base, paths);
    if (existsSync(this.head) && realpathSync(this.head) === realpathSync(base))
      throw new Error(`--base ${base} is the checkout that has the change. Give one from before it`);
    const missing = paths.find((path) => !existsSync(path) && !existsSync(this.inBase(path)));
    if (missing) throw new Error(`${missing} does not exist`);
  }

  /** A path outside the head is the same on both sides. */
  inBase(path: string): string {
    return isInside(this.head, path) ? join(this.base, relative(this.head, path)) : path;
  }

  /** The root of the repository that contains the path. A copy with no `.git` is its own root. */
  readonly rootOf = (path: string): string => {
    const side = [this.base, this.head].find((root) => isInside(root, path));
    const ofBase = findGitRoot(this.base);
    const ofHead = findGitRoot(this.head);
    const areSeparateRepositories = ofBase !== undefined && ofHead !== undefined && ofBase !== ofHead;
    if (side === undefined || areSeparateRepositories) return findCheckoutRoot(existsSync(path) ? path : (side ?? '.'));
    return side;
  };
}

/** The folder that corresponds to `base`: the outermost one, above a path, whose layout the base shares. */
function headFor(base: string, paths: readonly string[]): string {
  const gitRoot = paths.map((path) => findGitRoot(path)).find((root) => root !== undefined);
  if (existsSync(join(base, '.git')) && gitRoot) return gitRoot;
  const [first = '.'] = paths;
  const candidates = paths.flatMap((path) =>
    foldersAbove(path).filter((folder) => existsSync(join(base, relative(folder, path)))),
  );
  return relative('.', candidates[0] ?? first) || '.';
}

/** The folders above a path, outermost first, without the root of the file system. */
function foldersAbove(path: string): string[] {
  const folders: string[] = [];
  for (let folder = dirname(resolve(path)); folder !== dirname(folder); folder = dirname(folder))
    folders.unshift(folder);
  return folders;
}

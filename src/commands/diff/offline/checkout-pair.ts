import { existsSync, realpathSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { checkoutRootOf, gitRootOf, isInside } from '../../../workspace/checkouts.js';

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
    const holder = paths.find((path) => isInside(path, base) && !/(^|[/\\])\./.test(relative(path, base)));
    if (holder) throw new Error(`--base ${base} must be outside ${holder}, or it is read as part of the change`);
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

  /** The root of the repository that holds the path. A copy with no `.git` is its own root. */
  readonly rootOf = (path: string): string => {
    const side = [this.base, this.head].find((root) => isInside(root, path));
    const [ofBase, ofHead] = [gitRootOf(this.base), gitRootOf(this.head)];
    const hasOwn = ofBase !== undefined && ofHead !== undefined && ofBase !== ofHead;
    if (side === undefined || hasOwn) return checkoutRootOf(existsSync(path) ? path : (side ?? '.'));
    return side;
  };
}

/** The folder that corresponds to `base`: the outermost one, above a path, whose layout the base shares. */
function headFor(base: string, paths: readonly string[]): string {
  const roots = paths.flatMap((path) => gitRootOf(path) ?? []);
  if (existsSync(join(base, '.git')) && roots[0]) return roots[0];
  const [first = '.'] = paths;
  const candidates = paths.flatMap((path) => {
    const above: string[] = [];
    for (let folder = dirname(resolve(path)); folder !== dirname(folder); folder = dirname(folder))
      above.unshift(folder);
    return above.filter((folder) => existsSync(join(base, relative(folder, path))));
  });
  return relative('.', candidates[0] ?? first) || '.';
}

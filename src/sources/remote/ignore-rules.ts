// Hides the files of a repository that an ignore file leaves out.
import { posix } from 'node:path';
import ignore from 'ignore';
import { decodeText } from '../../manifests/text.js';
import type { Tree } from './tree.js';

/** One line of an ignore file in `folder`. */
interface IgnoreRule {
  folder: string;
  isException: boolean;
  pattern: ReturnType<typeof ignore>;
}

const FLUX_ALWAYS = '.git/ .gitignore .gitmodules .gitattributes';

/** Flux uses these only for a source that has no patterns of its own. */
const FLUX_DEFAULTS = `*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ .travis.yml .gitlab-ci.yml
  appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml`;

const fluxViews = new WeakMap<Tree, Tree>();

/** What Flux's source-controller would put in its artifact. */
export function asFluxSees(tree: Tree): Tree {
  const view = fluxViews.get(tree) ?? withSourceIgnore(tree, '');
  fluxViews.set(tree, view);
  return view;
}

/** `more` is a source's `spec.ignore`. */
export function withSourceIgnore(tree: Tree, more: string): Tree {
  const own = [...readSourceIgnores(tree, ''), ...parseIgnoreRules(more, '')];
  const builtIn = own.length > 0 ? FLUX_ALWAYS : `${FLUX_ALWAYS} ${FLUX_DEFAULTS}`;
  return withoutIgnored(tree, [...parseIgnoreRules(builtIn.replace(/\s+/g, '\n'), ''), ...own]);
}

function readSourceIgnores(tree: Tree, folder: string): IgnoreRule[] {
  const below = tree
    .list(folder)
    .map((name) => posix.join(folder, name))
    .filter((path) => path !== '.git' && tree.kindOf(path) === 'folder');
  return [...readIgnoreFile(tree, folder, '.sourceignore'), ...below.flatMap((path) => readSourceIgnores(tree, path))];
}

export function readIgnoreFile(tree: Tree, folder: string, name: string): IgnoreRule[] {
  const path = posix.join(folder, name);
  return tree.kindOf(path) === 'file' ? parseIgnoreRules(decodeText(tree.read(path)), folder) : [];
}

export function parseIgnoreRules(text: string, folder: string): IgnoreRule[] {
  const lines = text.split(/\r?\n/).filter((line) => line.trim() !== '' && !line.startsWith('#'));
  return lines.map((line) => ({
    folder: folder && `${folder}/`,
    isException: line.startsWith('!'),
    pattern: ignore({ ignorecase: false, allowRelativePaths: true }).add(line.replace(/^!/, '')),
  }));
}

/** The last rule that matches a file decides. Unlike in Git, an exception may lie within an ignored folder. */
export function withoutIgnored(tree: Tree, rules: IgnoreRule[]): Tree {
  const kindOf: Tree['kindOf'] = (path) => {
    const kind = tree.kindOf(path);
    if (kind === undefined || kind === 'folder') return kind;
    const last = rules.findLast(
      ({ folder, pattern }) => path.startsWith(folder) && pattern.ignores(path.slice(folder.length)),
    );
    return last && !last.isException ? undefined : kind;
  };
  return {
    kindOf,
    read: (path) => tree.read(path),
    list: (folder) => tree.list(folder).filter((name) => kindOf(posix.join(folder, name))),
  };
}

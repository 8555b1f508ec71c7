// The links of every Markdown page, and the index of the manual.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/paths.js';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const isPage = (path) => path.endsWith('.md');

/** The files in and below these folders, by their paths from the root. */
const filesIn = (...folders) =>
  folders.flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true, encoding: 'utf8' }).map((path) => posix.join(folder, path)),
  );

const PAGES = [...readdirSync(ROOT), ...filesIn('docs', 'addons', 'charts', 'examples')].filter(isPage);

const proseOf = (page) => read(page).replace(/^ *```[^]*?^ *```/gm, '');

/** The anchors that GitHub gives the page's headings. */
function anchorsOf(page) {
  const headings = [...proseOf(page).matchAll(/^#+ (.+)/gm)].map(([, text]) => text!);
  return headings.map((text) =>
    text
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

/** The page's links within the repository, each as a path from the root with its anchor. */
function linksOf(page) {
  const targets = [...proseOf(page).matchAll(/\]\(([^)\s]+)\)/g)].map(([, target]) => target!);
  return targets
    .filter((target) => !/^[a-z]+:/.test(target))
    .map((target) => (target.startsWith('#') ? page + target : posix.join(posix.dirname(page), target)));
}

function resolves(link) {
  const [path, anchor] = link.split('#');
  return existsSync(join(ROOT, path)) && (anchor === undefined || anchorsOf(path).includes(anchor));
}

test('every link and anchor resolves', () => {
  const broken = PAGES.flatMap((page) =>
    linksOf(page)
      .filter((link) => !resolves(link))
      .map((link) => `${page} links to ${link}`),
  );
  expect(broken).toEqual([]);
});

test('the check finds a missing page and a missing anchor', () => {
  expect(['docs/README.md#guides', 'docs/README.md#absent', 'absent.md'].map(resolves)).toEqual([true, false, false]);
});

test('every page is two clicks from the README', () => {
  const listed = ['docs/README.md', ...linksOf('docs/README.md')];
  expect(linksOf('README.md')).toContain('docs/README.md');
  expect(filesIn('docs').filter((path) => isPage(path) && !listed.includes(path))).toEqual([]);
});

test('every page that the code names exists', () => {
  const files = filesIn('src', 'test', 'scripts', 'charts', 'examples').filter((path) =>
    /\.(tsx?|yaml|txt)$/.test(path),
  );
  const named = files.flatMap((file) => read(file).match(/(?<![\w/])docs\/[\w/-]+\.md/g) ?? []);
  expect(named).not.toEqual([]);
  expect(named.filter((path) => !resolves(path))).toEqual([]);
});

// Enforces what docs/dev/architecture.md says of the source's layout.
import { readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { expect, test } from 'vitest';

const SRC = join(import.meta.dirname, '../../src');

/** A folder may import those after it. */
const LAYERS =
  `commands web sandbox migrate controllers notify reports workspace lifecycle history sync rollout fleet render revisions
  charts workload health inventory sources clusters manifests kube runtime api lib`.split(/\s+/);

/** The modules that decide what is written and deleted. They have no I/O, clock or randomness, and import none. */
const PURE = [
  /^inventory\/(?!store|render-store|content-store|content-packing|inventory-list)/,
  /^charts\/(release\/(releases|render-choice|renewal)|hooks\/states)\./,
  /^workload\/refusals\./,
  /^sync\/(apply\/(plan|ownership|ignored-fields)|drift\/backoff|gates\/dependency-cycle)\./,
  /^sync\/prune\/(decide|filters|finalizer-states|plan|departures|pending-actions|uninstall-guard|uninstall-verdict)\./,
  /^health\/(?!cel\/)/,
  /^rollout\/(?!store|revision-store|assignments|unchanged|unrecorded-mirrors|wave-changes)/,
  /^fleet\/(?!fleet-index)/,
  /^lifecycle\/(holds|upgrade-states|teardown-states|hold-conditions)\./,
  /^history\/(entries|merge|query)\./,
  /^notify\/(?!send)/,
  /^controllers\/(binding\/(status|events)|set\/status)\./,
];

const EFFECTS =
  /\b(async|await|setTimeout|setInterval|Date\.now|performance|process\.\w+|Math\.random|random(UUID|Bytes)|console|fetch)\b|new Date\(\)/;
const PURE_PACKAGES = new Set(['node:crypto', 'node:util', 'zod', 'semver', 'fast-json-patch', 'croner']);

const modules = new Map(
  readdirSync(SRC, { recursive: true, encoding: 'utf8' })
    .filter((path) => /\.tsx?$/.test(path))
    .map((path) => {
      const text = readFileSync(join(SRC, path), 'utf8');
      const imports = [...text.matchAll(/^(?:import|export) (type )?[^;=]*?from '([^']+)';|import\('([^']+)'\)/gm)].map(
        ([, type, named, lazy]) => {
          const target = (named ?? lazy)!;
          const isLocal = target.startsWith('.');
          return {
            isType: Boolean(type),
            isLocal,
            target: isLocal ? posix.join(posix.dirname(path), target).replace(/js$/, 'ts') : target,
          };
        },
      );
      const code = text.replace(/\/\*[^]*?\*\/|^\s*\/\/.*|'[^'\n]*'/gm, '');
      return [path, { imports, code }];
    }),
);

const layerOf = (path) => LAYERS.indexOf(path.split('/')[0]);

/** lib/json.ts marks big integers with a random text while it parses, which never reaches a result. */
function effectsOf(path, seen = new Set(['lib/json.ts'])) {
  if (seen.has(path)) return [];
  seen.add(path);
  const { imports, code } = modules.get(path)!;
  const own = EFFECTS.exec(code)?.[0];
  const imported = imports.flatMap(({ target, isType, isLocal }) => {
    if (isType || PURE_PACKAGES.has(target)) return [];
    return isLocal ? effectsOf(target, seen) : [`${path} imports ${target}`];
  });
  return [...(own ? [`${path} uses ${own}`] : []), ...imported];
}

test('every folder has a layer, and imports point down', () => {
  expect([...modules.keys()].filter((path) => layerOf(path) < 0)).toEqual([]);
  const upward = [...modules].flatMap(([path, { imports }]) =>
    imports
      .filter(({ target, isLocal }) => isLocal && layerOf(target) < layerOf(path))
      .map(({ target }) => `${path} imports ${target}`),
  );
  expect(upward).toEqual([]);
});

test('no import leads back to its module, not even one of a type', () => {
  const circles: string[] = [];
  const done = new Set();
  const visit = (path, trail) => {
    if (trail.includes(path)) circles.push([...trail.slice(trail.indexOf(path)), path].join(' > '));
    if (done.has(path) || trail.includes(path)) return;
    const { imports } = modules.get(path) ?? modules.get(`${path}x`)!;
    for (const { target, isLocal } of imports) if (isLocal) visit(target, [...trail, path]);
    done.add(path);
  };
  for (const path of modules.keys()) visit(path, []);
  expect(circles).toEqual([]);
});

test('the clock is given at the edge: by a command, the sandbox or the page', () => {
  const isEdge = (path) => /^(commands\/|sandbox\/sandbox\.ts|web\/page\/main\.tsx)/.test(path);
  const reading = [...modules].filter(([, { code }]) => /Date\.now|new Date\(\)/.test(code)).map(([path]) => path);
  expect(reading.filter((path) => !isEdge(path))).toEqual([]);
});

test.for(PURE)('the modules %s are pure', (pattern) => {
  const paths = [...modules.keys()].filter((path) => pattern.test(path));
  expect(paths).not.toEqual([]);
  expect([...new Set(paths.flatMap((path) => effectsOf(path)))]).toEqual([]);
});

test('the check finds effects, also through an import', () => {
  expect(effectsOf('inventory/store.ts')).toEqual(
    expect.arrayContaining(['inventory/store.ts uses async', 'kube/secret-store.ts imports node:zlib']),
  );
});

test('no file with concurrent tests uses the hooks that vitest keeps for the latest test', () => {
  const folder = join(import.meta.dirname, '..');
  const concurrent = readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((path) => path.endsWith('.test.ts'))
    .map((path) => ({ path, text: readFileSync(join(folder, path), 'utf8') }))
    .filter(({ text }) => /^(test|describe)\.concurrent/m.test(text));
  const usesGlobalHook = ({ text }) =>
    /import {[^}]*onTest[^}]*} from 'vitest'/.test(text) ||
    (/import {[^}]*expect[^}]*} from 'vitest'/.test(text) && /expect\.(poll|soft)/.test(text));
  expect(concurrent).not.toEqual([]);
  expect(concurrent.filter(usesGlobalHook).map(({ path }) => path)).toEqual([]);
});

import { expect, onTestFinished, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { sha256 } from '../../../src/lib/json.js';
import { RenderPool } from '../../../src/render/pool.js';
import { CLUSTER, HEAD } from '../../support/render.js';

/** The pool's threads run the built worker. It reads `limits.maxRenderMs` anew for each task. */
function poolOf(limits) {
  const pool = new RenderPool(limits);
  onTestFinished(() => pool.close());
  return pool;
}

const sourcesOf = (text) => [
  { entry: { kind: 'ConfigMap', name: 'a' }, files: [{ place: 'file', text, digest: sha256(text), template: true }] },
];
const jobOf = (text, values) => ({
  sources: sourcesOf(text),
  inputs: { cluster: CLUSTER },
  values: [values],
  setPatches: [],
  bindingPatches: [],
  targetNamespace: 'default',
});
const CATALOG = new Map([
  ['a/addon.yaml', Buffer.from('name: a\ndescription: A\nversions: [{version: 1.0.0}]\n')],
  ['a/templates/a.yaml', Buffer.from(HEAD)],
]);

test.for([
  ['a render', (pool) => pool.render({ set: 'set' }, { ...jobOf(HEAD, {}), inputs: undefined }, () => false)],
  ['a check', (pool) => pool.check('set', sourcesOf(HEAD))],
  ['a catalog', (pool) => pool.readCatalog('catalog', CATALOG)],
] as const)('%s that passed its time limit once is not failed for ever', async ([, ask]) => {
  const limits = { ...DEFAULT_LIMITS, maxRenderMs: 1 };
  const pool = poolOf(limits);
  expect(await ask(pool)).toMatchObject({ retry: 'backoff', message: expect.stringContaining('--max-render-ms') });
  limits.maxRenderMs = DEFAULT_LIMITS.maxRenderMs;
  await expect.poll(async () => (await ask(pool))?.reason, { timeout: 45_000 }).toBeUndefined();
});

test("a template's time limit is transient too", async () => {
  const pool = poolOf({ ...DEFAULT_LIMITS, maxTemplateMs: -1 });
  expect(await pool.render({ set: 'set' }, jobOf(`${HEAD}a: {{cluster.name}}`, {}), () => false)).toMatchObject({
    retry: 'backoff',
  });
});

test('values that differ only in the order of their keys do not share a result', async () => {
  const pool = poolOf(DEFAULT_LIMITS);
  const text = `${HEAD}spec: "{{#each values}}{{@key}}{{/each}}"`;
  const specOf = async (values) =>
    JSON.parse((await pool.render({ set: 'set' }, jobOf(text, values), () => false)).objects[0].body).spec;
  expect([await specOf({ a: 1, z: 1 }), await specOf({ z: 1, a: 1 })]).toEqual(['az', 'za']);
});

import { expect } from 'vitest';
import { test } from '../support/fixtures.js';
import { configMap } from '../support/scenario.js';

const HEAD = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: addon}\n';
const range = (length) => Array.from({ length }, (_, index) => index);
const loops = (depth, body) => '{{#each @root.values.list}}'.repeat(depth) + body + '{{/each}}'.repeat(depth);
const aliasBomb = range(9).map(
  (level) =>
    `l${level}: &l${level} [${range(9)
      .map(() => (level ? `*l${level - 1}` : 'x'))
      .join(', ')}]`,
);

async function refusal(s, text, template) {
  await s.source(text);
  await s.cluster();
  await s.set({ resources: [s.ref('source', { template })], values: { list: range(1000), big: 'x'.repeat(100_000) } });
  const { message } = await s.until('RenderFailed');
  expect(message).toContain(`ConfigMap ${s.name('source')}`);
  expect(s.a.writes(s.id)).toEqual([]);
  await s.barrier();
  return message;
}

test.for([
  [
    '--max-objects',
    range(5001)
      .map((index) => HEAD.replace('addon', `n${index}`))
      .join('---\n'),
    false,
  ],
  ['--max-yaml-depth', `${HEAD}data: ${'['.repeat(101)}${']'.repeat(101)}`, false],
  ['--max-yaml-depth', `${HEAD}data: ${'['.repeat(50_000)}${']'.repeat(50_000)}`, false],
  ['--max-alias-nodes', HEAD + aliasBomb.join('\n'), false],
  ['--max-render-bytes', `${HEAD}data: ${loops(1, '{{@root.values.big}}')}`, true],
  ['--max-template-ms', HEAD + loops(4, ''), true],
])('input past the default of %s is refused, and the flag is named', async ([flag, text, template], { s }) => {
  expect(await refusal(s, text, template)).toContain(`(${flag})`);
});

test('a render that runs too long is ended from outside', async ({ own }) => {
  const s = await own({ flags: ['--max-render-ms=4000', '--max-template-ms=600000'] });
  expect(await refusal(s, HEAD + loops(4, ''), true)).toContain('(--max-render-ms)');
});

test('a render that takes too much memory ends its thread and nothing else', async ({ own }) => {
  const s = await own({ flags: ['--max-render-memory-mib=48', '--max-template-ms=600000'] });
  expect(await refusal(s, `${HEAD}data: [${loops(2, '[a],')}]`, true)).toContain('(--max-render-memory-mib)');
});

test('a set whose template never ends holds up neither other sets nor the probes', async ({ own }) => {
  const s = await own({ flags: ['--max-render-ms=600000', '--max-template-ms=600000', '--concurrency=2'] });
  await s.source(HEAD + loops(4, ''));
  await s.set({ resources: [s.ref('source', { template: true })], values: { list: range(1000) } });
  for (const index of range(6)) await s.cluster(`c${index}`);
  await expect.poll(() => s.a.requests(s.recordName())).toHaveLength(6);

  await s.source([configMap('other', { name: '{{cluster.name}}' })], 'other');
  await s.set({ resources: [s.ref('other', { template: true })], clusterSelector: undefined }, 'other');
  await s.writeBinding('other', { clusterName: s.name('c0'), setName: s.name('other') });
  await s.until('Applied', { cluster: 'c0', set: 'other' });
  expect(await s.controller.probe('/readyz')).toMatchObject({ status: 200 });
  expect(await s.controller.stop()).toBe(0);
});

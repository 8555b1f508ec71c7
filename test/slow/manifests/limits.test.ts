import { expect, onTestFinished } from 'vitest';
import { test } from '../../support/fixtures.js';
import { configMap } from '../../support/scenario.js';

const HEAD = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: addon}\n';
const range = (length) => Array.from({ length }, (_, index) => index);
const loops = (depth, body) => '{{#each @root.values.list}}'.repeat(depth) + body + '{{/each}}'.repeat(depth);
const aliasBomb = range(9).map(
  (level) =>
    `l${level}: &l${level} [${range(9)
      .map(() => (level ? `*l${level - 1}` : 'x'))
      .join(', ')}]`,
);

const VALUES = { list: range(1000), big: 'x'.repeat(100_000) };

async function refusal(s, text, template) {
  await s.source(text);
  await s.cluster();
  await s.set({ resources: [s.ref('source', { template })], values: VALUES });
  const { message } = await s.until('RenderFailed');
  expect(message).toContain(`ConfigMap ${s.name('source')}`);
  expect(s.a.writes(s.id)).toEqual([]);
  await s.barrier();
  return message;
}

const TOO_MUCH = [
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
] as const;

const KUBECONFIGS = [
  ['131072 bytes', `a: ${'x'.repeat(200_000)}`],
  ['YAML tokens', `a: ${']'.repeat(120_000)}`],
  ['levels of nesting', `a: ${'['.repeat(2000)}`],
  [
    'no certificate',
    JSON.stringify({
      clusters: [{ cluster: { server: `https://127.0.0.1${'/'.repeat(120_000)}x` } }],
      users: [{ user: {} }],
      contexts: [{ context: {} }],
    }),
  ],
  ['YAML aliases', aliasBomb.join('\n')],
];

test('input past each default is refused under a memory cap, while the probes and the lease answer', async ({
  own,
}) => {
  const env = { NODE_OPTIONS: '--max-old-space-size=192', POD_NAMESPACE: 'default' };
  const s = await own({ flags: ['--leader-elect'], env });
  const lease = async () =>
    (await s.management.get('coordination.k8s.io/v1 Lease', `outfitter-${s.namespace}`, 'default'))?.spec;
  await expect.poll(lease).toBeDefined();
  const [before, answers] = [await lease(), [] as Promise<any>[]];
  const probing = setInterval(
    () => answers.push(s.controller.probe('/readyz').catch((error) => ({ status: error }))),
    200,
  );
  onTestFinished(() => clearInterval(probing));
  await s.cluster();
  const sources = TOO_MUCH.map(async ([flag, text, template], index) => {
    await s.source(text, `n${index}`);
    await s.set({ resources: [s.ref(`n${index}`, { template })], values: VALUES }, `n${index}`);
    await s.until('RenderFailed', { set: `n${index}`, message: `(${flag})` });
  });
  await s.set({ resources: [s.ref('n1')], clusterSelector: undefined });
  const kubeconfigs = KUBECONFIGS.map(async ([message, access], index) => {
    await s.cluster(`k${index}`, { access, labelled: false });
    await s.writeBinding(`k${index}`, { clusterName: s.name(`k${index}`) });
    await s.until('InvalidKubeconfig', { cluster: `k${index}`, message });
  });
  await Promise.all([...sources, ...kubeconfigs]);
  await expect.poll(async () => (await lease()).renewTime).not.toBe(before.renewTime);
  clearInterval(probing);
  expect(new Set((await Promise.all(answers)).map(({ status }) => status))).toEqual(new Set([200]));
  expect([(await lease()).holderIdentity, s.a.writes(s.id), s.controller.errors()]).toEqual([
    before.holderIdentity,
    [],
    [],
  ]);
  await s.barrier();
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
  await expect.poll(() => s.a.requests(`/secrets/${s.inventoryName()}`)).toHaveLength(6);

  await s.source([configMap('other', { name: '{{cluster.name}}' })], 'other');
  await s.set({ resources: [s.ref('other', { template: true })], clusterSelector: undefined }, 'other');
  await s.writeBinding('other', { clusterName: s.name('c0'), setName: s.name('other') });
  await s.until('Applied', { cluster: 'c0', set: 'other' });
  expect(await s.controller.probe('/readyz')).toMatchObject({ status: 200 });
  expect(await s.controller.stop()).toBe(0);
});

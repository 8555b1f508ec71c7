// What users really run, on simulated clusters: large CRDs, and many sets.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { standInCrd } from '../../src/sandbox/seed.js';
import { condition, configMap, deployment, manifests } from '../support/scenario.js';
import { ratio, report, seconds, test, timed } from './support/measure.js';

const sizeOr = (usual) => Number(process.env.OUTFITTER_CLUSTERS ?? usual);

async function fleetOf(simulate, size, options?) {
  const fleet = await simulate();
  await fleet.add(size);
  await fleet.startController(options);
  await fleet.untilQuiet();
  return fleet;
}

/** A CRD of about 500 kB. */
function largeCrd(index) {
  const crd: any = standInCrd('large.example.com', `Kind${index}`, ['v1']);
  const field = (at) => [`field${at}`, { type: 'string', description: `Setting ${at} of kind ${index}. `.repeat(16) }];
  const properties = Object.fromEntries(Array.from({ length: 920 }, (_, at) => field(at)));
  crd.spec.versions[0].schema = { openAPIV3Schema: { type: 'object', properties } };
  return crd;
}

test('large CRDs and one template', async ({ simulate }) => {
  const size = sizeOr(100);
  const texts = Array.from({ length: 20 }, (_, index) => manifests(largeCrd(index)));
  const install = async (template) => {
    const fleet = await fleetOf(simulate, size, { nodeFlags: ['--max-old-space-size=512'] });
    const { s } = fleet;
    await Promise.all(texts.map((text, index) => s.source(text, `crd${index}`)));
    await s.source([configMap('settings', { cluster: '{{cluster.name}}' })]);
    const resources = [...texts.map((_, index) => s.ref(`crd${index}`)), s.ref('source', { template })];
    const time = await timed(() => s.set({ resources }).then(() => fleet.untilReady(size)));
    expect(await fleet.holding('customresourcedefinitions//kind19s.large.example.com')).toHaveLength(size);
    await fleet.untilQuiet();
    const { peakMib } = await fleet.usage();
    await fleet.stop();
    return { time, peakMib: Math.round(peakMib) };
  };
  const [plain, templated] = [await install(false), await install(true)];
  const subject = `${(texts.join('').length / 1e6).toFixed(1)} MB of CRDs on ${size} clusters`;
  report(`${subject}, with a template / without`, ratio(templated.time, plain.time));
  report(`${subject}, peak resident with and without`, `${templated.peakMib} MiB, ${plain.peakMib} MiB`);
});

test('30 sets on one cluster', async ({ simulate }) => {
  const fleet = await fleetOf(simulate, 1);
  const { s } = fleet;
  const names = Array.from({ length: 30 }, (_, index) => `set${index}`);
  const objectsOf = (name) => [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } },
    configMap(name),
    deployment(name),
  ];
  await s.label(null, 'c00000');
  for (const name of names) {
    await s.source(objectsOf(name), name);
    await s.set({ resources: [s.ref(name)], prune: true, deletionPolicy: 'Delete' }, name);
  }
  const measured = async (label, isDone) => {
    await fleet.untilQuiet();
    const before = await fleet.counts();
    const time = await timed(() => s.label(label, 'c00000'), isDone);
    await fleet.untilQuiet();
    return { time, requests: (await fleet.counts()).requests - before.requests };
  };
  const bindings = () => sleep(100).then(() => fleet.management.list('AddonBinding', s.namespace));
  const isReady = (binding) => condition(binding)?.status === 'True';
  const install = await measured('in', async () => (await bindings()).filter(isReady).length === names.length);
  const uninstall = await measured(null, async () => (await bindings()).length === 0);
  for (const name of names) expect(await fleet.holding(`deployments/${s.id}/${name}`)).toEqual([]);
  const [more, fewer] = [uninstall.requests, install.requests];
  report('30 sets, requests to uninstall / to install', `${more} / ${fewer} = ${(more / fewer).toFixed(2)}`);
  report('30 sets, time to uninstall and to install', `${seconds(uninstall.time)}, ${seconds(install.time)}`);
});

import { expect } from 'vitest';
import { ADDON } from '../../support/catalogs.js';
import { test } from '../../support/fixtures.js';
import { kustomization } from '../../support/kustomizations.js';
import { HELM, KUSTOMIZE, PROGRAMS_PATH } from '../../support/programs.js';
import { configMap, manifests, SOURCE_TYPE } from '../../support/scenario.js';

const NAMES = ['from-config-map', 'from-secret', 'from-chart', 'from-folder', 'from-addon'];

test.skipIf(!HELM[4] || !KUSTOMIZE).for([
  ['no rollout', {}],
  ['a rollout', { rollout: {} }],
])(
  'every kind of entry is repaired after a restart with no source, no stored copy and no program, with %s',
  async ([, spec]: any, { own, remotes }) => {
    const env = { PATH: PROGRAMS_PATH };
    const s = await own({ env });
    const object = (name, value = name) => manifests(configMap(name, { value }));
    await remotes.push({
      'app/kustomization.yaml': kustomization({ resources: ['all.yaml'] }),
      'app/all.yaml': object('from-folder'),
      'agent/addon.yaml': ADDON,
      'agent/templates/all.yaml.hbs': object('from-addon', '{{cluster.name}}'),
    });
    const chart = await remotes.publish({ 'templates/all.yaml': object('from-chart', 'x{{ randAlpha 12 }}') });
    const resources = [
      s.ref(),
      { kind: 'Secret', name: s.name('secret') },
      { kind: 'HelmChart', name: 'app', chart: { ...chart, secretRef: await s.secretRef(remotes.access) } },
      { kind: 'Directory', name: 'app', sourceRef: { kind: 'AddonCatalog', name: 'platform' }, path: 'app' },
      { kind: 'Addon', name: 'agent', version: '1.x', catalog: 'platform' },
    ];
    await s.secret('secret', { 'all.yaml': object('from-secret') }, { type: SOURCE_TYPE });
    await s.catalog(remotes);
    await s.installed(object('from-config-map'), { prune: true, resources, ...spec });
    const contents = () => Promise.all(NAMES.map((name) => s.data(name)));
    const before = await contents();
    expect(before).toEqual(NAMES.map(() => ({ value: expect.any(String) })));

    await s.restart('SIGKILL', async () => {
      env.PATH = remotes.folder;
      remotes.down = true;
      await s.source('broken: [');
      await s.delete('Secret', 'secret');
      for (const { metadata } of await s.management.list('Secret', s.namespace))
        if (metadata.name.startsWith('outfitter-')) await s.management.delete('Secret', metadata.name, s.namespace);
      for (const name of NAMES) await s.a.delete('ConfigMap', name, s.id);
    });
    await expect.poll(contents).toEqual(before);
    await s.a.patch('ConfigMap', 'from-folder', s.id, { data: { value: 'edited' } });
    await expect.poll(contents).toEqual(before);
    expect([s.deleted(), s.controller.errors()]).toEqual([[], []]);
  },
);

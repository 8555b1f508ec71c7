// A cluster goes back past an object that cannot.
import { expect, onTestFinished } from 'vitest';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { startWebhook, untilDenied } from '../../support/admission.js';
import { useChart } from '../../support/charts.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { REFUSED, staged, version } from '../../support/rollouts.js';
import { configMap, daemonSet, deployment, manifests } from '../../support/scenario.js';

const CRD = 'CustomResourceDefinition';
const crd = (s, ...versions) => standInCrd(`${s.id}.example.com`, 'Thing', versions);
const crdName = (s) => `things.${s.id}.example.com`;
const versionsOf = async (s) => (await s.a.get(CRD, crdName(s))).spec.versions.map(({ name }) => name);
const image = async (s) => (await s.live('DaemonSet', 'agent')).spec.template.spec.containers[0].image;
const leftIn = async (s) => (await s.inventory()).objects.filter(({ left }) => left).map(({ name }) => name);

// The post-upgrade hook is refused, so the revision fails once its objects are written, and is never applied in full.
const FAILING_HOOK = configMap(REFUSED.metadata.name, {}, { annotations: { 'helm.sh/hook': 'post-upgrade' } });

test.skipIf(!HELM[4])(
  "a rollback brings the good image back past a CRD's new stored version, which follows once it can",
  async ({ s, remotes }) => {
    const secretRef = await s.secretRef(remotes.access);
    const publish = async (number, ...objects) => {
      const chart = await remotes.publish({ 'templates/all.yaml': manifests(...objects) }, { version: number });
      return [{ kind: 'HelmChart', name: 'app', chart: { ...chart, secretRef } }];
    };
    const good = await publish('1.0.0', crd(s, 'v1beta1'), daemonSet('agent', 'agent:good'));
    const bad = await publish('2.0.0', crd(s, 'v1', 'v1beta1'), daemonSet('agent', 'agent:broken'), FAILING_HOOK);
    const r = await staged(s, { content: null, spec: { resources: good }, rollout: { onFailure: 'Rollback' } });
    await r.apply({ resources: bad });
    await r.phase('RolledBack');
    await expect.poll(() => image(s)).toBe('agent:good');
    await s.until('Applied', { message: `is left as it is: ${CRD} ${crdName(s)}` });
    expect(await versionsOf(s)).toEqual(['v1', 'v1beta1']);

    // What is left is still repaired, and costs no write at rest.
    const written = s.a.writes(s.id).length;
    await s.restart('SIGKILL');
    await s.idle();
    expect(s.a.writes(s.id).slice(written)).toEqual([]);

    // The storage version is moved by hand, as the API server demands before a version leaves `storedVersions`.
    await s.restart('SIGKILL', async () => {
      await s.a.patch(CRD, crdName(s), undefined, {
        spec: { versions: (crd(s, 'v1beta1', 'v1') as any).spec.versions },
      });
      await s.a.patch(CRD, crdName(s), undefined, { status: { storedVersions: ['v1beta1'] } }, '/status');
    });
    await expect.poll(() => versionsOf(s)).toEqual(['v1beta1']);
    await expect.poll(() => leftIn(s)).toEqual([]);
  },
);

test('a rollback goes past any object that the cluster refuses, and a refused change of its own does not', async ({
  s,
}) => {
  const guarded = (name) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'guarded', labels: { name } } });
  const r = await staged(s, {
    content: version('1', guarded('old')),
    spec: { healthTimeout: '1s' },
    rollout: { onFailure: 'Rollback' },
  });
  const deny = ({ metadata }) => metadata.labels.name !== 'new' && 'there is no way back';
  await s.a.apply(await startWebhook(s, onTestFinished, 'secrets', deny));
  await untilDenied(s, expect, guarded('old'));
  await s.source(version('2', guarded('new'), deployment('never-ready')));
  await r.phase('RolledBack');
  await r.has(s.a, '1');
  await expect.poll(() => s.live('Deployment', 'never-ready')).toBeUndefined();
  expect(await leftIn(s)).toEqual(['guarded']);

  const [{ metadata }] = await s.bindings();
  const patches = [{ target: { kind: 'ConfigMap' }, operations: [{ op: 'add', path: '/data/not a key', value: '' }] }];
  await s.management.patch('AddonBinding', metadata.name, s.namespace, { spec: { patches } });
  await s.until('ApplyFailed', { message: 'a valid config key' });
});

test.skipIf(!HELM[4])(
  'with no rollout, a downgrade leaves such a CRD, and an upgrade that drops a stored version names the way out',
  async ({ s, remotes }) => {
    const use = async (number, ...versions) => {
      const files = { 'templates/all.yaml': manifests(crd(s, ...versions), daemonSet('agent', `agent:${number}`)) };
      await useChart(s, remotes, await remotes.publish(files, { version: number }));
    };
    await Promise.all([s.cluster(), use('1.0.0', 'v1beta1')]);
    const first = await s.until('Applied');
    await use('2.0.0', 'v1', 'v1beta1');
    await s.untilUpdated(first);
    await use('3.0.0', 'v1');
    await s.until('ApplyFailed', { message: `${crdName(s)} --subresource=status` });
    expect(await image(s)).toBe('agent:2.0.0');
    await use('1.0.1', 'v1beta1');
    await s.until('Applied');
    expect([await image(s), await leftIn(s)]).toEqual(['agent:1.0.1', [crdName(s)]]);
  },
);

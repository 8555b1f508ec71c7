import { describe, expect } from 'vitest';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { test as base } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { configMap, deployment, job, manifests } from '../../support/scenario.js';
import { CONTROLLER_MANAGER, livingServer } from '../../support/workloads.js';

const hook = (events, weight = 0, policy?) => ({
  annotations: { 'helm.sh/hook': events, 'helm.sh/hook-weight': `${weight}`, 'helm.sh/hook-delete-policy': policy },
});
const hookJob = (name, metadata, spec = {}) => job(name, spec, undefined, metadata);

const EVERY_HOOK = [
  configMap('settings', { level: '{{ .Values.level }}' }),
  hookJob('a-second', hook('pre-install', 5)),
  hookJob('b-first', hook('pre-install', -5, 'hook-succeeded')),
  configMap('c-for-both', {}, hook('pre-install, pre-upgrade', -10, 'before-hook-creation,hook-succeeded')),
  hookJob('installed', hook('post-install'), { ttlSecondsAfterFinished: 0 }),
  hookJob('upgraded', hook('post-upgrade')),
  hookJob('leaving', hook('pre-delete')),
  hookJob('left', hook('post-delete')),
  hookJob('test', hook('test')),
];
const INSTALL = ['+c-for-both', '+b-first', '+a-second', '-b-first', '-c-for-both', '+settings', '+installed'];
const DELETE = { deletionPolicy: 'Delete', prune: true };

const test = base.extend<any>({
  living: livingServer(0),
  /** A scenario whose Jobs run. `use` writes a set of the chart, and `story` tells what was written since it was last asked. */
  h: async ({ s, living, remotes }, use) => {
    await Object.assign(s, { a: living.server }).prepare();
    const secretRef = await s.secretRef(remotes.access);
    const chart = { ...(await remotes.publish({ 'templates/all.yaml': manifests(...EVERY_HOOK) })), secretRef };
    let told = 0;
    s.entry = (level, more = {}) => ({
      kind: 'HelmChart',
      name: 'app',
      chart,
      valuesTemplate: `level: l${level}`,
      ...more,
    });
    s.use = (level, spec = {}, set?) => s.set({ resources: [s.entry(level)], ...spec }, set);
    s.hold = (name) => living.workloads.hold(s.id, ({ metadata }) => metadata.labels['job-name'] === name);
    s.holdPods = (held) => living.workloads.hold(s.id, held);
    s.story = () => {
      const writes = s.a
        .writes(`/namespaces/${s.id}/`)
        .filter(({ code, uri }) => code < 300 && /fieldManager|^[^?]*$/.test(uri));
      const marks = writes
        .filter(({ verb, uri }) => verb === 'delete' || uri.includes('fieldValidation'))
        .map(({ verb, code, name }) => (verb === 'delete' ? '-' : code === 201 ? '+' : '~') + name);
      return marks.slice(told, (told = marks.length));
    };
    await s.cluster();
    await use(s);
  },
});

describe.skipIf(!HELM[4] || !CONTROLLER_MANAGER)("a chart's hooks", () => {
  test("run in Helm's order, once for each install, upgrade and deletion", async ({ h }) => {
    await h.use(1, DELETE);
    const first = await h.until('Applied');
    expect(h.story()).toEqual(INSTALL);
    await h.restart('SIGKILL', () => h.source([configMap('other')]));
    await h.set({ ...DELETE, resources: [h.entry(1), h.ref()] });
    const second = await h.untilUpdated(first);
    expect((await h.bindings())[0].status.history.map(({ reason, incomplete }) => [reason, incomplete])).toEqual([
      ['Install', undefined],
      ['NewRevision', undefined],
    ]);
    expect(h.story()).toEqual(['+other']);
    await h.set({ ...DELETE, resources: [h.entry(2), h.ref()] });
    const third = await h.untilUpdated(second);
    expect(h.story()).toEqual(['+c-for-both', '-c-for-both', '~settings', '+upgraded']);
    await h.set({ ...DELETE, resources: [h.entry(3), h.ref()] });
    await h.untilUpdated(third);
    expect(h.story()).toEqual(['+c-for-both', '-c-for-both', '~settings', '-upgraded', '+upgraded']);
    await h.set({ ...DELETE, resources: [h.ref()] });
    await expect.poll(async () => (await h.inventory()).releases).toBeUndefined();
    expect(h.story()).toEqual(['+leaving', '-settings', '+left']);
  });

  test('hold the objects while they run, also across a restart, and under ApplyOnce', async ({ h, remotes }) => {
    await h.hold('a-second');
    await h.use(1, { strategy: 'ApplyOnce', deletionPolicy: 'Delete' });
    await h.until('Progressing', { message: `The pre-install hook Job ${h.id}/a-second` });
    await h.restart('SIGKILL');
    await h.hold('installed');
    const { status } = await h.until('Progressing', { message: 'The post-install hook' });
    expect([status.appliedRevision, status.resources[0].applied]).toEqual([undefined, false]);
    await h.hold(undefined);
    await h.until('Applied');
    expect(h.story()).toEqual(INSTALL);

    // The delete hooks are in the inventory, so they do not need the chart.
    await h.restart('SIGKILL', () => (remotes.down = true));
    await h.remove();
    expect(h.story()).toEqual(['+leaving', '-settings', '+left']);
  });

  test('run once if the controller is killed just as a pre-delete Job is made', async ({ h, proxies }) => {
    const proxy = await proxies.http(h.a);
    await h.kubeconfig(proxy.access);
    await h.hold('leaving');
    await h.use(1, DELETE);
    await h.until('Applied');
    h.story();
    // The server's answer never arrives, so the controller cannot note that the Job exists.
    proxy.tamper = ({ url }, _, answer) => url.includes('/jobs/leaving') && answer.statusCode === 201;
    await h.delete('ClusterResourceSet', 'set');
    await expect.poll(() => h.uid('leaving', 'Job')).toBeDefined();
    await h.restart('SIGKILL', () => (proxy.tamper = undefined));
    await h.until('Uninstalling', { message: 'The pre-delete hook' });
    await h.hold(undefined);
    await h.remove();
    expect(h.story()).toEqual(['+leaving', '-settings', '+left']);
  });

  test('run to their end before those of a second edit start', async ({ h, remotes }) => {
    const objects = [EVERY_HOOK[0], hookJob('migrate', hook('pre-upgrade'))];
    const chart = await remotes.publish({ 'templates/all.yaml': manifests(...objects) }, { name: 'migrating' });
    const use = (level) => h.set({ resources: [h.entry(level, { chart: { ...h.entry(1).chart, ...chart } })] });
    await use(1);
    await h.until('Applied');
    await h.hold('migrate');
    await use(2);
    const { message } = await h.until('Progressing', { message: 'migrate' });
    await use(3);
    await expect.poll(async () => (await h.until('Progressing', { message: 'migrate' })).message).not.toBe(message);
    expect(h.story()).toEqual(['+settings', '+migrate']);
    await h.hold(undefined);
    await h.until('Applied');
    expect([h.story(), await h.data('settings')]).toEqual([['-migrate', '+migrate', '~settings'], { level: 'l3' }]);
  });

  test('that fail stop the install, and run again when the Job is deleted', async ({ h }) => {
    await h.hold('b-first');
    await h.use(1);
    await h.until('Progressing', { message: 'b-first' });
    await h.a.patch('Job', 'b-first', h.id, { spec: { activeDeadlineSeconds: 1 } });
    await h.until('HookFailed', { message: 'Delete it to have it run again' });
    expect(h.story()).toEqual(['+c-for-both', '+b-first', '-c-for-both']);
    await h.hold(undefined);
    await h.a.delete('Job', 'b-first', h.id);
    await h.until('Applied');
    expect(h.story()).toEqual(INSTALL);
  });

  test.for([
    ['has a TTL of 0', hook('pre-install'), { ttlSecondsAfterFinished: 0 }],
    ['is deleted on failure', hook('pre-install', 0, 'hook-failed'), {}],
  ])('of which one fails and %s count as failed, and are tried again', async ([, metadata, spec], { h, remotes }) => {
    const objects = [configMap('settings'), hookJob('flaky', metadata, spec)];
    const chart = await remotes.publish({ 'templates/all.yaml': manifests(...objects) }, { name: 'flaky' });
    await h.hold('flaky');
    await h.set({ resources: [h.entry(1, { chart: { ...h.entry(1).chart, ...chart } })] });
    await h.until('Progressing', { message: 'flaky' });
    const uid = await h.uid('flaky', 'Job');
    await h.a.patch('Job', 'flaky', h.id, { spec: { activeDeadlineSeconds: 1 } });
    await h.until('HookFailed', { message: 'It runs again at' });
    await expect.poll(() => h.uid('flaky', 'Job')).not.toBe(uid);
    expect(await h.uid('settings')).toBeUndefined();
    await h.hold(undefined);
    await h.until('Applied');
    expect(h.story().filter((mark) => mark.startsWith('+'))).toEqual(['+flaky', '+flaky', '+settings']);
  });

  test('that are temporary go with an install that is given up, also beside a broken set', async ({ h }) => {
    await h.hold('b-first');
    await h.use(1, DELETE);
    await h.set({ resources: [h.ref('missing')] }, 'broken');
    await Promise.all([h.until('Progressing', { message: 'b-first' }), h.until('SourceNotFound', { set: 'broken' })]);
    await h.restart('SIGKILL');
    await h.delete('ClusterResourceSet', 'set');
    await h.until('Uninstalling', { message: 'b-first of an earlier change is still running' });
    await h.hold(undefined);
    await h.event('Uninstalled');
    expect(h.story()).toEqual(['+c-for-both', '+b-first', '-b-first', '-c-for-both']);
  });

  test('that never end name the way out, and Skip runs none', async ({ h }) => {
    await h.hold('b-first');
    await h.use(1, { healthTimeout: '1s' });
    await h.until('HookFailed', { message: 'set hooks: Skip' });
    h.story();
    await h.set({ ...DELETE, resources: [h.entry(1, { hooks: 'Skip' })] });
    await h.until('Applied');
    await h.remove();
    expect(h.story()).toEqual(['+settings', '-settings']);
  });

  async function useObjects(h, remotes, objects) {
    const published = await remotes.publish({ 'templates/all.yaml': manifests(...objects) }, { name: 'namesakes' });
    const chart = { ...h.entry(1).chart, ...published };
    return (level, spec = {}, set?) => h.set({ resources: [h.entry(level, { chart })], ...spec }, set);
  }

  test('that have the name of an ordinary object replace it in their turn, and for good', async ({ h, remotes }) => {
    const both = 'post-install,post-upgrade';
    const use = await useObjects(h, remotes, [
      configMap('rules', { key: 'none', only: 'placeholder' }),
      hookJob('wait', hook(both, 1)),
      configMap('rules', { key: '{{ randAlpha 12 }}', level: '{{ .Values.level }}' }, hook(both, 2)),
      hookJob('use', hook(both, 3)),
    ]);
    await h.hold('wait');
    await use(1, DELETE);
    await h.until('Progressing', { message: 'wait' });
    expect(await h.data('rules')).toEqual({ key: 'none', only: 'placeholder' });
    await h.hold(undefined);
    const first = await h.until('Applied');
    const rules = await h.data('rules');
    expect([h.story(), rules]).toEqual([
      ['+rules', '+wait', '~rules', '+use'],
      { key: expect.stringMatching(/^\w{12}$/), level: 'l1' },
    ]);

    await h.restart('SIGKILL', () => h.a.delete('ConfigMap', 'rules', h.id));
    await expect.poll(() => h.data('rules')).toEqual(rules);
    await use(2, DELETE);
    await h.untilUpdated(first);
    const upgraded = await h.data('rules');
    expect([upgraded.level, upgraded.key === rules.key]).toEqual(['l2', false]);

    await use(2, DELETE, 'renamed');
    await h.remove();
    await h.until('Applied', { set: 'renamed' });
    expect(await h.data('rules')).toEqual(upgraded);
    await h.remove('renamed');
    expect(await h.data('rules')).toBeUndefined();
  });

  test('that go before an ordinary object of their name are there for the hooks that follow', async ({
    h,
    remotes,
  }) => {
    const before = (weight) => hook('pre-install,pre-upgrade', weight, 'before-hook-creation,hook-succeeded');
    const use = await useObjects(h, remotes, [
      configMap('settings', { for: 'migration {{ .Values.level }}' }, before(1)),
      hookJob('migrate', before(2)),
      configMap('settings', { for: 'app' }),
      job('migrate', {}, 'example.com/ordinary:{{ .Values.level }}'),
    ]);
    for (const level of [1, 2]) {
      await h.hold('migrate');
      await use(level);
      await h.until('Progressing', { message: 'hook Job' });
      expect(await h.data('settings')).toEqual({ for: `migration l${level}` });
      await h.hold(undefined);
      await h.until('Applied');
      const { image } = (await h.live('Job', 'migrate')).spec.template.spec.containers[0];
      expect([await h.data('settings'), image]).toEqual([{ for: 'app' }, `example.com/ordinary:l${level}`]);
    }
  });

  test("that replace a webhook's placeholder wait for the chart's workloads", async ({ h, remotes }) => {
    const kind = 'ValidatingWebhookConfiguration';
    const configuration = (failurePolicy, metadata = {}) => ({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind,
      metadata: { name: h.id, ...metadata },
      webhooks: [
        {
          name: 'guard.example.com',
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          clientConfig: { service: { namespace: h.id, name: 'guard' } },
          failurePolicy,
        },
      ],
    });
    const use = await useObjects(h, remotes, [
      deployment('guard', 1, 'example.com/guard:{{ .Values.level }}'),
      configuration('Ignore'),
      configuration('Fail', hook('post-install,post-upgrade')),
    ]);
    const failurePolicy = async () => (await h.a.get(kind, h.id)).webhooks[0].failurePolicy;
    for (const level of [1, 2]) {
      await h.holdPods(({ spec }) => spec.containers[0].image.endsWith(`l${level}`));
      await use(level, { healthTimeout: '1s' });
      await h.until('HookFailed', { message: `so they wait for Deployment ${h.id}/guard` });
      expect(await failurePolicy()).toBe('Ignore');
      await h.hold('none');
      await h.until('Applied');
      expect(await failurePolicy()).toBe('Fail');
    }
  });

  test('of a kind that is not served fail after healthTimeout, and run once it is', async ({ h, remotes }) => {
    const group = `${h.id}.example.com`;
    const thing = { apiVersion: `${group}/v1`, kind: 'Thing', metadata: { name: 'thing', ...hook('pre-install') } };
    const use = await useObjects(h, remotes, [configMap('settings'), thing]);
    await use(1);
    await h.until('Progressing', { message: 'does not serve Thing' });
    await use(1, { healthTimeout: '1s' });
    await h.until('HookFailed', { message: 'Install its CRD, or set hooks: Skip' });
    await h.a.apply(standInCrd(group, 'Thing', ['v1']));
    await h.until('Applied');
    expect(h.story()).toEqual(['+thing', '+settings']);
  });

  test('do not run when the set or the entry is renamed, or the label comes back', async ({ h }) => {
    const hooksRun = () => h.story().filter((mark) => mark !== '~settings');
    await h.use(1, DELETE);
    await h.until('Applied');
    h.story();
    await h.use(1, { prune: true }, 'renamed');
    await h.remove();
    await h.label(null);
    await expect.poll(() => h.bindings({ set: 'renamed' })).toEqual([]);
    await h.label('in');
    await h.until('Applied', { set: 'renamed' });
    expect(hooksRun()).toEqual([]);
    await h.source([configMap('settings', { level: 'l1' })]);
    await h.set(DELETE, 'renamed');
    await expect.poll(async () => (await h.inventory('renamed')).releases).toBeUndefined();
    expect(hooksRun()).toEqual([]);
  });
});

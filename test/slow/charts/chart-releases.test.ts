// A chart is rendered once for each change, and the result is stored in the workload cluster.
import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { GREETING, settings, useChart, withCountedHelm } from '../../support/charts.js';
import { commandIn } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { REFUSED, staged } from '../../support/rollouts.js';
import { base64, configMap, manifests } from '../../support/scenario.js';

const PASSWORD = {
  ...settings('{level: "{{ .Values.level }}", revision: "{{ .Release.Revision }}"}'),
  'templates/password.yaml': `apiVersion: v1
kind: Secret
metadata: {name: admin}
data:
  password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) (lookup "v1" "Secret" .Release.Namespace "admin") }}
`,
};
const hook = (event) => configMap(event, {}, { annotations: { 'helm.sh/hook': event } });
const level = (value) => ({
  prune: true,
  deletionPolicy: 'Delete',
  values: { chartValues: { app: { level: value } } },
});
const password = async (s) => (await s.live('Secret', 'admin'))?.data.password;
const renders = async (s) =>
  (await s.a.list('Secret', 'kube-system', 'outfitter.cluster.x-k8s.io/release-of'))
    .map(({ metadata }) => metadata.name)
    .filter((name) => name.includes(s.id));

describe.skipIf(!HELM[4])("a chart's release", () => {
  test('keeps a looked-up password through an upgrade, a rename and a lost Secret, and leaves nothing', async ({
    s,
    remotes,
  }) => {
    const chart = await remotes.publish(PASSWORD);
    await Promise.all([s.cluster(), useChart(s, remotes, chart, {}, level(1))]);
    const first = await s.until('Applied');
    const kept = await password(s);
    await useChart(s, remotes, chart, {}, level(2));
    await s.untilUpdated(first);
    await useChart(s, remotes, chart, {}, level(2), 'renamed');
    await s.remove();
    await s.until('Applied', { set: 'renamed' });
    expect([await password(s), await s.data('settings')]).toEqual([kept, { level: '2', revision: '2' }]);
    const stored = await renders(s);
    expect(stored).toEqual([expect.stringContaining('renamed')]);
    await s.restart('SIGKILL', () =>
      s.a.patch('Secret', stored[0], 'kube-system', { data: { 'release.json.gz': base64('damaged') } }),
    );
    await expect.poll(() => s.data('settings')).toEqual({ level: '2', revision: '3' });
    expect(await password(s)).toBe(kept);
    await s.remove('renamed');
    expect([await renders(s), await password(s)]).toEqual([[], undefined]);
  });

  test('of any size is repaired with no repository and no helm, also while its update cannot be rendered', async ({
    own,
    remotes,
  }) => {
    const s = await withCountedHelm(own, remotes);
    const noise = (name) => manifests(configMap(name, { noise: randomBytes(600_000).toString('base64') }));
    const chart = await remotes.publish({
      ...PASSWORD,
      'templates/a.yaml': noise('a'),
      'templates/b.yaml': noise('b'),
    });
    const patches = [
      { target: { name: 'settings' }, operations: [{ op: 'add', path: '/data/patched', value: 'yes' }] },
    ];
    await Promise.all([s.cluster(), useChart(s, remotes, chart, {}, { ...level(1), patches })]);
    await s.until('Applied');
    expect((await renders(s)).filter((name) => name.startsWith('outfitter-release-'))).toHaveLength(2);
    const before = [await password(s), await s.data('settings')];
    remotes.down = true;
    rmSync(join(remotes.folder, 'bin/helm'));
    for (const [version, value, reason] of [
      ['1.0.0', 1, 'Applied'],
      ['1.0.0', 2, 'RenderFailed'],
      ['2.0.0', 1, 'FetchFailed'],
    ]) {
      await s.restart('SIGKILL', async () => {
        await useChart(s, remotes, { ...chart, version }, {}, { ...level(value), patches });
        await Promise.all([s.a.delete('Secret', 'admin', s.id), s.a.delete('ConfigMap', 'settings', s.id)]);
      });
      await expect.poll(async () => [await password(s), await s.data('settings')]).toEqual(before);
      await s.until(reason);
    }
  });

  test('is not altered by a second look at the cluster, but is by an API that it asks about', async ({
    own,
    remotes,
  }) => {
    const s = await withCountedHelm(own, remotes, HELM[4], { timings: { resyncMs: 1000 } });
    const group = `${s.id}.example.com`;
    const chart = await remotes.publish({
      ...settings(`served: "{{ .Capabilities.APIVersions.Has "${group}/v1" }}"`),
      'templates/once.yaml': `{{ if not (lookup "v1" "ConfigMap" .Release.Namespace "once") }}\n${manifests(configMap('once'))}{{ end }}`,
    });
    await Promise.all([s.cluster(), useChart(s, remotes, chart, {}, { prune: true })]);
    await s.until('Applied');
    const runs = s.runs('template');
    await s.a.apply(standInCrd(`other${group}`, 'Thing', ['v1']));
    await s.restart('SIGKILL', () => s.a.delete('ConfigMap', 'settings', s.id));
    await s.event('DriftRepaired');
    expect([s.runs('template'), await s.data('settings'), s.deleted()]).toEqual([runs, { served: 'false' }, []]);
    await s.a.apply(standInCrd(group, 'Thing', ['v1']));
    await expect.poll(() => s.data('settings')).toEqual({ served: 'true' });
  });

  test.for(['its own set', 'another chart of its set', 'a set that it depends on'])(
    'that needs a CRD from %s is installed at once',
    async (from, { s, remotes }) => {
      const group = `${s.id}.example.com`;
      const crd = standInCrd(group, 'Thing', ['v1']);
      const thing = manifests({ apiVersion: `${group}/v1`, kind: 'Thing', metadata: { name: 'thing' } });
      const secretRef = await s.secretRef(remotes.access);
      const entry = async (name, text) => ({
        kind: 'HelmChart',
        name,
        chart: { ...(await remotes.publish({ 'templates/a.yaml': text }, { name })), secretRef },
      });
      const needy = await entry(
        'needy',
        `{{ if not (.Capabilities.APIVersions.Has "${group}/v1/Thing") }}{{ fail "no Thing" }}{{ end }}\n${thing}`,
      );
      await Promise.all([s.cluster(), s.source([crd])]);
      if (from.includes('depends')) {
        await s.set({ resources: [needy], dependsOn: [{ name: s.name('first') }] });
        await s.until('DependencyNotReady');
        await s.set({}, 'first');
      } else
        await s.set({ resources: [needy, from.includes('chart') ? await entry('crds', manifests(crd)) : s.ref()] });
      await s.until('Applied');
      expect(await s.live(`${group}/v1 Thing`, 'thing')).toBeDefined();
      expect((await s.events()).filter(({ type }) => type === 'Warning')).toEqual([]);
    },
  );

  test("has the first of two subcharts' copies of a CRD, and one that is annotated as a hook", async ({
    s,
    remotes,
  }) => {
    const copy = (name) => {
      const crd: any = standInCrd(`${s.id}.example.com`, 'Thing', ['v1'], { copy: name });
      crd.metadata.annotations = { 'helm.sh/hook': 'crd-install' };
      return {
        [`charts/${name}/Chart.yaml`]: `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`,
        [`charts/${name}/crds/thing.yaml`]: manifests(crd),
      };
    };
    const dependencies = 'dependencies: [{name: one, version: 1.0.0}, {name: two, version: 1.0.0}]';
    const files = {
      'Chart.yaml': `apiVersion: v2\nname: app\nversion: 1.0.0\n${dependencies}\n`,
      ...copy('one'),
      ...copy('two'),
    };
    await Promise.all([s.cluster(), useChart(s, remotes, await remotes.publish(files))]);
    await s.until('Applied');
    expect((await s.a.get('CustomResourceDefinition', `things.${s.id}.example.com`)).metadata.labels.copy).toBe('one');
  });

  test('gets back the generated value that ignoreFields has kept through an upgrade', async ({ s, remotes }) => {
    const chart = await remotes.publish({
      'templates/a.yaml':
        'apiVersion: v1\nkind: Secret\nmetadata: {name: admin}\nstringData: {password: {{ randAlpha 12 }}, other: {{ randAlpha 12 }}}',
    });
    const spec = (value) => ({
      ...level(value),
      ignoreFields: [{ target: { kind: 'Secret' }, paths: ['/data/password'] }],
    });
    await Promise.all([s.cluster(), useChart(s, remotes, chart, {}, spec(1))]);
    const first = await s.until('Applied');
    const before = (await s.live('Secret', 'admin')).data;
    await useChart(s, remotes, chart, {}, spec(2));
    await s.untilUpdated(first);
    const after = (await s.live('Secret', 'admin')).data;
    expect([after.password === before.password, after.other === before.other]).toEqual([true, false]);
    await s.restart('SIGKILL', () => s.a.delete('Secret', 'admin', s.id));
    await expect.poll(async () => (await s.live('Secret', 'admin'))?.data).toEqual(after);
  });

  test('in another namespace is installed afresh, and the old one uninstalled', async ({ s, remotes }) => {
    const chart = await remotes.publish({
      ...PASSWORD,
      'templates/hooks.yaml': manifests(...['pre-install', 'pre-upgrade', 'pre-delete'].map(hook)),
    });
    await Promise.all([s.cluster(), useChart(s, remotes, chart, {}, level(1))]);
    await s.until('Applied');
    await useChart(s, remotes, chart, { namespace: s.name('moved') }, level(1));
    await expect
      .poll(async () => (await s.inventory()).releases.map(({ render }) => render.namespace))
      .toEqual([s.name('moved')]);
    const namesIn = async (namespace) => (await s.a.list('ConfigMap', namespace)).map(({ metadata }) => metadata.name);
    expect([await namesIn(s.id), await namesIn(s.name('moved'))]).toEqual([
      ['pre-delete', 'pre-install'],
      ['pre-install', 'settings'],
    ]);
    expect((await s.a.get('ConfigMap', 'settings', s.name('moved'))).data.revision).toBe('1');
  });

  test('runs its rollback hooks when a rollout goes back', async ({ s, remotes }) => {
    const chart = await remotes.publish({
      ...GREETING,
      'templates/hooks.yaml': manifests(...['pre-upgrade', 'pre-rollback', 'post-rollback'].map(hook)),
      'templates/refused.yaml': `{{ if .Values.broken }}\n${manifests({ ...REFUSED, metadata: { ...REFUSED.metadata, annotations: { 'helm.sh/hook': 'post-upgrade' } } })}{{ end }}`,
    });
    const resources = [
      { kind: 'HelmChart', name: 'app', chart: { ...chart, secretRef: await s.secretRef(remotes.access) } },
    ];
    const r = await staged(s, { content: null, spec: { resources }, rollout: { onFailure: 'Rollback' } });
    await r.apply({ values: { chartValues: { app: { greeting: 'new', broken: true } } } });
    await r.phase('RolledBack');
    await expect.poll(() => s.uid('post-rollback')).toBeDefined();
    const created = s.a.writes(`/namespaces/${s.id}/`).filter(({ code }) => code === 201);
    expect(created.map(({ name }) => name)).toEqual(['settings', 'pre-upgrade', 'pre-rollback', 'post-rollback']);
    expect(await s.data('settings')).toEqual({ greeting: 'default' });
  });

  test('gets chartValues over its template, nulls included, and values that reach nothing are reported', async ({
    s,
    remotes,
  }) => {
    const chart = await remotes.publish({
      'values.yaml': 'all: {a: 1, b: 2, c: 3}',
      ...settings('all: {{ toJson .Values.all | quote }}'),
    });
    const values = { chartValues: { app: { all: { b: null, c: 5 } }, ap: {} }, replicas: 2 };
    await Promise.all([
      s.cluster(),
      useChart(s, remotes, chart, { valuesTemplate: 'all: {a: null, c: 4, d: 4}' }, { values }),
    ]);
    await s.until('Applied');
    expect(await s.data('settings')).toEqual({ all: '{"c":5,"d":4}' });
    expect(await s.event('UnusedValues')).toMatch(/values.chartValues.ap has no effect.*values.replicas has no effect/);
  });
});

describe.skipIf(!HELM[4])('what a chart looks up', () => {
  const FOUND =
    '{{ $found := (lookup "v1" "Secret" .Release.Namespace "private").data }}{{ $word := b64dec $found.word }}';

  test('is read with GET alone, and shows in no status, Event, log, render or diff', async ({ s, remotes }) => {
    await s.a.apply(
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'private' }, stringData: { word: 'zq7word', zqkey: 'x' } },
      s.id,
    );
    const chart = await remotes.publish({
      'templates/all.yaml': `${FOUND}{{ if eq .Values.mode "fail" }}{{ fail (print "bad word " (upper $word)) }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: copy-{{ $word }}
  labels: {word: "{{ $word }}{{ if eq .Values.mode "refuse" }}!{{ end }}"}
data:
  mode: {{ .Values.mode }}
  derived: {{ cat $word .Values.mode | upper }}
  {{- range $key, $_ := $found }}
  {{ $key }}: {{ $.Values.mode }}
  {{- end }}
`,
    });
    const spec = (mode) => ({ prune: true, values: { chartValues: { app: { mode } } } });
    await Promise.all([s.cluster(), useChart(s, remotes, chart, {}, spec('plain'))]);
    await s.until('Applied');
    expect(await s.data('copy-zq7word')).toMatchObject({ derived: 'ZQ7WORD PLAIN' });
    await s.a.patch('ConfigMap', 'copy-zq7word', s.id, { data: { zqkey: 'edited' } });
    await s.event('DriftRepaired', 'ConfigMap [hidden] was changed');

    const set = await s.get('ClusterResourceSet', 'set');
    const input = manifests({ ...set, spec: { ...set.spec, ...spec('other') } });
    const run = (...args) => commandIn(s, [...args, '-f', '-'], { input });
    const [diff, render, shown] = await Promise.all([run('diff'), run('render'), run('render', '--show-secrets')]);
    expect([diff.stdout, render.stdout, shown.stdout]).toEqual(
      ['ConfigMap [hidden]', 'kind: ConfigMap', 'ZQ7WORD OTHER'].map((text) => expect.stringContaining(text)),
    );

    await useChart(s, remotes, chart, {}, spec('refuse'));
    await s.until('ApplyFailed');
    const refused = await s.visibleText();
    await useChart(s, remotes, chart, {}, spec('fail'));
    await s.until('RenderFailed', { message: 'bad word [hidden]' });
    expect(JSON.stringify([diff, render, refused, await s.visibleText()])).not.toMatch(/zq7|zqkey/i);
    expect(new Set(s.a.requests(`${s.id}/secrets/private`).map(({ verb }) => verb))).toEqual(new Set(['get']));
  });

  test.for(['a/proxy', '..', 'a%2Fexec'])('cannot leave its resource by the name %s', async (name, { s, remotes }) => {
    const chart = await remotes.publish(settings(`a: "{{ lookup "v1" "Pod" .Release.Namespace "${name}" }}"`));
    await Promise.all([s.cluster(), useChart(s, remotes, chart)]);
    await s.until('RenderFailed', { message: 'one of them is not valid' });
    expect(s.a.requests(`${s.id}/pods`)).toEqual([]);
  });
});

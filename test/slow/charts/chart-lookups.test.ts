import { describe, expect } from 'vitest';
import { settings, useChart } from '../../support/charts.js';
import { commandIn } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { base64, configMap, manifests } from '../../support/scenario.js';

test.skipIf(!HELM[4])(
  'a chart lists 6 MB of ConfigMaps on the cluster whose values ask for that, and no other cluster is asked',
  async ({ s, remotes }) => {
    const names = Array.from({ length: 8 }, (_, index) => `large-${index}`);
    await s.a.apply(
      names.map((name) => configMap(name, { text: 'x'.repeat(750_000) })),
      s.id,
    );
    const chart = await remotes.publish(
      settings(`{{- $bytes := 0 }}
  {{- if eq .Values.lists "true" }}
  {{- range (lookup "v1" "ConfigMap" .Release.Namespace "").items }}{{ $bytes = add $bytes (len (.data.text | default "")) }}{{ end }}
  {{- $_ := lookup "v1" "Secret" .Release.Namespace "only-of-a" }}
  {{- end }}
  bytes: "{{ $bytes }}"`),
    );
    await s.cluster('a', { labels: { lists: 'true' } });
    await useChart(s, remotes, chart, { valuesTemplate: 'lists: "{{cluster.labels.lists}}"' });
    await s.until('Applied');
    await s.cluster('b', { labels: { lists: 'false' } });
    await s.until('Applied', { cluster: 'b' });
    expect([await s.data('settings'), await s.data('settings', s.b)]).toEqual([{ bytes: '6000000' }, { bytes: '0' }]);
    expect(s.a.requests(`${s.id}/secrets/only-of-a`)).not.toEqual([]);
    expect(s.b.requests(`${s.id}/secrets/only-of-a`)).toEqual([]);
  },
);

const secret = (name, password) =>
  `apiVersion: v1\nkind: Secret\nmetadata: {name: ${name}}\ndata:\n  password: ${password}\n`;
const RANDOM = '{{ randAlphaNum 20 | b64enc }}';
const lookedUp = (name) =>
  `{{ dig "data" "password" (randAlphaNum 20 | b64enc) (lookup "v1" "Secret" .Release.Namespace "${name}") }}`;
const password = async (s, name) => (await s.live('Secret', name))?.data?.password;
const level = (value) => ({ values: { chartValues: { app: { level: value } } } });

describe.skipIf(!HELM[4])('a lookup', () => {
  // The Deployment is refused while the lookup finds no image, and by then a first install has written the Secret.
  const NEEDS_IMAGE = {
    ...settings('release: "{{ .Release.IsInstall }} {{ .Release.Revision }}"'),
    'templates/once.yaml': `{{ if not (lookup "v1" "ConfigMap" .Release.Namespace "once") }}\n${manifests(configMap('once'))}{{ end }}`,
    'templates/all.yaml': `{{ $key := randAlphaNum 20 | b64enc }}
${secret('admin', '{{ $key }}')}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}, annotations: {key: {{ $key }}}}
    spec:
      containers:
        - name: a
          image: "{{ dig "data" (toString .Values.level) "" (lookup "v1" "ConfigMap" .Release.Namespace "images") }}"
`,
  };

  test('is repeated after a failed install or upgrade, which goes on with the values that it has generated', async ({
    s,
    remotes,
  }) => {
    const chart = await remotes.publish(NEEDS_IMAGE);
    const pods = async () => (await s.live('Deployment', 'app'))?.spec.template;
    await Promise.all([s.cluster(), useChart(s, remotes, chart, {}, { ...level(1), prune: true })]);
    await s.until('ApplyFailed', { message: 'image: Required value' });
    const generated = await password(s, 'admin');
    await s.restart('SIGKILL', () => s.a.apply(configMap('images', { 1: 'app:1' }), s.id));
    await s.until('Applied', { type: 'Applied', message: 'Applied 5 objects' });
    expect([(await pods()).metadata.annotations.key, await password(s, 'admin')]).toEqual([generated, generated]);
    expect(await s.data('settings')).toEqual({ release: 'true 1' });

    await useChart(s, remotes, chart, {}, level(2));
    await s.until('ApplyFailed', { message: 'image: Required value' });
    await s.a.patch('ConfigMap', 'images', s.id, { data: { 2: 'app:2' } });
    await expect.poll(async () => (await pods()).spec.containers[0].image).toBe('app:2');
    expect((await pods()).metadata.annotations.key).toBe(await password(s, 'admin'));
    await s.until('Applied', { type: 'Applied' });
    expect((await s.inventory()).releases[0].render.attempt).toBeUndefined();
  });

  const COPIES = {
    ...settings('level: "{{ .Values.level }}"'),
    'templates/copy.yaml': secret('copy', lookedUp('shared')),
  };

  test('finds the Secret that a later entry of the set brings, and the change that comes with its own', async ({
    s,
    remotes,
  }) => {
    const chart = { ...(await remotes.publish(COPIES)), secretRef: await s.secretRef(remotes.access) };
    const resources = (source) => [{ kind: 'HelmChart', name: 'app', chart }, s.ref(source)];
    await Promise.all(['first', 'second'].map((text) => s.source(secret('shared', base64(`zq7${text}`)), text)));
    await Promise.all([s.cluster(), s.set({ resources: resources('first'), ...level(1) })]);
    const first = await s.until('Applied');
    expect(await password(s, 'copy')).toBe(base64('zq7first'));

    const changed = { resources: resources('second'), ...level(2) };
    const set = await s.get('ClusterResourceSet', 'set');
    const input = manifests({ ...set, spec: { ...set.spec, ...changed } });
    const { stdout } = await commandIn(s, ['diff', '-f', '-'], { input });
    expect([stdout.includes(`Secret ${s.id}/copy`), stdout.includes(base64('zq7second'))]).toEqual([true, false]);
    await s.set(changed);
    await s.untilUpdated(first);
    expect(await password(s, 'copy')).toBe(base64('zq7second'));
  });

  test('finds the password that a later chart of the set generates', async ({ s, remotes }) => {
    const secretRef = await s.secretRef(remotes.access);
    const entry = async (name, files) => ({
      kind: 'HelmChart',
      name,
      chart: { ...(await remotes.publish(files, { name })), secretRef },
    });
    const database = { 'templates/shared.yaml': secret('shared', lookedUp('shared')) };
    await Promise.all([s.cluster(), s.set({ resources: [await entry('app', COPIES), await entry('db', database)] })]);
    await s.until('Applied');
    const shared = await password(s, 'shared');
    expect([shared?.length, await password(s, 'copy')]).toEqual([28, shared]);
  });

  test('finds the password in use, though it was deleted while an update was due', async ({ s, remotes }) => {
    const chart = await remotes.publish({
      ...settings('level: "{{ .Values.level }}"'),
      'templates/admin.yaml': secret('admin', lookedUp('admin')),
      'templates/fresh.yaml': secret('fresh', RANDOM),
    });
    await Promise.all([s.cluster(), useChart(s, remotes, chart, {}, level(1))]);
    let binding = await s.until('Applied');
    const inUse = await password(s, 'admin');
    const losses = [
      () => s.a.delete('Secret', 'admin', s.id),
      () => s.a.patch('Secret', 'admin', s.id, { data: { password: null } }),
    ];
    for (const [index, lose] of losses.entries()) {
      await s.restart('SIGKILL', () => Promise.all([lose(), useChart(s, remotes, chart, {}, level(index + 2))]));
      binding = await s.untilUpdated(binding);
      expect([await password(s, 'admin'), await s.data('settings')]).toEqual([inUse, { level: `${index + 2}` }]);
    }
  });
});

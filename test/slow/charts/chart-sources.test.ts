import { randomBytes, X509Certificate } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Header } from 'tar';
import { describe, expect } from 'vitest';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { approval, untilHeld } from '../../support/approvals.js';
import { GREETING, settings, useChart, withCountedHelm } from '../../support/charts.js';
import { commandIn } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { HELM, REGISTRY } from '../../support/programs.js';
import { LOGIN, TOKEN, writeTree } from '../../support/remotes.js';
import { mustRun } from '../../support/run.js';
import { base64, configMap, daemonSet, manifests } from '../../support/scenario.js';

const CERTIFICATES = {
  'templates/tls.yaml': `{{- $ca := genCA "ca" 1 }}{{- $cert := genSignedCert "server" nil nil 1 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: ca}
data: {crt: {{ b64enc $ca.Cert }}}
---
apiVersion: v1
kind: Secret
metadata: {name: server, labels: {tier: {{ .Values.tier | default "gold" }}}}
stringData: {crt: {{ quote $cert.Cert }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: run-{{ randAlpha 8 | lower }}}
`,
};

/** Publishes an archive that `helm package` would never make. */
async function publishRaw(remotes, entries) {
  const chart = await remotes.publish(GREETING);
  const blocks = [{ path: 'app/Chart.yaml', text: 'apiVersion: v2\nname: app\nversion: 1.0.0\n' }, ...entries].flatMap(
    ({ text = '', ...entry }) => {
      const header = new Header({ type: 'File', mode: 0o644, size: text.length, ...entry });
      header.encode();
      return [header.block!, Buffer.from(text), Buffer.alloc(-text.length & 511)];
    },
  );
  writeTree(remotes.folder, { 'charts/app-1.0.0.tgz': gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)])) });
  const index = join(remotes.folder, 'charts/index.yaml');
  writeFileSync(index, readFileSync(index, 'utf8').replace(/ +digest: .*\n/, ''));
  return chart;
}

describe.skipIf(!HELM[4])('a chart', () => {
  test.for([3, 4].filter((major) => HELM[major]))(
    'from a private repository is fetched once, and rendered once per input, by Helm %i',
    async (major, { own, remotes }) => {
      const s = await withCountedHelm(own, remotes, HELM[major]);
      const chart = await remotes.publish(GREETING, { into: 'private/charts' });
      await Promise.all([s.cluster('a'), s.cluster('b'), useChart(s, remotes, chart)]);
      await s.untilSet('Ready');
      expect([await s.data('settings'), await s.data('settings', s.b)]).toEqual([
        { greeting: 'default' },
        { greeting: 'default' },
      ]);
      expect((await s.until('Applied')).status.resources).toMatchObject([{ kind: 'HelmChart', version: '1.0.0' }]);
      expect(s.runs('template')).toBe(1);
      await useChart(
        s,
        remotes,
        chart,
        { valuesTemplate: 'greeting: {{values.word}} {{cluster.name}}' },
        { values: { word: 'a: "b"\n' } },
      );
      for (const cluster of ['a', 'b']) {
        await expect.poll(() => s.data('settings', s[cluster])).toEqual({ greeting: `a: "b"\n ${s.name(cluster)}` });
      }
      await s.barrier();
      expect([s.runs('template'), remotes.requests.filter((path) => path.endsWith('.tgz')).length]).toEqual([3, 1]);
    },
  );

  test.skipIf(!REGISTRY).for([3, 4].filter((major) => HELM[major]))(
    'comes from an OCI registry with a password and a CA, by Helm %i',
    async (major, { own, remotes }) => {
      const s = await withCountedHelm(own, remotes, HELM[major]);
      const { repository, push } = await remotes.registry();
      await push(await remotes.package(GREETING, { version: '1.0.0+build.1' }));
      await Promise.all([s.cluster(), useChart(s, remotes, { repository, name: 'app', version: '2.0.0' })]);
      await s.until('FetchFailed', { message: 'not found' });
      await s.secretRef({ ...remotes.access, password: 'wrong-4712' });
      await s.until('FetchFailed', { message: '401' });
      await s.secretRef(LOGIN);
      await s.until('FetchFailed', { message: 'certificate' });
      await useChart(s, remotes, { repository, name: 'app', version: '1.0.0+build.1' });
      await s.until('Applied');
      expect(await s.data('settings')).toEqual({ greeting: 'default' });
      expect(await s.visibleText()).not.toMatch(/rd-4711|wrong-4712/);
    },
  );

  test.skipIf(!REGISTRY)('comes from a registry without TLS if it says so', async ({ s, remotes }) => {
    const { repository, push } = await remotes.registry({ secure: false });
    await push(await remotes.package(GREETING));
    await Promise.all([
      s.cluster(),
      useChart(s, remotes, { repository, name: 'app', version: '1.0.0', plainHTTP: true }),
    ]);
    await s.until('Applied');
    expect(await s.data('settings')).toEqual({ greeting: 'default' });
  });

  test.skipIf(!REGISTRY)('comes from a registry with a .dockerconfigjson', async ({ s, remotes }) => {
    const { repository, push } = await remotes.registry();
    await push(await remotes.package(GREETING));
    const auths = { 'other.example.com': { auth: base64('a:b') }, [new URL(repository).host]: LOGIN };
    const secretRef = await s.secretRef(
      { '.dockerconfigjson': JSON.stringify({ auths }), 'ca.crt': remotes.ca },
      'docker',
    );
    await Promise.all([s.cluster(), useChart(s, remotes, { repository, name: 'app', version: '1.x', secretRef })]);
    expect((await s.until('Applied')).status.resources).toMatchObject([{ version: '1.0.0' }]);
  });

  test('comes from a repository with a bearerToken, whose index has 27 MB', async ({ own, remotes }) => {
    const chart = await remotes.publish(GREETING, { into: 'private/charts' });
    const index = join(remotes.folder, 'private/charts/index.yaml');
    const item = (at) =>
      `  - description: ${'word '.repeat(180)}\n    urls:\n    - other.tgz\n    version: 1.0.${at}\n`;
    const others = Array.from({ length: 29_000 }, (_, at) => item(at)).join('');
    writeFileSync(index, readFileSync(index, 'utf8').replace('entries:\n', `entries:\n  another:\n${others}`));
    expect(readFileSync(index).length).toBeGreaterThan(27e6);
    const s = await own({ env: { NODE_OPTIONS: '--max-old-space-size=256' } });
    const secretRef = await s.secretRef({ bearerToken: `${TOKEN}\n`, 'ca.crt': remotes.ca }, 'token');
    await Promise.all([s.cluster(), useChart(s, remotes, { ...chart, secretRef })]);
    await s.until('Applied');
    expect(await s.data('settings')).toEqual({ greeting: 'default' });
  });

  test('that is not the one asked for, or not the one in the index, is refused', async ({ s, remotes }) => {
    const chart = await remotes.publish(GREETING);
    const other = readFileSync(await remotes.package(GREETING, { version: '6.6.6' }));
    writeTree(remotes.folder, { 'charts/app-1.0.0.tgz': other });
    await useChart(s, remotes, chart);
    expect((await s.untilSet('FetchFailed')).message).toMatch(/the archive has the digest \w{64}, and its index says/);
    const index = join(remotes.folder, 'charts/index.yaml');
    writeFileSync(index, readFileSync(index, 'utf8').replace(/ +digest: .*\n/, ''));
    await expect
      .poll(async () => (await s.untilSet('FetchFailed')).message)
      .toContain('it sent the chart app 6.6.6 instead');
  });

  test('with a range follows its highest version, and keeps it while the repository is down', async ({
    s,
    remotes,
  }) => {
    const publish = (version) => remotes.publish(settings(`version: v${version}`), { version });
    const chart = { ...(await publish('1.0.0')), version: '>=1.0.0, <2.0.0', interval: '1s' };
    await Promise.all([s.cluster(), useChart(s, remotes, chart)]);
    const first = await s.until('Applied');
    for (const version of ['2.0.0', '1.3.0-rc.1', '1.2.0']) await publish(version);
    const second = await s.untilUpdated(first);
    expect([await s.data('settings'), second.status.resources[0].version]).toEqual([{ version: 'v1.2.0' }, '1.2.0']);
    await s.event('NewChartVersion', 'app 1.2.0 replaces 1.0.0');
    await s.restart('SIGKILL', () => (remotes.down = true));
    await s.event('FetchFailed', 'Version 1.2.0 stays in use');
    await s.cluster('b');
    expect((await s.until('Applied', { cluster: 'b' })).status.appliedRevision).toBe(second.status.appliedRevision);
  });

  test('that cannot be fetched says why, prunes nothing, and arrives once it can', async ({ s, remotes }) => {
    const chart = await remotes.publish(GREETING, { into: 'private/charts' });
    await Promise.all([s.cluster(), useChart(s, remotes, chart, {}, { prune: true })]);
    await s.until('Applied');
    await useChart(s, remotes, { ...chart, version: '2.0.0' }, {}, { prune: true });
    await s.until('FetchFailed', { message: `HelmChart app: app 2.0.0 cannot be fetched from ${chart.repository}` });
    await s.untilSet('FetchFailed');
    await remotes.publish(settings('version: two'), { into: 'private/charts', version: '2.0.0' });
    await expect.poll(() => s.data('settings')).toEqual({ version: 'two' });
    expect(s.deleted()).toEqual([]);
  });

  test("that one set's credentials fetched is not given to a set without them", async ({ s, remotes }) => {
    const chart = await remotes.publish(GREETING, { into: 'private/charts' });
    await useChart(s, remotes, chart);
    await s.untilSet('NoClusters');
    await useChart(
      s,
      remotes,
      { ...chart, secretRef: await s.secretRef({ 'ca.crt': remotes.ca }, 'none') },
      {},
      {},
      'other',
    );
    expect((await s.untilSet('FetchFailed', 'other')).message).toContain('401');
  });

  test("gets its namespace, its CRDs, and the cluster's version and APIs", async ({ s, remotes }) => {
    const group = `${s.id}.example.com`;
    const chart = await remotes.publish({
      'crds/thing.yaml': manifests(standInCrd(group, 'Thing', ['v1'])),
      'templates/thing.yaml': manifests({ apiVersion: `${group}/v1`, kind: 'Thing', metadata: { name: 'thing' } }),
      'templates/test.yaml': manifests(configMap('test', {}, { annotations: { 'helm.sh/hook': 'test' } })),
      ...settings(`{version: {{ .Capabilities.KubeVersion.Minor | quote }}, release: "{{ .Release.Namespace }}/{{ .Release.Name }}",
        monitors: {{ .Capabilities.APIVersions.Has "m${group}/v1/Monitor" | quote }}, lookup: {{ (lookup "v1" "Namespace" "" "default").kind }}}`),
    });
    const namespace = s.name('space');
    await s.a.apply(standInCrd(`m${group}`, 'Monitor', ['v1']));
    await s.a.apply({ apiVersion: `m${group}/v1`, kind: 'Monitor', metadata: { name: 'one' } }, s.id);
    await Promise.all([s.cluster('a'), s.cluster('b'), useChart(s, remotes, chart, { namespace })]);
    await s.untilSet('Ready');
    const version = (await s.a.client.request('GET', '/version')).minor;
    for (const [server, monitors] of [
      [s.a, 'true'],
      [s.b, 'false'],
    ]) {
      expect(await server.list('ConfigMap', namespace)).toMatchObject([
        { data: { version, release: `${namespace}/app`, monitors, lookup: 'Namespace' } },
      ]);
      expect(await server.get(`${group}/v1 Thing`, 'thing', namespace)).toBeDefined();
    }
  });

  test('that generates certificates gives each cluster its own, and they are not rewritten', async ({ s, remotes }) => {
    const chart = await remotes.publish(CERTIFICATES);
    const pem = async (name, server = s.a) => Buffer.from((await s.live('Secret', name, server)).data.crt, 'base64');
    const fits = async () =>
      new X509Certificate(await pem('server')).verify(new X509Certificate(await pem('ca')).publicKey);
    await Promise.all([s.cluster('a'), s.cluster('b'), useChart(s, remotes, chart, {}, { prune: true })]);
    await s.untilSet('Ready');
    const ca = await pem('ca');
    expect(ca).not.toEqual(await pem('ca', s.b));
    const writes = s.a.writes(s.id);
    await s.restart('SIGKILL', () => s.a.patch('Secret', 'server', s.id, { metadata: { labels: { tier: 'tin' } } }));
    await s.event('DriftRepaired', '(/metadata/labels/tier)');
    expect(
      s.a
        .writes(s.id)
        .slice(writes.length)
        .filter(({ name }) => name !== s.inventoryName()),
    ).toMatchObject([{ name: 'server' }]);
    await useChart(s, remotes, chart, {}, {}, 'renamed');
    await s.remove();
    await s.until('Applied', { set: 'renamed' });
    expect([await pem('ca'), await fits(), (await s.a.list('ConfigMap', s.id)).length]).toEqual([ca, true, 1]);

    await s.a.delete('Secret', 'server', s.id);
    await s.event('DriftRepaired', 'was deleted');
    expect([ca.equals(await pem('ca')), await fits()]).toEqual([true, true]);
  });

  test('that fails says where, without a secret value', async ({ s, remotes }) => {
    const chart = await remotes.publish({
      'templates/check.yaml': '\n{{ if .Values.token }}{{ fail (print "bad token " .Values.token) }}{{ end }}',
    });
    const valuesFrom = [{ kind: 'Secret', ...(await s.secretRef({ token: 'hunter-4713' }, 'values')) }];
    await Promise.all([
      s.cluster(),
      useChart(s, remotes, chart, { valuesTemplate: '{{toYaml values}}' }, { valuesFrom }),
    ]);
    expect((await s.until('RenderFailed')).message).toMatch(
      /^HelmChart app: .*app\/templates\/check\.yaml:2.*bad token \[hidden\]/,
    );
    await useChart(s, remotes, chart, { valuesTemplate: '\na: {{values.missing}}' });
    await s.until('RenderFailed', { message: 'HelmChart app, valuesTemplate, line 2' });
    expect(await s.visibleText()).not.toContain('hunter-4713');
  });

  test('whose schema refuses a token shows it nowhere, however it was derived, but to --show-secrets', async ({
    s,
    remotes,
  }) => {
    const schema = { additionalProperties: { pattern: '^[a-z]*$' }, properties: { token: { pattern: '^[a-z]*$' } } };
    const chart = await remotes.publish({ ...GREETING, 'values.schema.json': JSON.stringify(schema) });
    const long = `Zq7${randomBytes(548).toString('hex')}Z`;
    const texts = { yaml: '{token: Zq7parsed, Zq7key: X}', encoded: base64('Zq7decoded'), long };
    const valuesFrom = [{ kind: 'Secret', ...(await s.secretRef(texts, 'values')) }];
    await s.cluster();
    for (const [set, valuesTemplate, token] of [
      ['parsed', '{{toYaml (fromYaml values.yaml)}}', 'Zq7parsed'],
      ['decoded', 'token: {{b64dec values.encoded}}', 'Zq7decoded'],
      ['long', 'token: {{values.long}}', long],
    ]) {
      await useChart(s, remotes, chart, { valuesTemplate }, { valuesFrom }, set);
      const { message } = await s.until('RenderFailed', { set });
      expect(message).toContain("at '/token': '[hidden]' does not match pattern '^[a-z]*$'");
      expect(message).toContain('outfitter render --show-secrets');
      const input = manifests(await s.get('ClusterResourceSet', set));
      const render = (...flags) => commandIn(s, ['render', '-f', '-', '--cluster', s.name('a'), ...flags], { input });
      const [hidden, whole] = await Promise.all([render(), render('--show-secrets')]);
      expect(hidden.stderr).toContain('does not match pattern');
      expect(hidden.stderr).not.toContain('Zq7');
      expect(whole.stderr).toContain(`'${token}' does not match pattern '^[a-z]*$'`);
    }
    await s.event('RenderFailed', 'does not match pattern');
    expect(await s.visibleText()).not.toContain('Zq7');
  });

  test('keeps its whole message in a set whose Secret it does not read, though a set that does shares the run', async ({
    own,
    remotes,
  }) => {
    const s = await withCountedHelm(own, remotes);
    const chart = await remotes.publish({
      'templates/a.yaml': '{{ fail (print "bad token " (upper .Values.token)) }}',
    });
    const valuesFrom = [{ kind: 'Secret', ...(await s.secretRef({ token: 'same-4714' }, 'values')) }];
    await s.cluster();
    await useChart(s, remotes, chart, { valuesTemplate: 'token: same-4714' }, {}, 'open');
    await s.until('RenderFailed', { set: 'open', message: 'bad token SAME-4714' });
    await useChart(s, remotes, chart, { valuesTemplate: 'token: {{values.token}}' }, { valuesFrom }, 'secret');
    await s.until('RenderFailed', { set: 'secret', message: 'bad token [hidden]' });
    await useChart(s, remotes, chart, { valuesTemplate: 'token: same-4714' }, { valuesFrom }, 'beside');
    await s.until('RenderFailed', { set: 'beside', message: 'bad token SAME-4714' });
    // The first run might have failed only for generating a value, so the message is that of a second.
    expect(s.runs('template')).toBe(2);
  });

  test.for([
    [
      'a link',
      [{ path: 'app/files/token', type: 'SymbolicLink', linkpath: '/etc/passwd' }],
      'app/files/token is a link',
    ],
    ['a path out of the chart', [{ path: 'app/../../escape', text: 'x' }], 'lies outside the chart'],
    ['a subchart that is no archive', [{ path: 'app/charts/sub.tgz', text: 'x' }], 'not a gzipped archive'],
  ])('with %s is refused', async ([, entries, text], { s, remotes }) => {
    await useChart(s, remotes, await publishRaw(remotes, entries));
    expect((await s.untilSet('FetchFailed')).message).toContain(text);
  });

  test("cannot have its schema read one of the controller's files, and a schema that stays inside is checked", async ({
    s,
    remotes,
  }) => {
    writeTree(remotes.folder, { 'private.json': '{"required": ["contents-of-a-private-file"]}' });
    const text = JSON.stringify({ $ref: `file://${remotes.folder}/private.json` });
    const chart = await publishRaw(remotes, [
      { path: 'app/values.schema.json', text },
      { path: 'app/templates/a.yaml', text: manifests(configMap('settings')) },
    ]);
    await Promise.all([s.cluster(), useChart(s, remotes, chart)]);
    await s.until('Applied');
    const schema = { $ref: '#/definitions/all', definitions: { all: { required: ['needed'] } } };
    await useChart(
      s,
      remotes,
      await remotes.publish({ ...GREETING, 'values.schema.json': JSON.stringify(schema) }, { name: 'checked' }),
    );
    await s.until('RenderFailed', { message: 'needed' });
  });

  test('and its images are redirected by --registry-mirror, to a server that --ca-file vouches for', async ({
    own,
    remotes,
  }) => {
    const mirrors = [`https://charts.invalid/stable=${remotes.url}/charts`, 'quay.io=mirror.example.com/quay'];
    const s = await own({
      flags: [`--ca-file=${remotes.folder}/ca.crt`, ...mirrors.map((one) => `--registry-mirror=${one}`)],
    });
    const chart = await remotes.publish({
      'templates/agent.yaml': manifests(daemonSet('agent', 'quay.io/maker/agent:1')),
    });
    await Promise.all([
      s.cluster(),
      useChart(s, remotes, { ...chart, repository: 'https://charts.invalid/stable/', secretRef: undefined }),
    ]);
    await s.until('Applied');
    expect((await s.live('DaemonSet', 'agent')).spec.template.spec.containers[0].image).toBe(
      'mirror.example.com/quay/maker/agent:1',
    );
  });

  test('with no helm at hand says so', async ({ own, remotes }) => {
    const s = await own({ env: { PATH: remotes.folder } });
    await Promise.all([s.cluster(), useChart(s, remotes, await remotes.publish(GREETING))]);
    await s.until('RenderFailed', { message: 'the program helm is not on the PATH' });
  });

  test.for([3, 4].filter((major) => HELM[major]))(
    'that Helm %i has installed is taken over in place, with no install hook',
    async (major, { s, remotes }) => {
      const files = (data) => ({
        ...settings(data),
        'templates/agent.yaml': manifests(daemonSet('agent')),
        'templates/extra.yaml': `{{ if .Values.extra }}\n${manifests(configMap('extra'))}{{ end }}`,
        'templates/hook.yaml': manifests(configMap('hook', {}, { annotations: { 'helm.sh/hook': 'pre-install' } })),
      });
      const chart = await remotes.publish(files('old: one'));
      const install = [
        'install',
        'app',
        join(remotes.folder, 'charts/app-1.0.0.tgz'),
        '--set=extra=true',
        `--namespace=${s.id}`,
        `--kubeconfig=${s.a.info.kubeconfigFile}`,
      ];
      await mustRun(HELM[major], install, { env: { HOME: remotes.folder, PATH: dirname(HELM[major]) } });
      const { uid, generation } = (await s.live('DaemonSet', 'agent')).metadata;
      await Promise.all([s.cluster(), useChart(s, remotes, chart)]);
      await approval(s, (await untilHeld(s, 'does not give: extra')).id);
      await s.until('Applied');
      await s.event('HelmReleaseTakenOver', 'Do not run helm uninstall');
      expect(await s.event('PruneSkipped')).toMatch(/^Kept ConfigMap extra: the Helm release app has it[^;]*$/);
      await useChart(s, remotes, await remotes.publish(files('new: two'), { version: '2.0.0' }));
      await expect.poll(() => s.data('settings')).toEqual({ new: 'two' });
      expect((await s.live('DaemonSet', 'agent')).metadata).toMatchObject({ uid, generation });
      expect(s.a.writes(`${s.id}/configmaps/hook`)).toEqual([]);
    },
  );
});

import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { crdFiles } from '../../src/api/crds.js';
import { selects } from '../../src/api/selector.js';
import { buildLeaseName } from '../../src/fleet/shard-filter.js';
import { parseObjects } from '../../src/sandbox/seed.js';
import { writeProviderFiles } from '../support/own-chart.js';
import { ROOT } from '../support/paths.js';
import { ACTIONLINT, HELM, PROMTOOL } from '../support/programs.js';
import { mustRun, run } from '../support/run.js';

const CHART = join(ROOT, 'charts/outfitter');
const folder = mkdtempSync(join(tmpdir(), 'outfitter-packaging-'));
afterAll(() => rmSync(folder, { recursive: true }));

const read = (...path) => readFileSync(join(...path), 'utf8');
const helm = (...args) => run(HELM[4], args, { env: { HOME: folder } });
const render = async (...sets): Promise<any[]> =>
  parseObjects((await helm('template', 'outfitter', CHART, ...sets.map((one) => `--set=${one}`))).stdout);
const ofKind = (objects, kind) => objects.find((object) => object.kind === kind);

test("the chart has the package's version and the current CRDs", () => {
  const { version } = JSON.parse(read(ROOT, 'package.json'));
  expect(parse(read(CHART, 'Chart.yaml'))).toMatchObject({ version, appVersion: version });
  expect(
    new Map(readdirSync(join(CHART, 'files/crds')).map((file) => [file, read(CHART, 'files/crds', file)])),
  ).toEqual(crdFiles());
});

test("the lockfile, the changelog and the example workflow have the package's version", () => {
  const { version } = JSON.parse(read(ROOT, 'package.json'));
  const lockfile = read(ROOT, 'package-lock.json');
  expect(JSON.parse(lockfile)).toMatchObject({ version, packages: { '': { version } } });
  expect(lockfile, 'the lockfile must serve with any registry').not.toContain('"resolved"');
  expect(read(ROOT, 'CHANGELOG.md')).toContain(`\n## ${version}\n`);
  expect(read(ROOT, 'examples/gitops/.github/workflows/diff.yaml')).toContain(`/outfitter:${version}\n`);
});

describe.skipIf(!HELM[4])('with Helm', () => {
  test.for([
    ['replica=3', 'replica'],
    ['addons.flanel.enabled=true', 'flanel'],
    ['addons.flannel.version=0.x', 'version'],
    ['shards={East}', 'shards'],
    ['adoptCoreSets=some', 'adoptCoreSets'],
    ['flux.enabled=true,hostNetwork=true', 'flux.nodeCIDRs'],
    ['watchNamespace=a,fleetNamespaces={b}', 'fleetNamespaces needs all namespaces'],
    ['metrics.enabled=false,metrics.alerts.enabled=true', 'need metrics.enabled'],
  ])('the chart refuses %s', async ([set, cause]) => {
    expect(await helm('template', CHART, `--set=${set}`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(cause!),
    });
  });

  test('the options reach the objects', async () => {
    expect((await helm('lint', '--strict', CHART)).code).toBe(0);
    const objects = await render(
      'hostNetwork=true,caBundle=pem,registryMirrors.quay\\.io=mirror.example.com,fleetNamespaces={fleet},adoptCoreSets=none',
      'metrics.serviceMonitor.enabled=true,metrics.alerts.enabled=true,metrics.dashboard.enabled=true',
      'addons.cloud-provider-vsphere.enabled=true,addons.cloud-provider-vsphere.spec.prune=false',
      'addons.cloud-provider-vsphere.extraVersions[0].version=1.38.0',
    );
    const { spec } = ofKind(objects, 'Deployment').spec.template;
    expect(spec).toMatchObject({ hostNetwork: true, dnsPolicy: 'Default' });
    expect(spec.containers[0].args).toEqual(
      expect.arrayContaining([
        '--fleet-namespace=fleet',
        '--registry-mirror=quay.io=mirror.example.com',
        '--ca-file=/etc/outfitter/ca.crt',
      ]),
    );
    expect(JSON.stringify(ofKind(objects, 'ClusterRole'))).not.toContain('addons.cluster');
    expect(
      JSON.parse(objects.find(({ metadata }) => metadata.name === 'outfitter-sets').data['cloud-provider-vsphere']),
    ).toMatchObject({
      prune: false,
      resources: [{ extraVersions: [{ version: '1.38.0' }] }],
      namespaceSelector: {},
      valuesFrom: [{ name: '{{cluster.name}}-vsphere' }],
    });
    expect(ofKind(objects, 'Service').metadata.labels).toMatchObject(
      ofKind(objects, 'ServiceMonitor').spec.selector.matchLabels,
    );
    expect(ofKind(objects, 'PrometheusRule').spec).toEqual(parse(read(CHART, 'files/alerts.yaml')));
  });

  test('the proxy settings reach the container', async () => {
    const containerOf = async (...sets) => ofKind(await render(...sets), 'Deployment').spec.template.spec.containers[0];
    expect(JSON.stringify(await containerOf())).not.toMatch(/proxy|envFrom/i);
    const { args, env, envFrom } = await containerOf(
      'proxy.httpsProxy=http://proxy.example.com:3128,proxy.noProxy=*.example.com\\,10.0.0.0/8',
      'proxy.existingSecret=proxy,proxy.apiServers=true',
    );
    expect(args).toContain('--proxy-api-servers');
    expect(env.slice(3)).toEqual([
      { name: 'HTTPS_PROXY', value: 'http://proxy.example.com:3128' },
      { name: 'NO_PROXY', value: '*.example.com,10.0.0.0/8' },
    ]);
    expect(envFrom).toEqual([{ secretRef: { name: 'proxy' } }]);
  });

  test('values from before there were shards still serve, as with --reuse-values', async () => {
    expect(
      ofKind(await render('shards=null,watchFilter=null,proxy=null,flux=null'), 'Role').rules[1].resourceNames,
    ).toEqual(['outfitter']);
  });

  test("the policy for Flux admits every Pod of the release and Flux's own, also if only flux.enabled is set", async () => {
    const objects = await render('flux.enabled=true,flux.namespace=null,flux.networkPolicy=null,shards={east}');
    const { metadata, spec } = ofKind(objects, 'NetworkPolicy');
    expect(metadata.namespace).toBe('flux-system');
    const pods = objects.filter(({ kind }) => kind === 'Deployment').map((one) => one.spec.template.metadata.labels);
    const admitted = [...pods, { app: 'other' }].map((labels) => selects(spec.ingress[0].from[0].podSelector, labels));
    expect(admitted).toEqual([true, true, false]);
    expect(spec.ingress).toContainEqual({ from: [{ podSelector: {} }] });
    expect(JSON.stringify(ofKind(objects, 'ClusterRole'))).toContain('gitrepositories');
  });

  test("the rights for Flux's sources stay in watchNamespace, and need no policy", async () => {
    const objects = await render('flux.enabled=true,flux.networkPolicy=false,watchNamespace=team,hostNetwork=true');
    const granting = objects.filter(({ rules }) => JSON.stringify(rules ?? []).includes('source.toolkit.fluxcd.io'));
    expect(granting).toMatchObject([{ kind: 'Role', metadata: { namespace: 'team' } }]);
    expect(ofKind(objects, 'NetworkPolicy')).toBeUndefined();
  });

  test('each shard has a Deployment, a Service and a Lease of its own, and shares no Pod and no port', async () => {
    const objects = await render('shards={east,west},watchFilter=blue,hostNetwork=true,metrics.alerts.enabled=true');
    const all = (kind) => objects.filter((object) => object.kind === kind).map(({ spec }) => spec);
    const pods = all('Deployment').map(({ template }) => template);
    const shards = pods.map(({ spec }) => spec.containers[0].args.find((arg) => arg.startsWith('--shard='))?.slice(8));
    expect(shards).toEqual([undefined, 'east', 'west']);
    const selected = (matchLabels) =>
      pods.flatMap(({ metadata }, at) => (selects({ matchLabels }, metadata.labels) ? at : []));
    for (const kind of ['Deployment', 'PodDisruptionBudget', 'Service'])
      expect(all(kind).map(({ selector }) => selected(selector.matchLabels ?? selector))).toEqual([[0], [1], [2]]);
    expect(new Set(pods.flatMap(({ spec }) => spec.containers[0].ports.map((port) => port.containerPort))).size).toBe(
      6,
    );
    expect(ofKind(objects, 'Role').rules[1].resourceNames).toEqual(
      shards.map((shard) => buildLeaseName({ shard, watchFilter: 'blue' })),
    );
    expect(all('PrometheusRule')[0].groups[0].rules.at(-1).expr).toBe('absent(outfitter_leader{shard="west"} == 1)');
  });

  test("the provider's files keep clusterctl's contract", async () => {
    await writeProviderFiles(folder);
    const text = read(folder, 'addon-components.yaml');
    const objects: any[] = parseObjects(text);
    expect(text).not.toMatch(/\$[{$]|helm\.sh/);
    expect(objects.filter(({ kind }) => kind === 'Namespace')).toHaveLength(1);
    expect(new Set(objects.map(({ metadata }) => metadata.labels['cluster.x-k8s.io/provider']))).toEqual(
      new Set(['addon-outfitter']),
    );
    expect(ofKind(objects, 'Deployment').spec.template.spec.containers).toMatchObject([
      {
        name: 'manager',
        image: expect.stringMatching(/^example.com\/outfitter:/),
        args: expect.arrayContaining(['--fleet-namespace=$(POD_NAMESPACE)']),
      },
    ]);
    expect(ofKind(objects, 'Role').rules).toContainEqual({
      apiGroups: ['coordination.k8s.io'],
      resources: ['leases'],
      verbs: ['get', 'update'],
    });
    expect(parse(read(folder, 'metadata.yaml'))).toMatchObject({
      kind: 'Metadata',
      releaseSeries: [1, 2].map((minor) => ({ major: 0, minor, contract: 'v1beta2' })),
    });
  });
});

test.skipIf(!PROMTOOL)("the alerts and the dashboard's queries pass promtool, and a lost leader fires", async () => {
  const queries = JSON.parse(read(CHART, 'files/dashboard.json')).panels.flatMap(({ targets }) => targets);
  const rules = queries.map(({ expr }, index) => ({ record: `panel:${index}`, expr }));
  writeFileSync(join(folder, 'queries.yaml'), JSON.stringify({ groups: [{ name: 'dashboard', rules }] }));
  const alerts = join(CHART, 'files/alerts.yaml');
  expect(await mustRun(PROMTOOL, ['check', 'rules', alerts, join(folder, 'queries.yaml')])).toContain('SUCCESS');
  const [{ alert: alertname, labels, annotations }] = parse(read(alerts)).groups[0].rules;
  const expectations = [
    { alertname, eval_time: '9m', exp_alerts: [] },
    { alertname, eval_time: '19m', exp_alerts: [{ exp_labels: labels, exp_annotations: annotations }] },
  ];
  const tests = [
    {
      interval: '1m',
      input_series: [{ series: 'outfitter_leader', values: '1+0x9 0+0x9' }],
      alert_rule_test: expectations,
    },
  ];
  writeFileSync(join(folder, 'test.yaml'), JSON.stringify({ rule_files: [alerts], tests }));
  expect(await mustRun(PROMTOOL, ['test', 'rules', join(folder, 'test.yaml')])).toContain('SUCCESS');
});

test.skipIf(!ACTIONLINT)('the workflows pass actionlint', async () => {
  const files = ['.github/workflows', 'examples/gitops/.github/workflows'].flatMap((folder) =>
    readdirSync(join(ROOT, folder)).map((file) => join(folder, file)),
  );
  const env = { PATH: `${dirname(ACTIONLINT!)}:${process.env.PATH}` };
  expect(await run(ACTIONLINT, files, { cwd: ROOT, env })).toMatchObject({ code: 0, stdout: '' });
});

import { expect } from 'vitest';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { commandIn } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { startAudited } from '../../support/servers.js';

test.skipIf(!HELM[4])(
  "a HelmChartProxy's set gets the installed release's name and version and takes it over, and a draft is not applied",
  async ({ s, remotes, sandbox }) => {
    // `diff` sees the Clusters of other tests, to which a shared server belongs.
    s.a = await startAudited(sandbox, 'released');
    await s.prepare();
    const files = {
      'templates/a.yaml':
        'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata: {cidrs: "{{ .Values.cidrs }}"}',
    };
    const { repository: repoURL } = await remotes.publish(files);
    await remotes.helm(
      'install',
      'app',
      'charts/app-1.0.0.tgz',
      `--namespace=${s.id}`,
      '--set=cidrs=10.1.0.0/16',
      `--kubeconfig=${s.a.info.kubeconfigFile}`,
    );
    const uid = await s.uid('app');
    await s.cluster('a', { spec: { clusterNetwork: { pods: { cidrBlocks: ['10.1.0.0/16'] } } } });
    const valuesTemplate = 'cidrs: {{ .Cluster.spec.clusterNetwork.pods.cidrBlocks | join "," }}';
    const spec = {
      clusterSelector: { matchLabels: { [s.id]: 'in' } },
      repoURL,
      chartName: 'app',
      namespace: s.id,
      valuesTemplate,
      tlsConfig: { caSecret: { name: 'ca' } },
    };
    const proxy = (name, more) => ({
      apiVersion: 'addons.cluster.x-k8s.io/v1alpha1',
      kind: 'HelmChartProxy',
      metadata: { name },
      spec: { ...spec, ...more },
    });
    const releaseProxy = {
      apiVersion: 'addons.cluster.x-k8s.io/v1alpha1',
      kind: 'HelmReleaseProxy',
      metadata: {
        name: 'app',
        labels: { 'helmreleaseproxy.addons.cluster.x-k8s.io/helmchartproxy-name': s.name('set') },
      },
      spec: { clusterRef: { name: s.name('a') }, releaseName: 'app', namespace: s.id },
    };
    const crds = ['HelmChartProxy', 'HelmReleaseProxy'].map((kind) =>
      standInCrd('addons.cluster.x-k8s.io', kind, ['v1alpha1']),
    );
    await s.apply([
      ...crds,
      releaseProxy,
      proxy(s.name('set'), {}),
      proxy(s.name('draft'), { valuesTemplate: 'a: {{ now }}' }),
    ]);
    const { code, stdout, stderr } = await commandIn(s, ['migrate']);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/draft is not converted:\n +valuesTemplate, line 1/)]);
    expect(stdout).toMatch(/^ +version: 1\.0\.0$[^]*^# # DRAFT from HelmChartProxy[^]*^# +valuesTemplate: .*TODO now/m);
    await s.secretRef({ 'ca.crt': remotes.ca }, 'set-chart');
    const diff = await commandIn(s, ['diff', '-f', '-', '-o', 'json'], { input: stdout });
    expect(
      JSON.parse(diff.stdout).sets[0].groups[0].changes.flatMap(({ fields }) => fields.map(({ path }) => path)),
    ).toEqual(Array(2).fill('metadata.labels[outfitter.cluster.x-k8s.io/managed]'));
    await s.apply(stdout);
    await s.until('Applied');
    expect([await s.uid('app'), await s.data('app')]).toEqual([uid, { cidrs: '10.1.0.0/16' }]);
    expect(await s.get('ClusterResourceSet', 'draft')).toBeUndefined();
  },
);

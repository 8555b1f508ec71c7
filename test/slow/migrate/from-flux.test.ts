// Flux's controllers do not run here. Their stand-in writes what they would, under their field managers and labels.
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { command, folderOf } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { flux } from '../../support/flux-objects.js';
import { kubectlPath, OUTFITTER } from '../../support/paths.js';
import { HELM, KUSTOMIZE, PROGRAMS_PATH } from '../../support/programs.js';
import { run } from '../../support/run.js';
import { configMap, deployment, manifests } from '../../support/scenario.js';
import { startAudited } from '../../support/servers.js';

const ownedBy = (group, name) => ({
  [`${group}.toolkit.fluxcd.io/name`]: name,
  [`${group}.toolkit.fluxcd.io/namespace`]: 'flux-system',
});

const CHART = {
  'templates/a.yaml': `apiVersion: v1
kind: ConfigMap
metadata: {name: app, labels: {{ toJson .Values.standIn }} }
data: {{ toJson .Values.data }}`,
  'templates/hook.yaml': `apiVersion: v1
kind: ConfigMap
metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}`,
  'values.yaml': 'standIn: {}',
};

test.skipIf(!HELM[4] || !KUSTOMIZE)(
  "the script takes Flux's objects over in place, and a field that then leaves the source leaves the object",
  async ({ s, remotes, sandbox }) => {
    s.a = await startAudited(sandbox, 'flux');
    await s.prepare();
    await s.a.createNamespace('flux-system');
    await s.cluster();
    const { repository } = await remotes.publish(CHART);
    const release = flux('HelmRelease', 'app', {
      targetNamespace: s.id,
      chart: { spec: { chart: 'app', version: '1.0.0', sourceRef: { kind: 'HelmRepository', name: 'charts' } } },
      valuesFrom: [{ kind: 'ConfigMap', name: 'values' }],
      values: { data: { zone: 'base' } },
    });
    const charts = flux('HelmRepository', 'charts', { url: repository, certSecretRef: { name: 'access' } });
    const web: any = { ...deployment('web', 0), metadata: { name: 'web', namespace: s.id } };
    const settings = (data) => configMap('settings', data, { namespace: s.id });
    const values = configMap('values', { 'values.yaml': 'data: {old: "1"}' }, { namespace: 'flux-system' });
    const withEnv = structuredClone(web);
    withEnv.spec.template.spec.containers[0].env = [{ name: 'OLD', value: '1' }];
    const files = {
      'base/kustomization.yaml': 'resources: [own.yaml, flux.yaml]',
      'base/own.yaml': manifests(withEnv, settings({ zone: '${zone}', old: '1' })),
      'base/flux.yaml': manifests(release, charts, values),
      'east/kustomization.yaml': manifests({
        resources: ['../base'],
        patches: [
          { target: { kind: 'HelmRelease' }, patch: '- {op: replace, path: /spec/values/data/zone, value: "${zone}"}' },
        ],
      }),
    };
    await remotes.push(files);
    const git = flux('GitRepository', 'repo', {
      url: remotes.gitUrl,
      ref: { branch: 'main' },
      interval: '1s',
      secretRef: { name: 'access' },
    });
    const kustomization = flux('Kustomization', 'infra', {
      sourceRef: { kind: 'GitRepository', name: 'repo' },
      path: './east',
      prune: true,
      postBuild: { substitute: { zone: 'east' } },
    });

    // The stand-in for kustomize-controller.
    const live = { ...release, spec: { ...release.spec, values: { data: { zone: 'east' } } } };
    const applied = [withEnv, settings({ zone: 'east', old: '1' }), live, charts, values];
    const crds = [release, charts, git, kustomization].map(({ apiVersion, kind }) =>
      standInCrd(dirname(apiVersion), kind, [apiVersion.split('/')[1]]),
    );
    const entries = applied.map(({ apiVersion, kind, metadata: { namespace, name } }) => {
      const [v, group = ''] = apiVersion.split('/').reverse();
      return { id: [namespace, name, group, kind].join('_'), v };
    });
    await s.a.apply([...crds, git, { ...kustomization, status: { inventory: { entries } } }]);
    const labelled = applied.map((one) => ({
      ...one,
      metadata: { ...one.metadata, labels: ownedBy('kustomize', 'infra') },
    }));
    const apply = ['apply', '--server-side', '--field-manager=kustomize-controller', '-f', '-'];
    expect((await s.a.kubectl(apply, manifests(...labelled))).stderr).toBe('');

    // The stand-in for helm-controller, which keeps the release in the HelmRelease's namespace.
    const { kubeconfigFile } = s.a.info;
    // It adds its labels after the render, so they are none of the release's values.
    const labelling = await remotes.package({
      ...CHART,
      'values.yaml': JSON.stringify({ standIn: ownedBy('helm', 'app') }),
    });
    const given = JSON.stringify({ data: { zone: 'east', old: '1' } });
    await remotes.helm(
      'install',
      `${s.id}-app`,
      labelling,
      `-n=${s.id}`,
      `--set-json=${given}`,
      `--kubeconfig=${kubeconfigFile}`,
    );
    const managedFields = (await s.live('ConfigMap', 'app')).metadata.managedFields.map((entry) => ({
      ...entry,
      manager: 'helm-controller',
    }));
    await s.a.patch('ConfigMap', 'app', s.id, { metadata: { managedFields } });
    const [stored] = await s.a.list('Secret', s.id, 'owner=helm');
    await s.a.apply(
      {
        ...stored,
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { name: stored.metadata.name, labels: stored.metadata.labels },
      },
      'flux-system',
    );
    await s.a.delete('Secret', stored.metadata.name, s.id);
    const uids = () => Promise.all([s.uid('web', 'Deployment'), s.uid('settings'), s.uid('app'), s.uid('hook')]);
    const before = await uids();

    // The cluster and the checkout give the same sets.
    const cluster = `--cluster=${s.namespace}/${s.name('a')}`;
    const checkout = folderOf({ ...files, 'cluster.yaml': manifests(git, kustomization) });
    const fromCluster = await command(['migrate', '-A', cluster], { kubeconfig: kubeconfigFile });
    const fromFiles = await command(['migrate', '-f', 'cluster.yaml', '--source=repo=.', cluster], { cwd: checkout });
    const documents = ({ stdout }) =>
      stdout
        .replace(/^#.*\n/gm, '')
        .split('---\n')
        .sort();
    expect([fromCluster.stderr, fromFiles.stderr, documents(fromCluster)]).toEqual(['', '', documents(fromFiles)]);

    await command(['migrate', '-A', cluster, '--out=moved'], { kubeconfig: kubeconfigFile, cwd: checkout });
    await s.a.apply(
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'access' }, stringData: remotes.access },
      'flux-system',
    );
    writeFileSync(join(checkout, 'outfitter'), `#!/bin/sh\nexec ${process.execPath} ${OUTFITTER} "$@"\n`, {
      mode: 0o755,
    });
    const env = {
      HOME: checkout,
      KUBECONFIG: kubeconfigFile,
      MANAGEMENT: s.management.info.kubeconfigFile,
      PATH: [checkout, dirname(await kubectlPath()), PROGRAMS_PATH].join(':'),
    };
    const follow = (...answers) =>
      run('moved/migrate.sh', [], { env, cwd: checkout, input: `${answers.join('\n')}\n` });
    // Nothing that is not suspended is deleted.
    expect(await follow('skip', 'skip', 'skip', 'skip', 'skip', 'yes', 'yes')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('condition not met'),
    });
    // No controller runs here to report on the Deployment, which the script waits for.
    await s.a.patch('Deployment', 'web', s.id, { status: { observedGeneration: 100 } }, '/status');
    expect(await follow(...Array(7).fill('yes'))).toMatchObject({ code: 0 });
    expect([await uids(), await s.a.list('Secret', undefined, 'owner=helm'), await s.data('app')]).toEqual([
      before,
      [],
      { zone: 'east', old: '1' },
    ]);
    expect(s.a.writes('toolkit.fluxcd.io')).toEqual([]);

    await remotes.push({ 'base/own.yaml': manifests(web, settings({ zone: '${zone}' })) });
    await s.patch('ConfigMap', 'a-values', { data: { 'values.yaml': '{}' } });
    const state = async () => [
      await s.data('settings'),
      await s.data('app'),
      (await s.live('Deployment', 'web')).spec.template.spec.containers[0].env,
      ...(await Promise.all(
        ['settings', 'app'].map(async (name) =>
          Object.keys((await s.live('ConfigMap', name)).metadata.labels).filter((key) => key.includes('fluxcd')),
        ),
      )),
    ];
    await expect.poll(state).toEqual([{ zone: 'east' }, { zone: 'east' }, undefined, [], []]);
    expect(await uids()).toEqual(before);
  },
);

import { chmodSync, cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { settings } from '../../support/charts.js';
import { command, commandIn, folderOf } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { OUTFITTER, ROOT } from '../../support/paths.js';
import { HELM, PROGRAMS_PATH } from '../../support/programs.js';
import { writeTree } from '../../support/remotes.js';
import { mustRun } from '../../support/run.js';
import { API, configMap, manifests } from '../../support/scenario.js';

const setOf = (s, name, spec) => ({
  apiVersion: API,
  kind: 'ClusterResourceSet',
  metadata: { name: s.name(name) },
  spec: { strategy: 'Reconcile', clusterSelector: { matchLabels: { [s.id]: 'in' } }, targetNamespace: s.id, ...spec },
});

/** Other tests' Clusters lead to the same API server. One with no inventory there would have a Conflict with them. */
async function claimServer(s) {
  await Promise.all([s.cluster(), s.source([configMap('claim')])]);
  await s.set({}, 'claim');
  await s.until('Applied', { set: 'claim' });
}

test("the example workflow's commands comment on a pull request", async () => {
  // Stand-ins for the image and for GitHub's command.
  const cwd = folderOf({
    'bin/outfitter': `#!/bin/sh\nexec "${process.execPath}" "${OUTFITTER}" "$@"`,
    'bin/gh': '#!/bin/sh\ncp "$5" comment.md',
    '.gitconfig': '[user]\nname = Test\nemail = test@example.com\n',
  });
  for (const name of ['outfitter', 'gh']) chmodSync(join(cwd, 'bin', name), 0o755);
  const env = { HOME: cwd, PATH: `${cwd}/bin:${PROGRAMS_PATH}`, GITHUB_STEP_SUMMARY: 'summary.md', PULL_REQUEST: '1' };
  const shell = (script) => mustRun('bash', ['-ec', script], { cwd, env });
  const change = join(cwd, 'change');
  const read = (path) => readFileSync(join(change, path), 'utf8');
  cpSync(join(ROOT, 'examples/gitops'), change, { recursive: true });
  // The sets that have charts are left out, since their repositories are out of reach.
  const withCharts = /^ {2}- (cni|aws|azure|certificates|ingress)\.yaml\n/gm;
  const kustomization = read('fleet/kustomization.yaml').replace(withCharts, '');
  writeTree(change, {
    'fleet/kustomization.yaml': kustomization.replace('resources:\n', '$&  - provider.yaml\n'),
    'fleet/provider.yaml': read('fleet/aws.yaml').split('---\n')[0],
  });
  await shell('cd change && git init && git add --all && git commit --message=Base');
  writeTree(change, {
    'fleet/kustomization.yaml': kustomization,
    'addons/tenant-baseline/addon.yaml': read('addons/tenant-baseline/addon.yaml').replace('apps', 'teams'),
  });
  await shell('git -C change commit --all --message=Change');
  const { steps } = parse(read('.github/workflows/diff.yaml')).jobs.diff;
  for (const { name, run } of steps) if (run && name !== 'Install') await shell(run);
  const comment = read('../comment.md');
  expect(comment).toMatch(
    /`aws` \(removed\)[^]*deletionPolicy: Orphan[^]*delete NetworkPolicy apps\/[^]*create Namespace teams/,
  );
  expect(read('../summary.md')).toBe(comment);
});

test.skipIf(!HELM[4])(
  'diff for seven new sets with charts gives a summary, and details on request',
  async ({ s, remotes }) => {
    const template = settings('{{- range until 100 }}\n  key{{ . }}: value\n{{- end }}');
    const files = Object.fromEntries(
      Object.entries(template).map(([path, text]) => [
        path,
        text.replace('name: settings', 'name: {{ .Release.Name }}'),
      ]),
    );
    const chart = await remotes.publish(files);
    await claimServer(s);
    const sets = [1, 2, 3, 4, 5, 6, 7].map((id) =>
      setOf(s, `set${id}`, { resources: [{ kind: 'HelmChart', name: `app${id}`, chart }] }),
    );
    const diff = (...flags) =>
      commandIn(s, ['diff', '-f', '-', `--ca-file=${remotes.folder}/ca.crt`, ...flags], { input: manifests(...sets) });
    const [summary, details] = await Promise.all([diff(), diff('--details')]);
    const opening = `${s.name('set1')}: 1 cluster would change\n`;
    expect([summary.code, details.code]).toEqual([1, 1]);
    expect(summary.stdout).toMatch(
      new RegExp(`^${opening}[^]*  create ConfigMap ${s.id}/app1\n[^]*--details shows them`),
    );
    expect(summary.stdout.split('\n').length).toBeLessThan(30);
    expect([details.stdout.startsWith(opening), details.stdout.match(/key99: value/g)?.length]).toEqual([true, 7]);
  },
);

test("diff with a Cluster file at a newer Kubernetes version shows the add-on's next version", async ({ s }) => {
  await claimServer(s);
  const { apiVersion, kind, metadata } = await s.get('Cluster', 'a');
  const addon =
    'name: ccm\ndescription: A provider\nversions:\n- {version: 1.0.0, kubernetes: <1.90, values: {v: old}}\n- {version: 1.1.0, kubernetes: ">=1.90", values: {v: new}}';
  const diff = async (version) => {
    const cluster = {
      apiVersion,
      kind,
      metadata: { name: metadata.name, labels: metadata.labels },
      spec: { topology: { version } },
    };
    const cwd = folderOf({
      'all.yaml': manifests(
        cluster,
        setOf(s, 'set', { resources: [{ kind: 'Addon', name: 'ccm', version: '1.x', catalog: 'addons' }] }),
      ),
      'addons/ccm/addon.yaml': addon,
      'addons/ccm/templates/a.yaml.hbs':
        'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ccm}\ndata:\n  v: {{values.v}}',
    });
    return (await commandIn(s, ['diff', '-f', '.'], { cwd })).stdout;
  };
  expect(await Promise.all([diff('v1.20.0'), diff('v1.90.0')])).toEqual([
    expect.stringContaining('v: old'),
    expect.stringMatching(/v: new[^]*as after its upgrade to Kubernetes v1\.90\.0/),
  ]);
});

test('with --base, a removed file deletes its set, and the clusters agree with the offline diff', async ({ s }) => {
  await s.installed([configMap('addon')], { deletionPolicy: 'Delete' });
  const { spec } = await s.get('ClusterResourceSet', 'set');
  const source = configMap(s.name('source'), (await s.get('ConfigMap', 'source')).data);
  const never = setOf(s, 'unapplied', { ...spec, clusterSelector: { matchLabels: { never: 'applied' } } });
  const cwd = folderOf({
    'old/fleet/sets.yaml': manifests(setOf(s, 'set', spec), never),
    'old/fleet/source.yaml': manifests(source),
    'new/fleet/source.yaml': manifests(source),
  });
  const args = ['diff', '-f', 'new/fleet', '--base', 'old', '-o', 'json'];
  const results = await Promise.all([commandIn(s, args, { cwd }), command([...args, '--offline'], { cwd })]);
  for (const { code, stdout } of results) {
    const groups = [{ changes: [{ action: 'delete', object: `ConfigMap ${s.id}/addon` }] }];
    expect([code, JSON.parse(stdout).sets]).toMatchObject([
      1,
      [{ removed: { deletionPolicy: 'Delete' }, groups }, { removed: {} }],
    ]);
  }
});

test.for([
  [['--offline'], 'needs --base'],
  [['--offline', '--base', 'absent'], '--base absent does not exist'],
  [['--offline', '--base', 'fleet/old'], 'must be outside fleet'],
  [['--offline', '--base', '.'], 'is the checkout that has the change'],
  [['-o', 'markdown', '--show-secrets'], 'cannot be used with --show-secrets'],
] as const)('diff %j is refused', async ([flags, message]) => {
  const cwd = folderOf({ 'fleet/old/a.txt': '' });
  expect(await command(['diff', '-f', 'fleet', ...flags], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
});

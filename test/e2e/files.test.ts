import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../src/api/limits.js';
import { lint } from '../../src/commands/lint/lint.js';
import { parseObjects } from '../../src/sandbox/seed.js';
import { describeFinding, readFiles } from '../../src/workspace/files.js';
import { Proposal } from '../../src/workspace/proposal.js';
import { command, folderOf } from '../support/command.js';
import { ROOT } from '../support/paths.js';

const SET = `apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata: {name: network}
spec:
  clusterSelector: {matchLabels: {cni: flannel}}
  strategy: Reconcile
  resources:
    - {kind: Addon, name: agent, version: 1.x, catalog: platform}
    - {kind: ConfigMap, name: extra, template: true}
  patches:
    - target: {name: extra}
      operations: [{op: add, path: /data/patched, value: "yes"}]
`;
const SOURCE = `apiVersion: v1
kind: ConfigMap
metadata: {name: extra}
data:
  a.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: extra}
    data:
      text: |
        Grüße to {{cluster.name}}
        and all
`;
const FILES = {
  'fleet/set.yaml': SET,
  'fleet/source.yaml': SOURCE,
  'fleet/cluster.yaml':
    'apiVersion: cluster.x-k8s.io/v1beta2\nkind: Cluster\nmetadata: {name: east, labels: {cni: flannel}}\n',
  'addons/agent/addon.yaml': 'name: agent\ndescription: An agent\nvalues: {level: 1}\nversions:\n  - version: 1.0.0\n',
  'addons/agent/templates/role.yaml.hbs':
    'apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: agent-{{values.level}}\n',
};
const BESIDE = {
  'kustomization.yaml': 'apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization',
  'values.yaml': 'kind: x',
  'chart/Chart.yaml': '',
  'chart/templates/a.yaml': '{{ a',
};

const edited = (file, from, to) => ({ [file]: FILES[file].replace(from, to) });
const utf16 = (text) => Buffer.from(text.replaceAll('\n', '\r\n'), 'utf16le');
const saved = (form) => Object.fromEntries(Object.entries(FILES).map(([path, text]) => [path, form(text)]));

describe('with no server', () => {
  test.for([
    ['plainly', (text) => text],
    ['with a BOM and CRLF', (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
    ['as UTF-16 by PowerShell', (text) => utf16(`\ufeff${text}`)],
    ['as big-endian UTF-16', (text) => utf16(`\ufeff${text}`).swap16()],
    ['between empty documents', (text) => `---\n# nothing\n---\n${text}---\n\n---`],
  ])('render and lint read files saved %s', async ([, form]: any) => {
    const cwd = folderOf({ ...saved(form), ...BESIDE });
    const [rendered, linted] = await Promise.all([
      command(['render', '-f', '.'], { cwd }),
      command(['lint', '.'], { cwd }),
    ]);
    expect([rendered.stderr, linted]).toEqual([
      '',
      { code: 0, stdout: 'No findings in 1 set, 1 add-on\n', stderr: '' },
    ]);
    const labels = { 'outfitter.cluster.x-k8s.io/managed': 'true' };
    expect(parseObjects(rendered.stdout)).toEqual([
      { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: 'agent-1', labels } },
      {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: 'extra', namespace: 'default', labels },
        data: { patched: 'yes', text: 'Grüße to east\nand all\n' },
      },
    ]);
  });

  test.for([
    [{ 'fleet/source.yaml': Buffer.from(SOURCE, 'latin1') }, [], 'fleet/source.yaml:1: it is not UTF-8 text'],
    [{ 'fleet/set.yaml': utf16(SET) }, [], 'fleet/set.yaml:1: it looks like UTF-16'],
    [
      edited('fleet/source.yaml', 'cluster.name', 'cluster.nme'),
      [],
      'fleet/source.yaml:11: ConfigMap extra, key a.yaml, line 6: cluster.nme is missing',
    ],
    [edited('fleet/cluster.yaml', 'flannel', 'calico'), [], 'network: east has cni=calico, and needs cni=flannel'],
    [{}, ['--cluster=west'], 'there is no Cluster west in the files; there are east'],
    [{ 'fleet/cluster.yaml': null }, [], 'the files hold no Cluster, so the management cluster is needed'],
    [{}, ['-l', 'a==b=c'], 'It must be labels such as'],
  ])('render prints nothing but the cause: %#', async ([changes, flags, cause]: any) => {
    const result = await command(['render', '-f', 'fleet', 'addons', ...flags], {
      cwd: folderOf({ ...FILES, ...changes }),
    });
    expect(result).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(cause) });
  });

  test('render reads standard input, and gives each cluster the version for its Kubernetes', async () => {
    const input = FILES['fleet/cluster.yaml'].replace('cni: flannel', 'cloud: aws');
    const { stdout } = await command(
      [
        'render',
        '-f',
        '-',
        '-f',
        join(ROOT, 'examples/built-in-addons.yaml'),
        '--kubernetes-version=1.33',
        '-o',
        'json',
      ],
      { input },
    );
    expect([JSON.parse(stdout).kind, stdout]).toEqual([
      'List',
      expect.stringContaining('cloud-controller-manager:v1.33.4'),
    ]);
  });

  test('lint fails on an error, on a warning only with --strict, and on a path that holds nothing', async () => {
    const cwd = folderOf({ ...FILES, 'empty/a.yaml': '' });
    const results = await Promise.all(
      [['fleet'], ['fleet', '--strict'], ['fleet/set.yaml', '--catalog=platform=addons'], ['empty']].map((args) =>
        command(['lint', ...args], { cwd }),
      ),
    );
    expect(results).toMatchObject([
      { code: 0, stdout: expect.stringMatching(/^fleet\/set.yaml:8: warning: AddonCatalog platform/) },
      { code: 1 },
      {
        code: 1,
        stdout: expect.stringMatching(
          /^fleet\/set.yaml:9: error: ConfigMap extra of namespace default is not in the files/,
        ),
      },
      { code: 1, stderr: expect.stringContaining('nothing to check') },
    ]);
  });

  test('catalog lists and shows the built-in add-ons', async () => {
    const [list, show, unknown] = await Promise.all(
      [['list'], ['show', 'flannel'], ['show', 'flanel']].map((args) => command(['catalog', ...args])),
    );
    expect(list.stdout).toMatch(/^flannel +0\.28\.9 +Flannel/m);
    expect(show.stdout).toMatch(/backend: "vxlan"\n +How packets travel[^]*name: flannel, version: "0\.28\.9"/);
    expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining('which has aws-ebs-csi-driver') });
  });
});

async function findingsIn(...paths) {
  const proposal = new Proposal(await readFiles(paths, DEFAULT_LIMITS), 'default');
  return lint(proposal, new Map(), DEFAULT_LIMITS);
}

test.for([
  ['fleet/set.yaml', '  strategy', ' strategy', ':6: invalid YAML'],
  ['fleet/set.yaml', 'v1alpha1', 'v1', ':1: ClusterResourceSet network: apiVersion: must be'],
  ['fleet/set.yaml', 'kind: ClusterResourceSet', 'kind: AddonSet', ':2: AddonSet network: kind: must be one of'],
  [
    'fleet/set.yaml',
    'patches',
    'patch',
    ':10: ClusterResourceSet network: spec.patch: there is no such field. Is it patches?',
  ],
  [
    'fleet/set.yaml',
    'version: 1.x, ',
    '',
    ':8: ClusterResourceSet network: spec.resources[0]: an Addon must give a version',
  ],
  ['fleet/set.yaml', '1.x', '2.x', ':8: Addon agent: no version is in "2.x"'],
  [
    'fleet/set.yaml',
    'target: {name: extra}',
    'target: {name: other}',
    ":11: The set's patches[0]: no rendered object matches",
  ],
  ['fleet/set.yaml', '  patches', '  dependsOn: [{name: network}]\n  patches', ':10: dependsOn forms a cycle'],
  [
    'fleet/set.yaml',
    '  patches',
    '  rollout:\n    waves:\n      - {name: a, clusterSelector: {matchLabels: {a: b}}}\n  patches',
    ':12: wave a has none of the Clusters',
  ],
  ['fleet/source.yaml', '{{cluster.name}}', '{{#if a}}', ':12: ConfigMap extra, key a.yaml, line 7: invalid template'],
  ['fleet/source.yaml', 'a.yaml: |', 'a.yaml:', ':5: ConfigMap extra: data.a.yaml: must be a text'],
  ['fleet/cluster.yaml', 'flannel', 'yes', ':3: Cluster east: metadata.labels.cni: must be a string'],
  ['addons/agent/addon.yaml', '1.0.0', '"1.0"', ':5: versions.0.version: must be a version'],
  ['addons/agent/templates/role.yaml.hbs', 'values.level', 'addon.nme', ':4: addon.nme is missing'],
  ['addons/agent/templates/role.yaml.hbs', 'metadata:', 'metadata', ':3: invalid YAML'],
])('lint gives one finding, with its line, for %s with %j as %j', async ([file, from, to, finding]) => {
  const folder = folderOf({ ...FILES, ...edited(file, from, to) });
  expect((await findingsIn(folder)).map(describeFinding)).toEqual([
    expect.stringContaining(join(folder, file) + finding),
  ]);
});

test.for([
  'addons',
  'examples/gitops',
  'examples/staged-rollout.yaml',
  'examples/helm-chart.yaml',
  'examples/vsphere.yaml',
  'examples/per-cluster-credentials.yaml',
  'examples/apply-once.yaml',
])('lint finds no error in %s', async (path) => {
  expect((await findingsIn(join(ROOT, path))).filter(({ severity }) => severity === 'error')).toEqual([]);
});

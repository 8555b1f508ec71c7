import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { lint, suggestions } from '../../../src/commands/lint/lint.js';
import { readFiles } from '../../../src/workspace/files.js';
import { NO_OBJECTS } from '../../../src/workspace/fleet-objects.js';
import { FROM_SCRATCH, renderPreview } from '../../../src/workspace/preview.js';
import { Proposal } from '../../../src/workspace/proposal.js';
import { Workspace } from '../../../src/workspace/workspace.js';
import { folderOf } from '../../support/command.js';

const SECRET = 'hunter2-password';
const CLUSTER = 'apiVersion: cluster.x-k8s.io/v1beta2\nkind: Cluster\nmetadata: {name: east, labels: {a: b}}';

/** A set with one template, whose `value` is on line 4 of the template and line 14 of the file. */
async function proposalOf({ value = '1', entry = '', spec = '', cluster = '' }) {
  const text = `apiVersion: v1
kind: Secret
metadata: {name: cloud, labels: {outfitter.cluster.x-k8s.io/values: "true"}}
stringData: {password: ${SECRET}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: extra}
data:
  a.yaml: |
    apiVersion: v1
    kind: Thing
    metadata: {name: a}
    spec: ${value}
---
apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata: {name: network}
spec:
  clusterSelector: {matchLabels: {a: b}}
  valuesFrom: [{kind: Secret, name: cloud}]
  resources:
    - {kind: ConfigMap, name: extra, template: true}
    ${entry && `- ${entry}`}
  ${spec}
  strategy: Reconcile
---
${cluster}`;
  return new Proposal(await readFiles([folderOf({ 'all.yaml': text })], DEFAULT_LIMITS), 'default');
}

const BAD_PATCH = 'patches: [{target: {name: b}, operations: [{op: remove, path: /spec}]}]';

test('lint names the field and the line of an invalid window', async () => {
  const windows = '[{schedule: "0 2 * * SAT", duration: 4h, timeZone: Europe/Berln}]';
  const proposal = await proposalOf({ spec: `rollout: {waves: [{name: all, windows: ${windows}}]}` });
  expect(await lint(proposal, new Map(), DEFAULT_LIMITS)).toMatchObject([
    { severity: 'error', line: 25, message: expect.stringContaining('the timeZone "Europe/Berln" is not') },
  ]);
});

test.for([
  ['a misspelt name', { value: '{{cluster.nme}}' }, 'error 14', 'error 14'],
  ['a missing value', { value: '{{values.size}}' }, '', 'error 14'],
  ['a call with no result', { value: '{{lookup cluster "a"}}' }, '', 'error 14'],
  ['a name that a provider sets', { value: '{{infrastructure.spec}}' }, '', 'warning 14'],
  ['`required`, whatever its words', { value: '{{required values.a "infrastructure is missing"}}' }, '', 'error 14'],
  ['invalid YAML', { value: 'a: b' }, 'error 14', 'error 14'],
  ['a patch that matches nothing', { spec: BAD_PATCH }, 'error 25', 'error 25'],
  ['a missing ConfigMap', { entry: '{kind: ConfigMap, name: gone}' }, 'error 24', 'error 24'],
  ['a missing Secret', { entry: '{kind: Secret, name: gone}' }, 'warning 24', 'warning 24'],
  ['a missing add-on', { entry: '{kind: Addon, name: a, version: 1.x}' }, 'error 24', 'error 24'],
  ['a missing catalog', { entry: '{kind: Addon, name: a, version: 1.x, catalog: b}' }, 'warning 24', 'warning 24'],
])('the severity and line of %s, on the sample and on a Cluster', async ([, given, onSample, onCluster]: any) => {
  const found = async (cluster) => {
    const findings = await lint(await proposalOf({ ...given, cluster }), new Map(), DEFAULT_LIMITS);
    return findings.map(({ severity, line }) => `${severity} ${line}`).join();
  };
  expect([await found(''), await found(CLUSTER)]).toEqual([onSample, onCluster]);
});

test.for([
  ['a secret value', '{{required values.a values.password}}', SECRET],
  ['text computed from a secret value', '{{required values.a (b64enc (b64enc values.password))}}', btoa(btoa(SECRET))],
  ['a secret value that the template spells', `{{required values.a "not ${SECRET}"}}`, SECRET],
])('a problem has its origin as data, and no field of it holds %s', async ([, value, secret]) => {
  const proposal = await proposalOf({ value, cluster: CLUSTER });
  const settings: any = { proposal, live: NO_OBJECTS, limits: DEFAULT_LIMITS, named: new Map() };
  const request: any = { ...FROM_SCRATCH, set: proposal.sets[0], cluster: proposal.clusters[0] };
  const { result } = await new Workspace({ ...settings, clock: Date.now }).renderer.render(request);
  expect(result).toMatchObject({
    origin: { entry: { kind: 'ConfigMap', name: 'extra' }, file: 'a.yaml', line: 4 },
    detail: expect.stringContaining('[hidden]'),
  });
  expect(JSON.stringify(result)).not.toContain(secret);
});

test.for(['Secret', 'secret', 'Secrets'])('render hides the data of a %s', async (kind) => {
  const value = `{}\n    ---\n    {apiVersion: v1, kind: ${kind}, metadata: {name: b}, stringData: {pin: open-sesame}}`;
  const proposal = await proposalOf({ value, cluster: CLUSTER });
  const workspace = new Workspace({
    clock: Date.now,
    proposal,
    live: NO_OBJECTS,
    limits: DEFAULT_LIMITS,
    named: new Map(),
  } as any);
  const [pair] = workspace.fleet.pairsOfCluster(proposal.clusters[0]!);
  const shown = JSON.stringify(await renderPreview(workspace, pair!, { showSecrets: false, note: () => {} }));
  expect([shown.includes('"pin":"[hidden]"'), shown.includes('open-sesame')]).toEqual([true, false]);
});

test('a null in a merge is kept, with a note on kubectl apply', async () => {
  const proposal = await proposalOf({ spec: 'patches: [{target: {name: a}, merge: {list: [{a: null}]}}]' });
  expect(proposal.sets[0]?.spec.patches?.[0]?.merge).toEqual({ list: [{ a: null }] });
  expect(suggestions(proposal)).toMatchObject([{ line: 25, message: expect.stringContaining('--server-side') }]);
});

test.for([
  ['a variable that a set may give', '${size}', []],
  ['a misspelt kind', '{}\n---\n{apiVersion: v1, kind: pod, metadata: {name: b}}', ['Did you mean Pod?']],
  ['a malformed variable', '${size[0]}', ['is malformed']],
  ['a misspelt name in a template', '${typo}', ['substitute.typo, line 1: cluster.nme is missing']],
])('%s in an add-on, on the sample', async ([, value, causes]: any) => {
  const folder = folderOf({
    'a/addon.yaml': '{name: a, description: A, substitute: {typo: "{{cluster.nme}}"}, versions: [{version: 1.0.0}]}',
    'a/templates/a.yaml': `apiVersion: v1\nkind: Thing\nmetadata: {name: a}\nspec: ${value}`,
  });
  const findings = await lint(
    new Proposal(await readFiles([folder], DEFAULT_LIMITS), 'default'),
    new Map(),
    DEFAULT_LIMITS,
  );
  expect(findings.map(({ message }) => message)).toEqual(causes.map((cause) => expect.stringContaining(cause)));
});

const OBJECT = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n';
const checks = (check) => `healthChecks: [${check}]`;

test.for([
  ['a file that has become empty', { 'app/a.yaml': '' }, '', 'error', 'its folder gives no object'],
  [
    'an object twice',
    { 'app/b.yaml': `${OBJECT}data: {a: b}` },
    '',
    'error',
    'ConfigMap a is also in app/a.yaml, line 1',
  ],
  ['a forgotten substitute', { 'app/a.yaml': `${OBJECT}data:\n  a: \${b:=c}` }, '', 'note', 'has ${b:=c}, which stays'],
  [
    'a check for no object',
    {},
    checks('{apiVersion: v1, kind: configmap, current: "true"}'),
    'warning',
    'matches no object',
  ],
  ...[
    ['apps/v1', 'Deploymnet', 'b.yaml, line 1: Deploymnet b is not served in apps/v1. Did you mean Deployment?'],
    ['v1', 'configmap', 'Did you mean ConfigMap?'],
    ['v1', 'Secrets', 'Did you mean Secret?'],
    ['v1', 'Endpoint', 'Did you mean Endpoints?'],
    ['networking.k8s.io/v1', 'NetworkPolicies', 'Did you mean NetworkPolicy?'],
    ['storage.k8s.io/v1', 'StorageClasses', 'Did you mean StorageClass?'],
    ['v1', 'Deployment', 'Did you mean Deployment in apps/v1?'],
    ['apps', 'Deployment', 'Did you mean Deployment in apps/v1?'],
    ['app/v1', 'daemonsets', 'Did you mean DaemonSet in apps/v1?'],
    ['rbac.authorisation.k8s.io/v1', 'Role', 'Did you mean Role in rbac.authorization.k8s.io/v1?'],
    ['extensions/v1beta1', 'Ingress', 'Did you mean Ingress in networking.k8s.io/v1?'],
    ['apps/v1', 'Service', 'Did you mean Service in v1?'],
    ['policy/v1beta1', 'PodSecurityPolicy', 'Kubernetes 1.25 dropped it'],
    ['apps/v1beta2', 'Deployment', 'Kubernetes 1.16 dropped it'],
    ['flowcontrol.apiserver.k8s.io/v1beta3', 'FlowSchema'],
    ['events.k8s.io/v1', 'Event'],
    ['rbac.authorization.k8s.io/v1', 'RoleBinding'],
    ['gateway.networking.k8s.io/v1', 'Gateway'],
    ['serving.knative.dev/v1', 'Service'],
    ['scheduling.k8s.io/v1alpha1', 'Workload'],
  ].map(([apiVersion, kind, text]) => {
    const files = { 'app/b.yaml': `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: {name: b}` };
    return [`a ${kind} in ${apiVersion}`, files, '', text && 'warning', text ?? ''] as const;
  }),
  ['a check with self', {}, checks('{apiVersion: v1, kind: ConfigMap, current: self.ok}'), 'error', 'there is no self'],
  ['a file that Git ignores', { 'app/Chart.yaml': 'name: a', '.gitignore': 'Chart.yaml' }, '', undefined, ''],
] as const)('a Directory with %s', async ([, files, spec, severity, text]) => {
  const root = folderOf({
    'app/a.yaml': OBJECT,
    ...files,
    'set.yaml': `apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata: {name: app}
spec:
  strategy: Reconcile
  clusterSelector: {matchLabels: {a: b}}
  resources: [{kind: Directory, name: app, sourceRef: {kind: GitRepository, name: all}, path: app}]
  ${spec}`,
  });
  execFileSync('git', ['init', '--quiet', root]);
  const proposal = new Proposal(await readFiles([`${root}/set.yaml`], DEFAULT_LIMITS), 'default');
  const finding = { severity, message: expect.stringContaining(text) };
  expect(await lint(proposal, new Map(), DEFAULT_LIMITS)).toMatchObject(severity ? [finding] : []);
});

test.for([
  [
    'a misspelt dependsOn',
    { spec: 'dependsOn: [{name: netwrok}]' },
    ['warning 25: no set in the files is named netwrok'],
  ],
  ["a dependsOn on another namespace's set", { spec: 'dependsOn: [{name: cni, namespace: fleet}]' }, []],
  [
    'kind: cluster',
    { cluster: CLUSTER.replace('kind: Cluster', 'kind: cluster') },
    ['error 29: cluster east: kind: must be Cluster'],
  ],
  [
    'kind: Configmap',
    { cluster: 'apiVersion: v1\nkind: Configmap\nmetadata: {name: a}' },
    ['error 29: Configmap a: kind: must be ConfigMap'],
  ],
  ["another group's kind", { cluster: 'apiVersion: example.com/v1\nkind: cluster\nmetadata: {name: a}' }, []],
])('what lint says of %s', async ([, given, expected]: any) => {
  const findings = await lint(await proposalOf(given), new Map(), DEFAULT_LIMITS);
  expect(findings.map(({ severity, line, message }) => `${severity} ${line}: ${message.split(',')[0]}`)).toEqual(
    expected,
  );
});

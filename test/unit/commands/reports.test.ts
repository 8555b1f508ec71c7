import { expect, test } from 'vitest';
import { diffText } from '../../../src/commands/diff/text.js';
import { detectStyle, wrap } from '../../../src/commands/shared/terminal.js';
import { statusText } from '../../../src/commands/status/text.js';
import { diffFields } from '../../../src/reports/field-changes.js';
import { buildFleetReport } from '../../../src/reports/fleet-report.js';
import { UNMASKED } from '../../../src/workspace/masks.js';

const plain = detectStyle({} as any, {});
const SETS = ['flannel', 'cloud-provider-aws', `a-set-with-${'a-very-'.repeat(12)}long-name`];

function troubleOf(index, set) {
  if (index % 50 === 0)
    return [
      'ClusterUnreachable',
      `The API server at https://10.0.0.${index}:6443 cannot be reached: connection refused`,
    ];
  if (set === 'flannel' && index % 7 === 0)
    return ['Unhealthy', `DaemonSet kube-flannel/kube-flannel-ds: ${index % 3} of 5 pods ready`];
  if (set !== 'flannel' && index % 11 === 0)
    return ['SourceNotFound', `valuesFrom: Secret edge-${index}-cloud does not exist in namespace n`];
  return ['Applied', ''];
}

function fleetOf(size): any {
  const indexes = Array.from({ length: size }, (_, index) => index);
  const metadata = (name) => ({ namespace: 'n', name, labels: { in: 'yes' }, generation: 1 });
  const bindingOf = (index, set) => {
    const [reason, message] = troubleOf(index, set);
    const conditions = [{ type: 'Ready', status: reason === 'Applied' ? 'True' : 'False', reason, message }];
    const resources = [{ kind: 'Addon', name: set, version: `1.${30 + (index % 6)}.0`, applied: true }];
    return {
      metadata: metadata(`${index}-${set}`),
      spec: { clusterName: `edge-${index}`, setName: set },
      status: { observedGeneration: 1, appliedRevision: 'r', conditions, resources },
    };
  };
  return {
    clusters: indexes.map((index) => ({ metadata: metadata(`edge-${index}`) })),
    sets: SETS.map((name) => ({
      metadata: metadata(name),
      spec: { strategy: 'Reconcile', clusterSelector: { matchLabels: { in: 'yes' } }, resources: [] },
      status: { observedGeneration: 1, revision: 'r' },
    })),
    bindings: indexes.flatMap((index) => SETS.map((set) => bindingOf(index, set))),
    catalogs: [],
    namespaces: [],
  };
}

test('the status of 300 clusters is a summary and three causes, in 80 columns', () => {
  const report = buildFleetReport(fleetOf(300), { namespace: 'n', sets: [], explain: false });
  const lines = statusText(report, plain, false).split('\n');
  expect(lines[0]).toBe('3 sets on 300 clusters: 228 ready, 72 failed');
  expect(report.failures.map(({ reason, clusters }) => [reason, clusters.length])).toEqual([
    ['Unhealthy', 42],
    ['SourceNotFound', 27],
    ['ClusterUnreachable', 6],
  ]);
  expect([lines.length < 30, lines.filter((line) => line.length > 80)]).toEqual([true, []]);
  expect(statusText(report, plain, true)).toMatch(/^edge-299 +1\.35\.0/m);
});

test('colour is for a terminal alone, and a message cannot steer one', () => {
  const painted = (stream, env) => detectStyle(stream, env).paint('red', 'a');
  expect([painted({ isTTY: true }, {}), painted({ isTTY: true }, { NO_COLOR: '1' }), painted({}, {})]).toEqual([
    '\x1b[31ma\x1b[0m',
    'a',
    'a',
  ]);
  expect(wrap(`\x1b[2J ${'x'.repeat(90)} end`, plain, 2)).toEqual([
    '  ?[2J',
    `  ${'x'.repeat(78)}`,
    `  ${'x'.repeat(12)} end`,
  ]);
});

test.for([
  [{ a: 'one\ntwo\nthree\n' }, { a: 'one\n2\nthree\n' }, [{ path: 'a', lines: ['- two', '+ 2'] }]],
  [{ args: ['--a', '--b'] }, { args: ['--a', '--new', '--b'] }, [{ path: 'args', lines: ['+ - --new'] }]],
  [
    { c: [{ name: 'a', v: 1 }] },
    { c: [{ name: 'b' }, { name: 'a', v: 2 }] },
    [
      { path: 'c[a].v', lines: ['- 1', '+ 2'] },
      { path: 'c[b]', lines: ['+ name: b'] },
    ],
  ],
  [{ 'a.b/c': 1 }, { 'a.b/c': '1' }, [{ path: '[a.b/c]', lines: ['- 1', '+ "1"'] }]],
  [
    { c: [{ name: 'a' }, { name: 'b' }] },
    { c: [{ name: 'b' }, { name: 'a' }] },
    [{ path: 'c', lines: ['- - name: a', '+ - name: a'] }],
  ],
])('the change from %j to %j', ([before, after, changes]: any) => {
  expect(diffFields(before, after, UNMASKED)).toEqual(changes);
});

test('a diff that differs on each of 300 clusters stays short, and hides no deletion', () => {
  const made = (index) => ({
    action: 'create',
    object: 'ConfigMap a',
    fields: [{ path: '', lines: ['+ kind: ConfigMap', `+ cidr: ${index}`] }],
  });
  const groups = Array.from({ length: 300 }, (_, index) => ({
    clusters: [`edge-${index}`],
    changes: [made(index), ...(index === 299 ? [{ action: 'delete', object: 'DaemonSet cni' }] : [])],
  }));
  const sets: any = [{ name: 'set', groups, unchanged: [], notes: [], problems: [], unreachable: [] }];
  const text = diffText(sets, plain, 'auto');
  expect(text.split('\n').length).toBeLessThan(45);
  expect(text).toMatch(
    /On edge-299[^]*delete DaemonSet cni[^]*295 more clusters[^]*300 clusters would change, 1 would have objects deleted/,
  );
  expect(diffText(sets, plain, 'wide').match(/kind: ConfigMap/g)).toHaveLength(300);
});

test('the status of 123 sets says each thing once, and the worst first', () => {
  const fleet = fleetOf(0);
  const fault = (type) => ({
    type,
    status: 'False',
    reason: 'FetchFailed',
    message: 'AddonCatalog git has no commit yet',
  });
  fleet.sets = Array.from({ length: 123 }, (_, index) => ({
    ...fleet.sets[0],
    metadata: { ...fleet.sets[0].metadata, name: `set-${index}` },
    status: { observedGeneration: 1, conditions: index < 60 ? [] : [fault('Ready'), fault('ResourcesApplied')] },
  }));
  const text = statusText(buildFleetReport(fleet, { namespace: 'n', sets: [], explain: false }), plain, false);
  expect(text.split('\n').length).toBeLessThan(45);
  expect(text).toMatch(/^SET .*\nset-60 /m);
  expect(text.match(/has no commit yet/g)).toHaveLength(1);
  expect(text).toContain('and 58 more: FetchFailed');
});

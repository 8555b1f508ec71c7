import { expect, test, vi } from 'vitest';
import { historyText } from '../../../src/commands/history/text.js';
import { pastTime } from '../../../src/commands/shared/flag-values.js';
import { versionSamples } from '../../../src/controllers/metrics.js';
import { historyAfter } from '../../../src/history/entries.js';
import { ChangeJournal } from '../../../src/history/journal.js';
import { collectHistory } from '../../../src/history/query.js';
import { diffRevisions } from '../../../src/reports/revision-diff.js';
import { parseVersionQuery } from '../../../src/reports/version-query.js';
import { versionsInUse } from '../../../src/reports/versions-in-use.js';

const CNI = { kind: 'Addon', name: 'cni' };
const [EARLY, NOW] = ['2026-03-01T01:00:00Z', '2026-03-01T02:00:00Z'];
const at = (revision, version?, lastAppliedTime?): any => ({
  revision,
  entries: [{ ...CNI, version, lastAppliedTime }],
  objects: [],
});
const did = (action, name = 'a', note?): any => ({ action, object: { apiVersion: 'v1', kind: 'Secret', name }, note });
const inputs = (more = {}) => ({ revision: '', shared: {}, own: {}, kubernetes: [], ...more });
const sync = (before, after, more = {}): any => ({
  now: NOW,
  before,
  after,
  desired: after,
  isComplete: true,
  changes: [did('update')],
  secrets: [],
  ...more,
});

test.for([
  ['Install', 'The set was installed', sync({ entries: [] }, at('a'))],
  [
    'NewRevision',
    'Changed: spec.values',
    sync(at('a'), at('b'), { lastInputs: inputs(), inputs: inputs({ shared: { 'spec.values': '1' } }) }),
  ],
  ['NewRevision', 'The binding pins it', sync(at('a'), at('b'), { assignedBy: 'pin' })],
  ['Rollback', 'Returned to', sync(at('b'), at('a'), { assignedBy: 'rollback' })],
  [
    'Rollback',
    'could not be applied',
    sync({ revision: 'a', entries: [{ ...CNI, applied: false }] }, at('a'), { lastInputs: inputs(), inputs: inputs() }),
  ],
  ['ClusterInputs', 'not known', sync(at('a'), at('a'), { assignedBy: 'rollback' })],
  [
    'KubernetesUpgrade',
    'from v1.33.0 to v1.34.0',
    sync(at('a'), at('a'), {
      lastInputs: inputs({ kubernetes: ['v1.33.0'] }),
      inputs: inputs({ kubernetes: ['v1.34.0'] }),
    }),
  ],
  ['KubernetesUpgrade', 'Another add-on version', sync(at('a', '1.0.0'), at('a', '2.0.0'))],
])('the cause is %s: %s', ([reason, message, given]: any) => {
  expect(historyAfter([], given)).toMatchObject([{ reason, message: expect.stringContaining(message) }]);
});

test.for([
  ['is at rest', sync(at('a', '1.0.0'), at('a', '1.0.0'))],
  ['learns a version that was not recorded', sync(at('a'), at('a', '1.0.0'))],
  ['gets a revision that changes nothing here', sync(at('a'), at('b'))],
  ['is held', sync(at('a', '1.0.0'), at('b', '2.0.0'), { isComplete: false })],
])('a sync that %s adds no entry', ([, given]: any) => {
  expect(historyAfter([], { ...given, changes: [] })).toEqual([]);
});

test('a change in steps is one entry, a retry leaves it alone, and giving it up is a rollback', () => {
  const [old, next] = [at('a', '1.0.0'), at('b', '2.0.0')];
  const step = sync(old, old, { desired: next, isComplete: false, now: EARLY });
  const begun = historyAfter([], step);
  expect(begun).toMatchObject([{ incomplete: true, versions: [{ from: '1.0.0', to: '2.0.0' }] }]);
  expect(historyAfter(begun, { ...step, now: NOW })).toEqual(begun);
  expect(historyAfter(begun, sync(old, next, { changes: [did('create', 'b')] }))).toMatchObject([
    { time: NOW, firstTime: EARLY, previousRevision: 'a', objectCount: 2, incomplete: undefined },
  ]);
  expect(historyAfter(begun, sync(old, old))[1]).toMatchObject({
    reason: 'Rollback',
    previousRevision: 'b',
    versions: [{ from: '2.0.0', to: '1.0.0' }],
  });
});

test('the history is bounded, hides secrets, and repairs do not push out upgrades', () => {
  let history: any[] = [];
  const changes = Array.from({ length: 40 }, (_none, index) => did('update', `hunter2-${index}`));
  for (let n = 0; n < 12; n++)
    history = historyAfter(history, sync(at(`${n}`), at(`${n + 1}`), { changes, secrets: ['hunter2'] }));
  const upgrades = history;
  for (let n = 0; n < 30; n++) {
    const repair = did('repair', `object-${Math.min(n, 20)}`, 'was deleted');
    history = historyAfter(history, sync(at('12'), at('12'), { changes: [repair] }));
  }
  expect([upgrades.length, upgrades[0].revision, upgrades[0].objects.length]).toEqual([10, '3', 5]);
  expect(history.slice(0, 10)).toEqual(upgrades);
  expect(history.slice(10).map(({ count }) => count)).toEqual([undefined, undefined, undefined, undefined, 10]);
  expect(JSON.stringify(history)).not.toContain('hunter2');
});

test('the journal remembers a change until it is written, and recovers one that a crash left unreported', () => {
  const pair = { set: { namespace: 'n', name: 's' }, cluster: { namespace: 'n', name: 'c' } };
  const [old, next] = [at('a', '1.0.0', '2026-02-01T00:00:00Z'), at('b', '2.0.0', EARLY)];
  const binding: any = { status: { appliedRevision: 'a', resources: old.entries } };
  const atRest = sync(next, next, { changes: [] });
  const [running, restarted, moved] = [new ChangeJournal(), new ChangeJournal(), new ChangeJournal()];
  running.record({ pair, binding }, old, sync(old, next));
  running.record({ pair, binding }, next, atRest);
  expect(running.unwritten(pair)).toMatchObject([{ time: NOW, objectCount: 1 }]);
  restarted.record({ pair, binding }, next, atRest);
  expect(restarted.unwritten(pair)).toMatchObject([{ time: EARLY, versions: [{ from: '1.0.0', to: '2.0.0' }] }]);
  moved.record({ pair, binding: {} as any }, next, atRest);
  expect(moved.unwritten(pair)).toBeUndefined();
});

test('history filters by namespace and time, and prints one change to many clusters once', () => {
  const change = (time) => ({ time, reason: 'NewRevision', message: `At \x1b${time}`, objectCount: 0 });
  const bindings: any[] = ['one', 'two'].map((namespace) => ({
    metadata: { namespace },
    spec: { clusterName: 'edge', setName: 'net', setNamespace: 'fleet' },
    status: { history: [change(EARLY), change(NOW)] },
  }));
  expect(collectHistory({ bindings }, { namespace: 'one', since: Date.parse(NOW) })).toMatchObject([
    { cluster: 'edge', set: 'fleet/net', time: NOW },
  ]);
  const text = historyText(
    collectHistory({ bindings }, { namespace: 'fleet' }),
    { width: 120, paint: (_, t) => t },
    false,
    Date.now,
  );
  expect(text.match(/net on 2 clusters\n {2}At \?.*\n {2}On one\/edge, two\/edge/g)).toHaveLength(2);
});

test('--since takes days, durations and times', ({ onTestFinished }) => {
  vi.setSystemTime(NOW);
  onTestFinished(() => void vi.useRealTimers());
  expect(['1h', '1d1h', EARLY].map((text) => Date.parse(EARLY) - pastTime(text))).toEqual([0, 86_400_000, 0]);
  for (const text of ['', '12', '0s', '1dx', 'yesterday', '2026-13-01', '2026-02-30', '2026-02-29T10:00:00Z'])
    expect(() => pastTime(text)).toThrow('12h');
});

test.for([
  ['cilium', ['1.17.0-rc.1', '1.16.10', 'v1.16.3']],
  ['1.16.3', ['v1.16.3']],
  ['cilium@1.16', ['1.16.10', 'v1.16.3']],
  ['cni=v1.16.10', ['1.16.10']],
  ['cilium:1.17', ['1.17.0-rc.1']],
  ['cilium <1.16.4', ['v1.16.3']],
  ['cilium>=1.16.4', ['1.17.0-rc.1', '1.16.10']],
  ['calico@1.16', []],
  ['cilium@newest', undefined],
  ['1.2.3.4', undefined],
  ['cilium@', undefined],
])('--version %s', ([text, expected]: any) => {
  const entry = { kind: 'HelmChart', name: 'cni' };
  const found: any[] = ['v1.16.3', '1.16.10', '1.17.0-rc.1'].map((version) => ({
    set: 'net',
    resources: [{ ...entry, chart: 'cilium', version }],
  }));
  const query = parseVersionQuery(text);
  expect(query && versionsInUse(found, query).map(({ version }) => version)).toEqual(expected);
});

test('the version metric has at most eleven versions for an entry, and counts every cluster', () => {
  const bindings = Array.from({ length: 50 }, (_none, n) => ({
    set: { set: 'net' },
    resources: [{ ...CNI, applied: true, version: `1.0.${Math.min(n, 29)}` }],
  }));
  const samples = versionSamples(bindings);
  expect(samples[0]).toEqual([{ set: 'net', kind: 'Addon', addon: 'cni', version: '1.0.29' }, 21]);
  expect(new Set(samples.map(([{ version }]) => version)).size).toBe(11);
  expect(samples.reduce((sum, [, clusters]) => sum + clusters, 0)).toBe(50);
});

test.for([
  ['YAML', (value) => `a: 1\n---\nkind: Secret\ndata:\n  key: ${value}\n---\nb: ${value.length}\n`],
  ['JSON', (value) => `{"data": {"key": "${value}"},\n"kind": "Secret"}\n---\nb: ${value.length}`],
  [
    'CRLF',
    (value) => `stringData:\r\n  key: |\r\n    ---\r\n    ${value}\r\nkind: {{kind}}\r\n---\r\nb: ${value.length}`,
  ],
])('a diff hides a Secret among other manifests, in %s', ([, text]: any) => {
  const entry = { kind: 'ConfigMap', name: 'source' };
  const [before, after] = ['hunter2', 'hunter22'].map((value): any => ({
    spec: { resources: [entry] },
    sources: [{ entry, files: [{ place: 'ConfigMap source, key all', text: text(value) }] }],
    valuesFrom: [],
    valueFiles: [],
  }));
  const lines = diffRevisions(before, after)[0]?.fields[0]?.lines;
  expect(lines).toEqual(expect.arrayContaining(['- [hidden]', '+ [hidden]', '- b: 7', '+ b: 8']));
  expect(lines?.join()).not.toContain('hunter');
});

test.for([
  (pin) => ({ target: { kind: 'Secret' }, merge: { stringData: { pin } } }),
  (pin) => ({ target: { name: 'login' }, operations: [{ op: 'add', path: '/data/pin', value: pin }] }),
])('a revision diff hides what a patch puts into a Secret: %#', (patchOf) => {
  const revision = (...pins): any => ({
    spec: { resources: [], patches: pins.map(patchOf) },
    sources: [],
    valuesFrom: [],
    valueFiles: [],
  });
  for (const before of [revision(), revision('old-pin')]) {
    const shown = JSON.stringify(diffRevisions(before, revision('new-pin')));
    expect([shown.includes('[hidden]'), /-pin/.test(shown)]).toEqual([true, false]);
  }
});

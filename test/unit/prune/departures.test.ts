import { expect, test } from 'vitest';
import { FleetIndex } from '../../../src/fleet/fleet-index.js';
import { Store } from '../../../src/kube/store.js';
import { findDepartures } from '../../../src/sync/prune/departures.js';
import { guardUninstalls } from '../../../src/sync/prune/uninstall-guard.js';
import { UNINSTALL_GUARD } from '../../../src/sync/prune/uninstall-verdict.js';
import { binding, cluster, NOW, PAUSED, resourceSet, selector } from '../../support/plan.js';

const selecting = (cni) => ({ clusterSelector: selector(cni) });
const admitting = (team) => ({ namespaceSelector: { matchLabels: { team } } });
const FLANNEL = selecting('flannel');
const TYPO = selecting('flanel');
const WRITTEN = { name: 'mine', labels: {} };

const bound = (name, cni?, ofCluster = {}, ofBinding = {}) => [cluster(name, cni, ofCluster), binding(name, ofBinding)];
const inNamespace = (namespace, name, cni?, ofBinding = {}) =>
  bound(name, cni, { namespace }, { namespace, ...ofBinding });

/** The namespaces `red` and `blue` have their names as the label `team`. */
function departuresOf(set, pairs) {
  const namespaces: any = ['red', 'blue'].map((name) => ({
    metadata: { namespace: '', name, labels: { team: name } },
  }));
  const stores = {
    sets: new Store<any>([set]),
    clusters: new Store<any>(pairs.map(([object]) => object).filter(Boolean)),
    bindings: new Store<any>(pairs.flatMap(([, ...bindings]) => bindings)),
    namespaces: new Store<any>(namespaces),
  };
  return findDepartures(new FleetIndex(stores, { fleetNamespaces: ['fleet'] }, UNINSTALL_GUARD), set);
}

const edited = (before, now) => resourceSet(now, { selectors: before });
const EITHER = { clusterSelector: { matchExpressions: [{ key: 'cni', operator: 'Exists' }] } };
const [RED, BLUE] = ['red', 'blue'].map((team) => ({ ...FLANNEL, ...admitting(team) }));

test.for([
  ['a selected cluster stays', resourceSet(), bound('a', 'flannel'), 'selected'],
  ['an unlabelled cluster leaves by its label', resourceSet(), bound('a'), 'by label'],
  ['a cluster that an edit drops leaves by the selector', resourceSet(TYPO), bound('a', 'flannel'), 'by selector'],
  [
    'so does one whose selector is removed',
    resourceSet({ clusterSelector: undefined }),
    bound('a', 'flannel'),
    'by selector',
  ],
  ['with the status lost, an edit is assumed', edited(undefined, {}), bound('a'), 'by selector'],
  [
    'a paused cluster leaves too',
    resourceSet(TYPO),
    bound('a', 'flannel', { annotations: PAUSED }),
    'by selector, paused',
  ],
  [
    'deleting its generated binding does not hide a departure',
    resourceSet(TYPO),
    bound('a', 'flannel', {}, { deletionTimestamp: NOW }),
    'by selector',
  ],
  [
    'a cluster that matches before and after an edit stays selected',
    resourceSet(EITHER),
    bound('a', 'flannel'),
    'selected',
  ],
  ['a cluster that only the edit selects is no survivor of it', resourceSet(TYPO), bound('a', 'flanel'), 'stays'],
  [
    'a cluster that a written binding keeps is no survivor either',
    resourceSet(TYPO),
    bound('a', 'flannel', {}, WRITTEN),
    'stays',
  ],
  [
    'a cluster with two bindings counts once',
    resourceSet(),
    [...bound('a', 'flannel'), binding('a', WRITTEN)],
    'selected',
  ],
  ['a cluster with no binding yet does not count', resourceSet(), [cluster('a', 'flannel')], ''],
  [
    'a Cluster that is being deleted does not count',
    resourceSet(TYPO),
    bound('a', 'flannel', { deletionTimestamp: NOW }),
    '',
  ],
  ['a Cluster that is gone does not count', resourceSet(TYPO), [undefined, binding('a')], ''],
  ['a Cluster that was made anew does not count', resourceSet(), bound('a', undefined, { uid: 'new' }), ''],
  [
    'an edit of the namespace selector is a selector edit',
    edited(RED, BLUE),
    inNamespace('red', 'a', 'flannel'),
    'by selector',
  ],
  [
    'it is one for a written binding too',
    edited(RED, BLUE),
    inNamespace('red', 'a', undefined, WRITTEN),
    'by selector',
  ],
  ['a relabelled namespace leaves by its label', edited(RED, RED), inNamespace('blue', 'a', 'flannel'), 'by label'],
])('%s', ([, set, pair, expected]: any) => {
  const { departures, staying } = departuresOf(set, [pair]);
  const words = departures.map(
    ({ bySelector, paused }) => `by ${bySelector ? 'selector' : 'label'}${paused ? ', paused' : ''}`,
  );
  expect([...words, ...Array(staying.all).fill(staying.selected ? 'selected' : 'stays')].join()).toBe(expected);
});

/** The status after each of the specs in turn. */
function afterEdits(selectors, specs, pairs) {
  return specs.reduce(
    (before, spec) => {
      const set = resourceSet(spec, before);
      const rest = { setUid: 'set', approved: new Set<string>(), isUnderWay: false, isRolloutPaused: false, now: 0 };
      return guardUninstalls({ ...departuresOf(set, pairs), spec: set.spec, before, ...rest }).status;
    },
    { selectors },
  );
}

const OLD = [bound('a', 'flannel'), bound('b', 'flannel')];

test.for([
  ['a mistyped selector is held', [TYPO], ['a', 'b']],
  ['a second typo does not lift the hold', [TYPO, selecting('flannell')], ['a', 'b']],
  ['correcting it clears the hold', [TYPO, FLANNEL], undefined],
])('%s, with nothing uninstalled', ([, specs, expected]: any) => {
  const { held, allowed } = afterEdits(FLANNEL, specs, OLD);
  expect([held, allowed]).toEqual([expected, undefined]);
});

test('a typo while an earlier edit is held uninstalls from none of the clusters that the edit brought', () => {
  const pairs = [...OLD, bound('c', 'calico'), bound('d', 'calico')];
  expect(afterEdits(FLANNEL, [selecting('calico'), selecting('calicco')], pairs).allowed).toBeUndefined();
});

test('a set with written bindings alone may drop one namespace of two without an approval', () => {
  const pairs = [
    ['red', 'a'],
    ['red', 'b'],
    ['blue', 'c'],
  ].map(([namespace, name]) => inNamespace(namespace, name, undefined, { ...WRITTEN, name }));
  const spec = { clusterSelector: undefined, ...admitting('blue') };
  expect(afterEdits({ namespaceSelector: {} }, [spec], pairs).allowed).toEqual(['a', 'b']);
});

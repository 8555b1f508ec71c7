import { expect, test } from 'vitest';
import { decidePairing, whyRetained } from '../../../src/fleet/pairing.js';
import { nextInheritedRoles } from '../../../src/fleet/roles.js';
import { wellKnownRole } from '../../../src/fleet/well-known-providers.js';
import { RevisionReader } from '../../../src/revisions/reader.js';
import { UNTRACKED } from '../../../src/runtime/dependencies.js';
import { comesFrom } from '../../../src/sync/gates/other-providers.js';
import { isFirstInstall } from '../../../src/sync/gates/roles.js';
import { guardUninstalls } from '../../../src/sync/prune/uninstall-guard.js';
import { UNINSTALL_GUARD } from '../../../src/sync/prune/uninstall-verdict.js';
import { CATALOG } from '../../support/addons.js';
import { binding, cluster, id, MINUTE, NOW, PAUSED, placed, recorded, resourceSet } from '../../support/plan.js';

const ADDON = { kind: 'Addon', name: 'network' };
const DELETING = { deletionTimestamp: NOW };
const deployment = (path) => ({ ...id(`DaemonSet ${path}`), kind: 'Deployment' });

test('the built-in CNIs and cloud providers have their roles, which change no revision id', async () => {
  const withRole = (role) =>
    [...CATALOG].filter(([, [first]]) => first!.provides?.includes(role)).map(([name]) => name);
  expect(withRole('cni')).toEqual(['calico', 'cilium', 'flannel', 'kindnet']);
  expect(withRole('cloud-provider')).toEqual([...CATALOG.keys()].filter((name) => name.startsWith('cloud-provider-')));
  // A built-in add-on counts as it was released, so these come from a catalog.
  const resources = [...CATALOG.keys()].map((name) => ({ kind: 'Addon', name, version: '*', catalog: 'copy' }));
  const set = resourceSet({ resources });
  const bare = new Map(
    [...CATALOG].map(([name, all]) => [name, all.map((addon) => ({ ...addon, provides: undefined }))]),
  );
  const read = (catalog) =>
    new RevisionReader({ catalogs: { read: async () => catalog }, storedCharts: { read: async () => [] } } as any).read(
      set,
      UNTRACKED,
    );
  expect((await read(CATALOG)).id).toBe((await read(bare)).id);
});

test.for([
  ['a set with no add-on has none', undefined, [], 'new', undefined],
  ['an add-on with no role gives an empty list', undefined, [[]], 'new', []],
  ['the roles of all add-ons count', [], [['cni'], ['csi', 'cni']], 'new', ['cni', 'csi']],
  ['an unreadable add-on keeps its roles', ['cni'], [undefined], 'new', ['cni']],
  ['with the status lost too, they are not known', undefined, [undefined], 'new', undefined],
  ['a removed add-on keeps its roles while a cluster is behind', ['cni'], [], 'old', ['cni']],
  ['and loses them after that', ['cni'], [], 'new', undefined],
])('inherited roles: %s', ([, inheritedRoles, roles, appliedRevision, expected]: any) => {
  const set = { ...resourceSet(), status: { inheritedRoles } };
  const addons = roles.map((given) => ({ entry: ADDON, roles: given }));
  expect(nextInheritedRoles(set, addons, [{ status: { appliedRevision } } as any], 'new')).toEqual(expected);
});

test.for([
  [id('DaemonSet calico-system/calico-node'), 'cni'],
  [id('DaemonSet kube-system/vsphere-cpi'), 'cloud-provider'],
  [deployment('kube-system/cloud-controller-manager'), 'cloud-provider'],
  [deployment('tenant/cloud-controller-manager'), undefined],
  [deployment('tigera-operator/tigera-operator'), undefined],
  [id('DaemonSet kube-system/cilium-envoy'), undefined],
  [id('ConfigMap kube-system/cilium'), undefined],
])('the well-known role of %j is %s', ([object, role]) => {
  expect(wellKnownRole(object)).toBe(role);
});

const INSTALLATION = { apiVersion: 'operator.tigera.io/v1', kind: 'Installation', name: 'default' };
const OPERATOR = deployment('tigera-operator/tigera-operator');

test.for([
  ['renders it', id('DaemonSet net/calico-node'), [], true],
  ['renders its name in another namespace', id('DaemonSet other/calico-node'), [], false],
  ['renders its owner', INSTALLATION, [INSTALLATION], true],
  ['renders the operator that made it', OPERATOR, [INSTALLATION], true],
  ['renders an operator that did not make it', OPERATOR, [], false],
])("a workload is the set's own, or not, if the set %s", ([, own, owners, expected]: any) => {
  expect(comesFrom([own], { ...id('DaemonSet net/calico-node'), owners })).toBe(expected);
});

const has = (...objects) => ({ objects, entries: [] });
const CILIUM = 'DaemonSet net/cilium';
const FLANNEL = 'DaemonSet net/kube-flannel-ds';

test.for([
  ['no inventory', undefined, placed('a'), true],
  ['an orphaned inventory', { ...has(recorded(CILIUM)), released: true }, placed(CILIUM), true],
  ['a set that only gets the role', has(recorded('a')), placed('b'), false],
  ['an update of its add-on', has(recorded('a', { entry: ADDON })), placed('b', { entry: ADDON }), false],
  ['a switch within the set', has(recorded(FLANNEL)), placed(CILIUM), false],
  ['what core installed', { objects: [], entries: [{ fromCore: true }] }, placed(CILIUM), false],
  ['a new add-on with the role', has(recorded('a')), placed('b', { entry: ADDON }), true],
  ['a new well-known workload', has(recorded('a')), placed(CILIUM), true],
])('a first install of a role, or not: %s', ([, inventory, object, expected]: any) => {
  expect(isFirstInstall('cni', inventory, { objects: [object] }, [{ entry: ADDON, roles: ['cni'] }])).toBe(expected);
});

const leaving = (letters, more = {}) =>
  letters.split('').map((name) => ({ id: name, clusterName: name, paused: false, bySelector: false, ...more }));
const deleted = (letters) => leaving(letters, { byDeletion: true });
const guard = (deletionGuard) => ({ spec: resourceSet({ deletionGuard }).spec });
const ago = (minutes) => ({
  before: {
    selectors: {},
    recent: [{ time: new Date(Date.parse(NOW) - minutes * MINUTE).toISOString(), clusters: 1 }],
  },
});

test.for([
  ['one cluster goes', leaving('a'), {}, 'allowed a'],
  ['but not while more may follow', leaving('a'), { isUnderWay: true }, ''],
  ['two are held', leaving('ab'), {}, 'held ab'],
  ['a second within ten minutes is held', leaving('a'), ago(9), 'held a'],
  ['a second after ten minutes goes', leaving('a'), ago(11), 'allowed a'],
  ['a deletion is held', deleted('ab'), {}, 'held ab'],
  ['a deletion and a label count together', [...deleted('a'), ...leaving('b')], {}, 'held ab'],
  ['a deletion that orphans is not held', deleted('ab'), { cascading: new Set('ab') }, 'allowed ab'],
  ['with the status lost, even one is held', leaving('a'), { before: undefined }, 'held a'],
  ['maxObjects alone does not lift it', leaving('ab'), guard({ maxObjects: 1 }), 'held ab'],
  ['maxClusters replaces it', deleted('ab'), guard({ maxClusters: 2 }), 'allowed ab'],
  ['and bounds a deletion', deleted('abc'), guard({ maxClusters: 2 }), 'held abc'],
  ['100% holds nothing', deleted('ab'), { ...guard({ maxClusters: '100%' }), before: undefined }, 'allowed ab'],
  ['another set has none', leaving('ab'), { isFoundation: false }, 'allowed ab'],
  [
    'and its deletion is never held',
    deleted('ab'),
    { ...guard({ maxClusters: 1 }), isFoundation: false },
    'allowed ab',
  ],
])('the default guard: %s', ([, departures, more, expected]: any) => {
  const { status } = guardUninstalls({
    setUid: 'set',
    spec: resourceSet().spec,
    before: { selectors: {} },
    isFoundation: true,
    departures,
    staying: { all: 5, selected: 5 },
    approved: new Set(),
    isUnderWay: false,
    isRolloutPaused: false,
    now: Date.parse(NOW),
    ...more,
  });
  const lists = ['allowed', 'held'].flatMap((list) => (status[list] ? `${list} ${status[list].join('')}` : []));
  expect(lists.join()).toBe(expected);
});

const CNI = { provides: ['cni'] };
const deletedSet = (spec, deletions?) => resourceSet(spec, deletions, DELETING);
const MOVING = { annotations: { 'clusterctl.cluster.x-k8s.io/delete-for-move': '' } };

test.for([
  ['a deleted CNI waits to be judged', { set: deletedSet(CNI) }, 'Uninstalling'],
  ['also with no status', { set: { ...deletedSet(CNI), status: undefined } }, 'Uninstalling'],
  [
    'so does an add-on whose status shows no role',
    { set: { ...deletedSet({ resources: [ADDON] }), status: { ...resourceSet().status, inheritedRoles: [] } } },
    'Uninstalling',
  ],
  ['it goes once it is allowed', { set: deletedSet(CNI, { allowed: ['east'] }) }, undefined],
  ['another set goes at once', { set: deletedSet({}) }, undefined],
  ['a Cluster that is being deleted is not left', { cluster: cluster('east', 'flannel', DELETING) }, undefined],
  ['a paused Cluster loses nothing', { cluster: cluster('east', 'flannel', { annotations: PAUSED }) }, undefined],
  ['nor does one that is being moved', { cluster: cluster('east', 'flannel', MOVING) }, undefined],
])('%s', ([, view, expected]: any) => {
  const ordinary = { set: deletedSet(CNI), cluster: cluster('east', 'flannel'), bindings: [binding('east')] };
  expect(whyRetained(decidePairing({ ...ordinary, admitted: true, ...view }, UNINSTALL_GUARD))?.reason).toBe(expected);
});

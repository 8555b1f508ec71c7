import { expect, test } from 'vitest';
import { planPrune } from '../../../src/sync/prune/plan.js';
import {
  dropped,
  EARLIER,
  FOUND,
  id,
  inventoryOf,
  LATER,
  MANAGER,
  NOW,
  peerInventories,
  PRUNE,
  recorded,
  writer,
} from '../../support/plan.js';

const NAMESPACE = 'Namespace net';
const CRD = 'CustomResourceDefinition pools';
const POOL = 'Pool other/p';
const JOB = 'Job net/j';
const ENABLED = { annotations: { [PRUNE]: 'enabled' } };
const DISABLED = { annotations: { [PRUNE]: 'disabled' } };
const HELM_KEEP = { 'helm.sh/resource-policy': 'keep' };
const FLUX_KEEP = { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' };
const KUBEADM = { creationTimestamp: EARLIER, managedFields: [writer('kubeadm'), writer(MANAGER)] };

/** `live` is laid over the metadata of the object that the set wrote. Null: the cluster has none. */
function candidate(text, live: any = {}, flags = {}): any {
  const metadata = { uid: dropped(text).uid, creationTimestamp: LATER, managedFields: [writer(MANAGER)], ...live };
  const spec = { group: 'example.com', names: { kind: 'Pool' } };
  return { recorded: dropped(text, flags), live: live ? { path: '/p', object: { metadata, spec } } : undefined };
}

function planOf(candidates, { inventories, unreadable, wished = [], ...more }: any = {}) {
  const wishes = wished.map((text) => ({ set: 'fleet/next', object: id(text) }));
  const peers = peerInventories(inventories, unreadable);
  return planPrune(candidates, {
    manager: MANAGER,
    own: [],
    peers,
    wantedByPeers: wishes,
    recordedSince: NOW,
    ...more,
  });
}

/** Every list that the first candidate is in. */
function listsOf(candidates, input?) {
  const all = planOf(candidates, input);
  const { kind, name } = candidates[0].recorded;
  const isIt = (item) => (item.recorded ?? item).kind === kind && (item.recorded ?? item).name === name;
  return ['delete', 'gone', 'protected', 'awaited'].filter((list) => all[list].some(isIt)).join();
}

const next = (object, more?) => ({ inventories: [inventoryOf('next', [object], more)] });

test.for([
  ['an object that the set made is deleted', 'delete', candidate('a')],
  ['a missing object is forgotten', 'gone', candidate('a', null)],
  ["an object with another UID is not the set's", 'gone', candidate('a', { uid: 'other' })],
  ['a create that was cut off is known by its manager', 'delete', candidate('a', {}, { uid: undefined })],
  ['a recreate that was cut off is known by its manager', 'delete', candidate('a', { uid: 'new' }, { pending: 'v2' })],
  [
    "a write that never arrived gives no right to another's object",
    'gone',
    candidate('a', { managedFields: [writer('kubeadm')] }, { uid: undefined }),
  ],
  [
    "another set's apply is not this set's",
    'gone',
    candidate('a', { managedFields: [writer(`${MANAGER}-2`)] }, { uid: undefined }),
  ],
  ['prune: disabled protects', 'protected', candidate('a', DISABLED)],
  ['a misspelt value of prune protects', 'protected', candidate('a', { annotations: { [PRUNE]: 'Enabled' } })],
  ['an empty value of prune protects', 'protected', candidate('a', { annotations: { [PRUNE]: '' } })],
  ['prune: disabled in the source alone protects', 'protected', candidate('a'), { keep: ['/ConfigMap/net/a'] }],
  [
    "the source's disabled beats the cluster's enabled",
    'protected',
    candidate('a', ENABLED),
    { keep: ['/ConfigMap/net/a'] },
  ],
  ["Helm's keep protects", 'protected', candidate('a', { annotations: HELM_KEEP })],
  ["so does Helm's Keep", 'protected', candidate('a', { annotations: { 'helm.sh/resource-policy': 'Keep' } })],
  ['so does it with spaces', 'protected', candidate('a', { annotations: { 'helm.sh/resource-policy': ' keep ' } })],
  ["prune: enabled beats Helm's keep", 'delete', candidate('a', { annotations: { ...HELM_KEEP, [PRUNE]: 'enabled' } })],
  ["Flux's annotation protects", 'protected', candidate('a', { annotations: FLUX_KEEP })],
  ["Flux's label protects", 'protected', candidate('a', { labels: FLUX_KEEP })],
  ["prune: enabled beats Flux's label", 'delete', candidate('a', { ...ENABLED, labels: FLUX_KEEP })],
  ...[NAMESPACE, CRD, 'PersistentVolume v', 'PersistentVolumeClaim net/c', 'Node n'].flatMap((text) => [
    [`a ${id(text).kind} is kept by default`, 'protected', candidate(text)],
    [`a ${id(text).kind} goes with prune: enabled`, 'delete', candidate(text, ENABLED)],
  ]),
  ['a custom kind named Node needs no opt-in', 'delete', candidate('Node n', {}, { apiVersion: 'longhorn.io/v1' })],
  ...['default', 'kube-system', 'kube-public', 'kube-node-lease'].map((name) => [
    `the Namespace ${name} stays even with prune: enabled`,
    'protected',
    candidate(`Namespace ${name}`, ENABLED),
  ]),
  [
    'an object that the inventory has as found stays',
    'protected',
    candidate('a', {}, { owned: undefined, foreign: true }),
  ],
  [
    'an object that is marked as found stays, whatever the inventory says',
    'protected',
    candidate('a', { annotations: FOUND }),
  ],
  ['a found object goes with prune: enabled', 'delete', candidate('a', ENABLED, { owned: undefined, foreign: true })],
  [
    "under an early inventory, kubeadm's older object stays",
    'protected',
    candidate('a', KUBEADM, { owned: undefined }),
  ],
  ['an older object that was taken over goes', 'delete', candidate('a', KUBEADM)],
  [
    'an object that the set still wants through another group stays',
    'gone',
    candidate('a'),
    { own: [recorded('Pool net/a')] },
  ],
  ['an object that another set has taken over stays', 'protected', candidate('a'), next(recorded('a'))],
  ["another set's unfinished write is waited for", 'awaited', candidate('a'), next(recorded('a', { pending: 'v2' }))],
  ['a set that knows an earlier UID is waited for', 'awaited', candidate('a'), next(recorded('a', { uid: 'earlier' }))],
  ['a set that only renders it so far is waited for', 'awaited', candidate('a'), { wished: ['a'] }],
  ['a protected object waits for no other set', 'protected', candidate('a', DISABLED), { wished: ['a'] }],
  ['a set that has dropped it too does not hold it', 'delete', candidate('a'), next(dropped('a'))],
  ['a set that has let go does not hold it', 'delete', candidate('a'), next(recorded('a'), { released: true })],
  [
    'a set that has left the cluster does not hold it',
    'delete',
    candidate('a'),
    { inventories: [inventoryOf('gone', [recorded('a')])] },
  ],
  [
    'an expired Job is remembered for the next set',
    'awaited',
    candidate(JOB, null, { expires: true }),
    { wished: [JOB] },
  ],
  [
    'an expired Job is forgotten once the next set has it',
    'gone',
    candidate(JOB, null, { expires: true }),
    next(recorded(JOB)),
  ],
  ['an expired Job that nobody wants is forgotten', 'gone', candidate(JOB, null, { expires: true })],
  [
    'an object that the set of an unreadable inventory may have written waits',
    'awaited',
    candidate('a', { managedFields: [writer(MANAGER), writer('outfitter/fleet/x')] }),
    { unreadable: ['x'] },
  ],
  [
    'an unreadable inventory does not hold an object that only this set wrote',
    'delete',
    candidate('a'),
    { unreadable: ['x'] },
  ],
  ['an unreadable inventory holds a Namespace', 'awaited', candidate(NAMESPACE, ENABLED), { unreadable: ['x'] }],
  ['an unreadable inventory holds a CRD', 'awaited', candidate(CRD, ENABLED), { unreadable: ['x'] }],
])('%s', ([, list, subject, input]: any) => {
  expect(listsOf([subject], input)).toBe(list);
});

test.for(
  [
    [NAMESPACE, 'a'],
    [CRD, POOL],
  ].flatMap(([container, inner]) =>
    [
      ['stays for an object that the set still wants', 'protected', [], { own: [recorded(inner!)] }],
      ['stays for an object that another set renders', 'protected', [], { wished: [inner] }],
      ["stays for another set's object", 'protected', [], next(recorded(inner!))],
      [
        'stays for an object that another set has orphaned',
        'protected',
        [],
        next(recorded(inner!), { released: true }),
      ],
      ['stays for a protected object', 'protected', [candidate(inner, DISABLED)]],
      ['stays for a found object', 'protected', [candidate(inner, { annotations: FOUND })]],
      ['goes along with its objects', 'delete', [candidate(inner)]],
      ['goes when another set is deleting what it holds', 'delete', [], next(dropped(inner!))],
      [
        'goes when what stays lies elsewhere',
        'delete',
        [],
        { own: [recorded(POOL, { apiVersion: 'other.io/v1' }), recorded(POOL, { kind: 'Peer' })] },
      ],
    ].map((row) => [container, ...row]),
  ),
)('%s with prune: enabled %s', ([container, , list, beside, input]: any) => {
  expect(listsOf([candidate(container, ENABLED), ...beside], input)).toBe(list);
});

test.for([
  ['the annotation', candidate('a', DISABLED), {}, PRUNE],
  ['the opt-in', candidate(CRD), {}, `${PRUNE}: enabled`],
  ['the other set', candidate('a'), next(recorded('a')), 'fleet/next'],
  ['the awaited set', candidate('a'), { wished: ['a'] }, 'fleet/next'],
  ['what a Namespace holds', candidate(NAMESPACE, ENABLED), { own: [recorded('a')] }, 'ConfigMap net/a'],
  ['the unreadable Secret', candidate(CRD, ENABLED), { unreadable: ['x'] }, 'kube-system/x'],
])('the reason for not deleting names %s', ([, subject, input, words]: any) => {
  const { protected: kept, awaited } = planOf([subject], input);
  expect([...kept, ...awaited][0]?.why).toContain(words);
});

test('a deletion is bound to the live UID, and knows whether it has begun', () => {
  const { delete: deletions } = planOf([
    candidate('a', { uid: 'live' }, { uid: undefined }),
    candidate('b', { deletionTimestamp: NOW }),
  ]);
  expect(deletions).toMatchObject([
    { uid: 'live', deleting: false },
    { uid: 'uid-b', deleting: true },
  ]);
});

test('what a set wants or a user has protected is spared from delete hooks', () => {
  const candidates = [candidate('unwanted'), candidate('marked', DISABLED), candidate('noted'), candidate('claimed')];
  const around = {
    own: [recorded('own')],
    wished: ['wished'],
    keep: ['/ConfigMap/net/noted'],
    ...next(recorded('claimed')),
  };
  expect(planOf(candidates, around).spared).toEqual(
    new Set(['own', 'wished', 'marked', 'noted', 'claimed'].map((name) => `/ConfigMap/net/${name}`)),
  );
});

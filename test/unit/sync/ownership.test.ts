import { expect, test } from 'vitest';
import { decideOwnership, isPriorManager, wasFound } from '../../../src/sync/apply/ownership.js';
import { EARLIER, FOUND, LATER, MANAGER, NOW, writer } from '../../support/plan.js';

const from = (more = {}) => ({ core: false, isHelm: () => false, takeOverFrom: [], ...more });
const [KUBECTL, CORE, HELM] = [{ takeOverFrom: ['kubectl'] }, { core: true }, { isHelm: (name) => name === 'helm' }];
const [APPLY, EARLIER_SET] = ['kubectl-client-side-apply', 'outfitter/fleet/earlier'];
const by = (...managers) => ({
  managedFields: managers.map((manager) => (typeof manager === 'string' ? writer(manager) : manager)),
});
const at = (manager, time) => writer(manager, { time });

test.for([
  ['takeOverFrom gives prefixes', APPLY, KUBECTL, true],
  ['a prefix does not match in the middle', 'my-kubectl', KUBECTL, false],
  ["core's manager counts for an entry from core", 'manager', CORE, true],
  ["core's manager is anybody's name otherwise", 'manager', {}, false],
  ["no prefix takes another set's fields", EARLIER_SET, { takeOverFrom: ['o'] }, false],
  ['no prefix takes the mark of a found object', 'outfitter-found', { takeOverFrom: ['o'] }, false],
])('%s', ([, manager, priorManagers, expected]: any) => {
  expect(isPriorManager(manager, from(priorManagers))).toBe(expected);
});

test.for([
  ["kubeadm's object is found", 'found', by('kubeadm')],
  ['an object with no managers is found', 'found', {}],
  ['what kubectl made is found without takeOverFrom', 'found', by(APPLY)],
  ['what kubectl made is taken over with it', 'owned', by(APPLY), KUBECTL],
  ['a later writer does not prevent a takeover', 'owned', by(APPLY, at('cainjector', LATER)), KUBECTL],
  [
    'a writer of status does not prevent a takeover',
    'owned',
    by(APPLY, writer('kubelet', { subresource: 'status', time: EARLIER })),
    KUBECTL,
  ],
  [
    'an earlier kubectl edit does not prevent a takeover',
    'owned',
    by('flux', at('kubectl-edit', EARLIER)),
    { takeOverFrom: ['flux'] },
  ],
  ["kubectl apply over kubeadm's object did not make it", 'found', by(at('kubeadm', EARLIER), APPLY), KUBECTL],
  ['two writers in one second leave it found', 'found', by('kubeadm', APPLY), KUBECTL],
  ['kubectl edit never made an object', 'found', by('kubectl-edit'), KUBECTL],
  ['what core made is taken over', 'owned', by('manager'), CORE],
  ["core's patch of kubeadm's object did not make it", 'found', by(at('kubeadm', EARLIER), 'manager'), CORE],
  [
    "a Helm release's object is taken over, whoever wrote earlier",
    'owned',
    by(at('cainjector', EARLIER), 'helm'),
    HELM,
  ],
  [
    'takeOverFrom may come after the object was found',
    'owned',
    { ...by(APPLY, MANAGER, 'outfitter-found'), annotations: FOUND },
    KUBECTL,
    { uid: 'u', foreign: true },
  ],
  ["a found object stays found after the set's writes", 'found', by(MANAGER), {}, { uid: 'u', foreign: true }],
  ['the mark outlasts the set that found the object', 'found', { ...by('outfitter/released'), annotations: FOUND }],
  ['an update shows nothing new', undefined, by('kubeadm', MANAGER), {}, { uid: 'u', hash: 'v1' }],
  ['a recreate shows nothing new', undefined, by(MANAGER), {}, { hash: 'v1' }],
  ['an intent to write does not hide that the object was there', 'found', by('kubeadm'), {}, {}],
  ['what an earlier set left behind is taken over', 'owned', by('outfitter/released')],
  ['what another set made is taken over', 'owned', by(EARLIER_SET), {}, undefined, [{ hash: 'v1', owned: true }]],
  ['what another set found is found', 'found', by(EARLIER_SET), {}, undefined, [{ hash: 'v1', foreign: true }]],
  ["another set's early inventory leaves it open", undefined, by(EARLIER_SET), {}, undefined, [{ hash: 'v1' }]],
])('%s', ([, expected, live, priorManagers, recorded, others = []]: any) => {
  expect(decideOwnership(live, recorded, others, from(priorManagers))).toBe(expected);
});

test("kubeadm's coredns stays found when kubeadm has upgraded it since a kubectl apply", () => {
  const live = {
    ...by(APPLY, { ...at('kubeadm', LATER), fieldsV1: { 'f:data': { '.': {} } } }),
    creationTimestamp: EARLIER,
  };
  expect(decideOwnership(live, undefined, [], from(KUBECTL))).toBe('found');
});

test.for([
  ["an older object with another's fields was found", true, EARLIER, by('kubeadm', MANAGER)],
  ['an older object that only sets have written was not', false, EARLIER, by(EARLIER_SET, MANAGER)],
  [
    "another's status does not make it found",
    false,
    EARLIER,
    by(MANAGER, writer('kubelet', { subresource: 'status' })),
  ],
  ["an object from the inventory's own second was not", false, NOW, by('hpa', MANAGER)],
  ['a newer object was not', false, LATER, by('hpa', MANAGER)],
])('under an early inventory, %s', ([, expected, creationTimestamp, live]: any) => {
  expect(wasFound({}, { ...live, creationTimestamp }, NOW)).toBe(expected);
});

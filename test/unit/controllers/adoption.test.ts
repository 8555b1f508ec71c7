import { expect, test } from 'vitest';
import { Annotation } from '../../../src/api/names.js';
import {
  buildCoreFlags,
  buildCoreStatus,
  buildMirrorSpec,
  encodeImports,
  findPendingImports,
  isClaimedByUser,
  isToBeAdopted,
  withImports,
} from '../../../src/fleet/adoption.js';
import { diffInventory, isFromCore } from '../../../src/inventory/delta.js';
import { digestOf } from '../../../src/lib/json.js';
import {
  cluster,
  EARLIER,
  ENTRY,
  namesIn,
  NOW,
  PAUSED,
  placed,
  resourceSet,
  selector,
  SET,
  wanted,
  writer,
} from '../../support/plan.js';

test.for([
  ['a set that asks for it is adopted', 'annotated', { [Annotation.adopt]: 'true' }, true],
  ['a set that does not ask is left', 'annotated', {}, false],
  ['a set whose annotation is taken off is handed back', 'annotated', { [Annotation.adopted]: '', ...PAUSED }, false],
  ['under all, a set need not ask', 'all', {}, true],
  ['under all, a set may refuse', 'all', { [Annotation.adopt]: 'false' }, false],
  ['under all, a set that someone has paused is left', 'all', PAUSED, false],
  ["under all, the adoption's own pause does not count", 'all', { [Annotation.adopted]: '', ...PAUSED }, true],
])('%s', ([, mode, annotations, expected]: any) => {
  expect(isToBeAdopted({ metadata: { annotations } } as any, mode)).toBe(expected);
});

test.for([
  [
    "keeps core's spec, and deletes nothing",
    { clusterSelector: selector('x'), strategy: 'Reconcile' },
    { clusterSelector: selector('x'), strategy: 'Reconcile' },
  ],
  ["has core's default strategy", {}, { strategy: 'ApplyOnce' }],
  ['selects nothing for an empty selector', { clusterSelector: { matchLabels: {} } }, { strategy: 'ApplyOnce' }],
])('a mirror %s', ([, spec, expected]: any) => {
  expect(buildMirrorSpec({ spec: { resources: [ENTRY], ...spec } } as any)).toEqual({
    resources: [ENTRY],
    ...expected,
  });
});

const applying = (field) => [writer('flux', { operation: 'Apply', fieldsV1: { [field]: {} } })];

test.for([
  ['that nobody has touched stays a mirror', {}, false],
  ['whose spec was edited is claimed', { edit: { prune: true } }, true],
  [
    'that kubectl has applied is claimed',
    { annotations: { 'kubectl.kubernetes.io/last-applied-configuration': '{}' } },
    true,
  ],
  ['whose spec was applied unchanged is claimed', { managedFields: applying('f:spec') }, true],
  ['that only got a label stays a mirror', { managedFields: applying('f:metadata') }, false],
])('a mirror %s', ([, { edit, annotations, managedFields }, expected]: any) => {
  const mirrored = { [Annotation.mirror]: digestOf(resourceSet().spec), ...annotations };
  expect(isClaimedByUser(resourceSet(edit, {}, { annotations: mirrored, managedFields }))).toBe(expected);
});

const SECOND = { kind: 'Secret', name: 'second' };
const flags = (...applied): any => [ENTRY, SECOND].map((entry, index) => ({ ...entry, applied: applied[index] }));
const IMPORTS = encodeImports([
  { uid: 'uid-both', flags: flags(true, true) },
  { uid: 'uid-half', flags: flags(true, false) },
  { uid: 'uid-none', flags: flags(false, false) },
]);

test.for([
  ['all that core applied is imported', cluster('both'), [ENTRY, SECOND]],
  ['what core failed to apply is not', cluster('half'), [ENTRY]],
  ['a cluster that core never reached has no imports', cluster('none'), []],
  ['a Cluster that was made anew has none', cluster('both', undefined, { uid: 'new' }), []],
  ['nothing is imported twice', cluster('both'), [], { status: { resources: [] } }],
])('%s', ([, subject, expected, binding]: any) => {
  expect(
    findPendingImports(resourceSet({}, {}, { annotations: { [Annotation.imports]: IMPORTS } }), subject, binding),
  ).toEqual(expected);
});

test("ApplyOnce does not repeat core's work, and does the rest", () => {
  const { spec } = resourceSet({ strategy: 'ApplyOnce' });
  const stored = withImports(undefined, SET, spec, [ENTRY]);
  const objects = [placed('a'), placed('b', { entry: SECOND, entries: [SECOND] })];
  const want = wanted(objects, { strategy: 'ApplyOnce', listed: [ENTRY, SECOND], entries: [ENTRY, SECOND] });
  expect(namesIn(diffInventory(stored, want).toApply)).toEqual(['b']);
  expect(objects.map((object) => isFromCore(stored, object))).toEqual([true, false]);
});

test.for([
  [
    'the current hash for a cluster that has it',
    true,
    true,
    'old',
    { applied: true, hash: 'new', lastAppliedTime: NOW },
  ],
  [
    'the earlier hash for a cluster that is behind',
    true,
    false,
    'old',
    { applied: true, hash: 'old', lastAppliedTime: EARLIER },
  ],
  ['no hash for an entry that is not applied', false, true, 'old', { applied: false, lastAppliedTime: NOW }],
  ['no change when it is right already', true, true, 'new', { applied: true, hash: 'new', lastAppliedTime: EARLIER }],
])("core's binding gets %s", ([, applied, isCurrent, hash, expected]: any) => {
  const binding: any = { status: { resources: [{ ...ENTRY, applied, lastAppliedTime: NOW }] } };
  const before: any = [{ ...ENTRY, applied: true, hash, lastAppliedTime: EARLIER }];
  expect(buildCoreFlags(binding, before, new Map([['ConfigMap/cni', 'new']]), isCurrent)).toEqual([
    { ...ENTRY, ...expected },
  ]);
});

const APPLIED: any = {
  type: 'ResourcesApplied',
  status: 'True',
  reason: 'Applied',
  message: '',
  lastTransitionTime: NOW,
};
const [OTHER, OBSERVED] = [{ type: 'Paused' }, { ...APPLIED, observedGeneration: 3 }];

test.for([
  ['v1beta2', { conditions: [OTHER, OBSERVED] }],
  ['v1beta1', { conditions: [OTHER, APPLIED], v1beta2: { conditions: [OBSERVED] } }],
])(
  "a core set in %s gets ResourcesApplied in that version's form, beside its other conditions",
  ([version, expected]: any) => {
    const core: any = {
      apiVersion: `addons.cluster.x-k8s.io/${version}`,
      status: { conditions: [OTHER, { ...APPLIED, status: 'False' }] },
    };
    expect(buildCoreStatus(core, APPLIED, { generation: 3, now: NOW })).toEqual({ observedGeneration: 3, ...expected });
  },
);

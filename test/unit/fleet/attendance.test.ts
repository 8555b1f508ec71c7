import { expect, test } from 'vitest';
import { whyBindingIsUnattended } from '../../../src/fleet/attendance.js';
import { isHeld } from '../../../src/kube/lease-probe.js';

const SHARD = 'outfitter.cluster.x-k8s.io/shard';
const FILTER = 'cluster.x-k8s.io/watch-filter';

test.for([
  ['a controller with no Lease', {}, {}, undefined],
  ['a controller that runs', { lease: 'system/held' }, {}, undefined],
  ['a status from before controllers named themselves', undefined, { [SHARD]: 'east' }, undefined],
  ["the Cluster's own shard", { shard: 'east' }, { [SHARD]: 'east' }, undefined],
  ['an empty shard label', {}, { [SHARD]: '' }, undefined],
  ['a controller with no filter', {}, { [FILTER]: 'blue' }, undefined],
  ['a controller that has stopped', { lease: 'system/lapsed' }, {}, 'no controller holds the Lease system/lapsed'],
  ['a mistyped shard', { shard: 'east' }, { [SHARD]: 'esat' }, 'the shard esat has not taken the Cluster over'],
  ['a removed shard label', { shard: 'east' }, {}, 'the main controller has not taken the Cluster over'],
  ['a mistyped filter', { watchFilter: 'blue' }, { [FILTER]: 'bleu' }, 'has left the watch filter blue'],
])('%s', ([, reportedBy, labels, wanted]: any) => {
  const object: any = { metadata: { labels } };
  const binding: any = { status: { reportedBy } };
  const why = whyBindingIsUnattended({ binding, set: object, cluster: object }, new Set(['system/lapsed']));
  expect(why ?? 'attended').toContain(wanted ?? 'attended');
});

const renewed = (secondsAgo, holderIdentity = 'pod'): any => ({
  spec: { holderIdentity, leaseDurationSeconds: 35, renewTime: new Date(1e6 - secondsAgo * 1000).toISOString() },
});

test.for([
  [true, 'just renewed', renewed(5)],
  [true, 'renewed by a clock that is a minute behind', renewed(65)],
  [false, 'not renewed for twice its duration', renewed(70)],
  [false, 'given up', renewed(0, '')],
  [false, 'deleted', undefined],
] as const)('isHeld is %s for a Lease that was %s', ([wanted, , lease]) => {
  expect(isHeld(lease, 1e6)).toBe(wanted);
});

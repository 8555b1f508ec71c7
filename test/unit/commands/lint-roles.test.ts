import { expect, test } from 'vitest';
import { roleWarnings } from '../../../src/commands/lint/roles.js';
import { buildFleetIndex, NO_OBJECTS } from '../../../src/workspace/fleet-objects.js';

const set = (name, label, spec) => ({
  metadata: { namespace: 'a', name },
  spec: { clusterSelector: { matchLabels: { [label]: 'in' } }, resources: [], ...spec },
});
const cluster = (annotations = {}) => ({
  metadata: { namespace: 'a', name: 'east', labels: { x: 'in', y: 'in' }, annotations },
});
const CNI = { provides: ['cni'] };
const CLASH = 'two also provides cni on the same clusters, so only one of the two is installed';

test.for([
  ['the same selector', [set('one', 'x', CNI), set('two', 'x', CNI)], [], [CLASH]],
  ['other selectors', [set('one', 'x', CNI), set('two', 'y', CNI)], [], []],
  ['a Cluster that has both', [set('one', 'x', CNI), set('two', 'y', CNI)], [cluster()], [CLASH]],
  [
    'a Cluster that asks for both',
    [set('one', 'x', CNI), set('two', 'x', CNI)],
    [cluster({ 'outfitter.cluster.x-k8s.io/shared-roles': 'csi, cni' })],
    [],
  ],
  [
    'a misspelt role',
    [set('one', 'x', { dependsOn: [{ provides: 'cin' }, { provides: 'cni' }] })],
    [],
    ['no set in the files provides cin'],
  ],
] as const)('the warnings about roles, with %s', ([, sets, clusters, expected]) => {
  const fleet = buildFleetIndex({ ...NO_OBJECTS, sets, clusters } as any);
  expect(roleWarnings(fleet, sets[0] as any).map(({ message }) => message)).toEqual(expected);
});

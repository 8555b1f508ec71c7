import { expect, test } from 'vitest';
import { findNodeWaits } from '../../../src/health/nodes.js';
import { NO_PLUGIN, UNINITIALIZED } from '../../support/nodes.js';

const node = (conditions, taints: any[] = [], metadata = {}): any => ({
  metadata: { name: 'n', ...metadata },
  spec: { taints },
  status: { conditions },
});

test.for([
  ['a Node that works', node([{ type: 'Ready', status: 'True' }]), []],
  ['a Node with no status', { metadata: { name: 'n' } }, []],
  ['no network plugin', node([NO_PLUGIN]), ['cni']],
  [
    'that, after another cause',
    node([{ ...NO_PLUGIN, message: `[PLEG is not healthy, ${NO_PLUGIN.message}]` }]),
    ['cni'],
  ],
  ['NetworkUnavailable', node([{ type: 'NetworkUnavailable', status: 'True' }]), ['cni']],
  ['a network that is up', node([{ type: 'NetworkUnavailable', status: 'False' }]), []],
  ['not ready for another cause', node([{ ...NO_PLUGIN, message: 'PLEG is not healthy' }]), []],
  ['a kubelet that has stopped', node([{ type: 'Ready', status: 'Unknown' }]), []],
  ['the taint', node([], [UNINITIALIZED]), ['cloud-provider']],
  ['another taint', node([], [{ key: 'node.kubernetes.io/not-ready' }]), []],
  ['both', node([NO_PLUGIN], [UNINITIALIZED]), ['cni', 'cloud-provider']],
  ['both, while it is deleted', node([NO_PLUGIN], [UNINITIALIZED], { deletionTimestamp: 'now' }), []],
] as const)('%s', ([, given, roles]) => {
  expect(findNodeWaits(given as any).map(({ role }) => role)).toEqual(roles);
});

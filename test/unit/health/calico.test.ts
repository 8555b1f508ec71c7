// The statuses are those that tigera/operator 1.42 writes, in its packages `status` and `installation`.
import { expect, test } from 'vitest';
import { HealthRegistry } from '../../../src/health/registry.js';

const condition = (type, status, message = '', observedGeneration = 2) => ({
  type,
  status,
  message,
  observedGeneration,
});
const [READY, NOT_READY] = [condition('Ready', 'True'), condition('Ready', 'False')];
const REFUSED = condition('Degraded', 'True', 'IPIP encapsulation requires that BGP is enabled');

function whyUnhealthy(kind, conditions) {
  const id = { apiVersion: 'operator.tigera.io/v1', kind, name: 'default' };
  const live: any = { ...id, metadata: { generation: 2 }, status: conditions && { conditions } };
  return new HealthRegistry().check(id, live)?.why;
}

test.for([
  ['no status', undefined, "Calico's operator has not reported it ready"],
  ['only Degraded, and false', [condition('Degraded', 'False')], "Calico's operator has not reported it ready"],
  ['only Degraded', [REFUSED], 'it is degraded: IPIP encapsulation requires that BGP is enabled'],
  ['a refused edit', [READY, REFUSED], 'it is degraded: IPIP encapsulation requires that BGP is enabled'],
  [
    'Pods that start',
    [NOT_READY, condition('Progressing', 'True', 'calico-node waits')],
    'it is in progress: calico-node waits',
  ],
  ['an old Ready', [condition('Ready', 'True', '', 1)], 'its controller has not seen the change yet'],
  ['Ready', [READY, condition('Progressing', 'False'), condition('Degraded', 'False')], undefined],
])("Calico's Installation and APIServer with %s", ([, conditions, why]) => {
  expect(['Installation', 'APIServer'].map((kind) => whyUnhealthy(kind, conditions))).toEqual([why, why]);
});

test('a Goldmane and a Whisker, which get no conditions, are healthy without', () => {
  expect(['Goldmane', 'Whisker'].map((kind) => whyUnhealthy(kind, undefined))).toEqual([undefined, undefined]);
});

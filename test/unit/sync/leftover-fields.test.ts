import { expect, test } from 'vitest';
import { leftoverAdvice } from '../../../src/workload/refusals.js';
import { MANAGER, writer } from '../../support/plan.js';

const inContainer = (fields) => ({ 'f:spec': { 'f:containers': { 'k:{"name":"app"}': fields } } });
const PROBE = inContainer({ 'f:livenessProbe': { 'f:httpGet': {} } });
const ENV = inContainer({ 'f:env': { 'k:{"name":"A"}': { 'f:value': {} } } });
const owning = (manager, fieldsV1, more = {}) => writer(manager, { fieldsV1, ...more });
const TWO_HANDLERS = {
  field: 'spec.containers[0].livenessProbe.tcpSocket',
  message: 'Forbidden: may not specify more than 1 handler type',
};
const TWO_VALUES = {
  field: 'spec.containers[0].env[2].valueFrom',
  message: 'Invalid value: "": may not be specified when `value` is not empty',
};

test.for([
  ["a probe's leftover handler names its manager", TWO_HANDLERS, [owning('kubectl', PROBE)], 'kubectl'],
  ["a variable's leftover value names its manager", TWO_VALUES, [owning('kubectl', ENV)], 'kubectl'],
  [
    'each manager is named once',
    TWO_HANDLERS,
    ['kubectl', 'flux', 'kubectl'].map((name) => owning(name, PROBE)),
    'flux, kubectl',
  ],
  ['a manager of other fields is not named', TWO_HANDLERS, [owning('kubectl', ENV)], undefined],
  ['a set is not named', TWO_HANDLERS, [owning(MANAGER, PROBE)], undefined],
  [
    'a manager of a subresource is not named',
    TWO_HANDLERS,
    [owning('kubelet', PROBE, { subresource: 'status' })],
    undefined,
  ],
  [
    'a value that is merely wrong gets no advice',
    { ...TWO_HANDLERS, message: 'must be between 1 and 65535' },
    [owning('kubectl', PROBE)],
    undefined,
  ],
  ['a refusal with no field gets no advice', { message: TWO_HANDLERS.message }, [owning('kubectl', PROBE)], undefined],
  ['a new object gets no advice', TWO_HANDLERS, undefined, undefined],
])('%s', ([, cause, managedFields, managers]: any) => {
  expect(leftoverAdvice([cause], managedFields)?.replace(/.*takeOverFrom: \[(.*)\]$/, '$1')).toBe(managers);
});

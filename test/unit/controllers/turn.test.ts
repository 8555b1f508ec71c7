import { expect, test } from 'vitest';
import { sparesWorkloads } from '../../../src/controllers/binding/turn.js';

const AGENT = { apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'agent' };
const SETTINGS = { apiVersion: 'v1', kind: 'ConfigMap', name: 'settings' };
const INSTALLATION = { apiVersion: 'operator.tigera.io/v1', kind: 'Installation', name: 'default' };

const inventory = (revision, applied = true, objects = [AGENT, SETTINGS]) => ({
  revision,
  entries: [{ applied }],
  objects,
});
const change = (action, object) => ({ changes: [{ action, object }] });

test.for([
  [true, 'a whole update of a ConfigMap', {}],
  [true, 'a repair of a workload beside it', change('repair', AGENT)],
  [true, 'a later sync of that attempt', { before: inventory('new'), wasSpared: true }],
  [true, 'a set with no workload, whatever was lost', { before: undefined, after: inventory('new', true, [SETTINGS]) }],
  [false, 'an updated workload', change('update', AGENT)],
  [false, 'a new workload', change('create', AGENT)],
  [false, 'an updated custom resource', change('update', INSTALLATION)],
  [false, 'a workload that changes later in the attempt', { ...change('update', AGENT), wasSpared: true }],
  [false, 'an update that is not finished', { isApplied: false }],
  [false, 'an update that was interrupted', { before: inventory('old', false) }],
  [false, 'an update whose status was lost', { before: inventory('new') }],
  [false, 'a lost inventory', { before: undefined }],
])('%s for %s', ([wanted, , facts]: any) => {
  const usual = {
    revision: 'new',
    isApplied: true,
    before: inventory('old'),
    after: inventory('new'),
    wasSpared: false,
  };
  expect(sparesWorkloads({ ...usual, ...change('update', SETTINGS), ...facts })).toBe(wanted);
});

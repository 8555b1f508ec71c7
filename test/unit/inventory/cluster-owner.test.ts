import { expect, test } from 'vitest';
import { Annotation } from '../../../src/api/names.js';
import { ownerConflict } from '../../../src/inventory/contention.js';
import { cluster } from '../../support/plan.js';

test.for([
  ['an API server with no inventories is free', [], undefined],
  ["a Cluster's own inventories are no conflict", ['fleet/test'], undefined],
  ['an early inventory names no owner', [undefined], undefined],
  ["another Cluster's inventory is a conflict", ['fleet/prod'], 'prod'],
  ['one such inventory among others is enough', ['fleet/test', undefined, 'fleet/deleted', 'fleet/prod'], 'prod'],
  ['a namesake in another namespace is another Cluster', ['team/test'], 'team/test'],
  ['a Cluster that no longer exists owns nothing', ['fleet/deleted'], undefined],
  ['the annotation lets a Cluster replace the owner', ['fleet/prod'], undefined, 'prod'],
  ['it may give the namespace', ['fleet/prod'], undefined, ' fleet/prod '],
  ['it may name a Cluster in another namespace', ['team/prod'], undefined, 'team/prod'],
  ["a name alone is in the Cluster's own namespace", ['team/prod'], 'team/prod', 'prod'],
  ['it covers no other owner', ['fleet/prod', 'fleet/staging'], 'staging', 'prod'],
])('%s', ([, owners, expected, replaces]: any) => {
  const inventories = owners.map((key) => ({
    cluster: key && { namespace: key.split('/')[0], name: key.split('/')[1] },
  }));
  const annotated = cluster('test', undefined, { annotations: { [Annotation.replaces]: replaces } });
  const problem = ownerConflict(annotated, inventories, ({ name }) => name !== 'deleted');
  const named = problem?.message.match(/of Cluster (\S+),/)?.[1];
  expect([problem?.reason, named]).toEqual([expected && 'Conflict', expected]);
});

import { expect, test } from 'vitest';
import { fieldManager, ORPHAN_MANAGER } from '../../../src/api/names.js';
import { mayHaveSecrets } from '../../../src/commands/diff/live-secrets.js';

const OBJECT = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'app', name: 'settings' };
const set = { namespace: 'fleet', name: 'app' };
const SET = fieldManager(set);
const WRITTEN = { hash: 'a', writtenAt: '2026-01-02T00:00:00Z' };

test.for([
  ['no set has written', ['kubectl'], undefined, false],
  ['a set has written with no secret', [SET, 'kubectl'], WRITTEN, false],
  ['a set has written with no secret, before times were stored', [SET], { hash: 'a' }, false],
  ['a set has written with a secret', [SET], { ...WRITTEN, sensitive: true }, true],
  ['a set has orphaned', [ORPHAN_MANAGER], WRITTEN, true],
  ['a set has written that has lost its inventory', [SET, 'outfitter/fleet/other'], WRITTEN, true],
  ["is missing from its set's inventory", [SET], undefined, true],
  ['a set has taken over and failed to write', [SET], { pending: 'b' }, true],
  ['was written after its inventory', [SET], { ...WRITTEN, writtenAt: '2026-01-01T00:00:00Z' }, true],
])('whether an object that %s may have secrets', ([, managers, recorded, expected]: any) => {
  const managedFields = managers.map((manager) => ({ manager, time: WRITTEN.writtenAt }));
  const inventory: any = { set, objects: recorded ? [{ ...OBJECT, ...recorded }] : [] };
  expect(mayHaveSecrets(OBJECT, { managedFields }, [inventory])).toBe(expected);
});

import { expect, test } from 'vitest';
import { pathsToPreserve } from '../../../src/sync/apply/ignored-fields.js';
import { MANAGER, placed, writer } from '../../support/plan.js';

const body = JSON.stringify({ metadata: {}, data: { user: 'u', password: 'p', ca: '' } });
const GENERATED = { generated: ['/data/user', '/data/password'] };
const PLACEHOLDER = { placeholders: [{ pointer: '/data/ca', field: ['f:data', 'f:ca'] }] };
const filledBy = (manager) => ({
  metadata: { managedFields: [writer(manager, { fieldsV1: { 'f:data': { 'f:ca': {} } } })] },
});

test.for([
  ['nothing in a plain object', {}, { data: { user: 'x' } }, []],
  ['the paths that came with the object', { ignored: ['/data/user'] }, {}, ['/data/user']],
  ['every generated value, before the object is read', GENERATED, undefined, GENERATED.generated],
  ['no generated value that someone has removed', GENERATED, { data: { password: 'x' } }, ['/data/password']],
  ['no generated value that is being renewed', { ...GENERATED, renew: true }, { data: { password: 'x' } }, []],
  ['every placeholder, before the object is read', PLACEHOLDER, undefined, ['/data/ca']],
  ['a placeholder that a controller has filled', PLACEHOLDER, filledBy('cainjector'), ['/data/ca']],
  ['no placeholder that a person has filled', PLACEHOLDER, filledBy('kubectl-edit'), []],
  ['no placeholder that a set has filled', PLACEHOLDER, filledBy(MANAGER), []],
])('a write preserves %s', ([, more, live, expected]: any) => {
  expect(pathsToPreserve([], placed('a', { body, ...more }), live)).toEqual(expected);
});

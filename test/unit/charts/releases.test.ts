import { expect, test } from 'vitest';
import {
  beginRelease,
  desiredReleases,
  isNewRelease,
  keysWaitingForHooks,
  removedReleases,
  withRelease,
} from '../../../src/charts/release/releases.js';
import { diffInventory } from '../../../src/inventory/delta.js';
import { ENTRY, inventory, placed, wanted } from '../../support/plan.js';

const hook = (...events) => ({ name: events.join(), events, hash: 'v1' });
const OBJECTS = ['a', 'Namespace net', 'CustomResourceDefinition pools'].map((text) => placed(text, { release: 'r' }));
const release = (...hooks): any => ({ entry: ENTRY, digest: 'new', hooks, objects: OBJECTS });
const KNOWN: any = { entry: ENTRY, digest: 'old', objects: ['/ConfigMap/net/earlier'], deleteHooks: [] };

function digestOf({ objects = OBJECTS, ...more }: any) {
  const releases = [{ entry: ENTRY, input: 'i', hooks: [hook('pre-install')], ...more }];
  return desiredReleases(diffInventory(undefined, wanted(objects, { releases })))[0]?.digest;
}

test.for([
  ['run again for other values', { input: 'j' }, true],
  ['run again for a changed object', { objects: [{ ...OBJECTS[0], hash: 'v2' }, ...OBJECTS.slice(1)] }, true],
  ['run again for a changed hook', { hooks: [{ ...hook('pre-install'), hash: 'v2' }] }, true],
  ["do not run for an add-on's file beside its chart", { objects: [...OBJECTS, placed('b')] }, false],
  [
    "do not run for another entry's chart",
    { objects: [...OBJECTS, placed('b', { release: 's', entries: [{ ...ENTRY, name: 's' }] })] },
    false,
  ],
])('hooks %s', ([, change, expected]: any) => {
  expect(digestOf(change) !== digestOf({})).toBe(expected);
});

test('ApplyOnce runs no hook of an entry that it has applied', () => {
  const want = wanted(OBJECTS, { strategy: 'ApplyOnce', releases: [release()] });
  expect(desiredReleases(diffInventory(inventory(), want))).toEqual([]);
});

test.for([
  [
    'an install starts with its pre-install hooks',
    'nothing',
    [hook('post-install'), hook('pre-install')],
    'pre-install',
  ],
  ['or else with its post-install hooks', 'nothing', [hook('pre-upgrade'), hook('post-install')], 'post-install'],
  ['an upgrade runs the hooks of an upgrade', 'other', [hook('pre-install'), hook('post-upgrade')], 'post-upgrade'],
  ['an upgrade with no such hook is finished at once', 'other', [hook('pre-install'), hook('pre-delete')], undefined],
  ['a release that is there already runs no hook', 'same', [hook('pre-install', 'pre-upgrade')], undefined],
])('%s', ([, prior, hooks, expected]: any) => {
  const { run, digest } = beginRelease(release(...hooks), KNOWN, prior, 'id');
  expect([run && `${run.phase}-${run.event}`, digest]).toEqual([expected, expected ? 'old' : 'new']);
});

test("a release records its delete hooks, and its objects with the earlier version's", () => {
  expect(
    beginRelease(release(hook('pre-install'), hook('pre-delete'), hook('post-delete')), KNOWN, 'other', 'id'),
  ).toMatchObject({
    objects: ['/ConfigMap/net/earlier', '/ConfigMap/net/a'],
    deleteHooks: [{ name: 'pre-delete' }, { name: 'post-delete' }],
  });
});

test.for([
  ['that was never recorded is new', [], true],
  ['that has run is not new', [{ ...KNOWN, digest: 'new' }], false],
  ['that is running is not new', [{ ...KNOWN, run: { digest: 'new' } }], false],
  [
    'that is gone back to in the middle of an upgrade is new',
    [{ ...KNOWN, digest: 'new', run: { digest: 'newer' } }],
    true,
  ],
])('a release %s', ([, releases, expected]: any) => {
  expect(isNewRelease(inventory([], { releases }), release())).toBe(expected);
});

test.for([
  ["a chart's objects wait for pre hooks, but for its Namespace and CRDs", { phase: 'pre' }, ['/ConfigMap/net/a']],
  ['nothing waits for post hooks', { phase: 'post' }, []],
  ['nothing waits after the hooks', undefined, []],
])('%s', ([, run, expected]: any) => {
  const stored = withRelease(inventory([], { releases: [KNOWN] }), { ...KNOWN, run });
  expect([...keysWaitingForHooks(stored, [{ ...release(), objects: [...OBJECTS, placed('beside')] }])]).toEqual(
    expected,
  );
});

test.for([
  ['stays while the set has its entry, applied or not', [{ ...ENTRY, applied: false }], []],
  ['departs with its entry', [], [KNOWN]],
])('a release %s', ([, entries, expected]: any) => {
  expect(removedReleases(inventory([], { entries, releases: [KNOWN] }))).toEqual(expected);
});

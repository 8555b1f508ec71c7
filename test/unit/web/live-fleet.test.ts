import { expect, onTestFinished, test } from 'vitest';
import { ApiError } from '../../../src/kube/errors.js';
import { LiveFleet } from '../../../src/web/live-fleet.js';
import { NO_OBJECTS } from '../../../src/workspace/fleet-objects.js';

const reading =
  (more = {}) =>
  async () => ({ objects: NO_OBJECTS, isPartial: false, follow: () => {}, ...more });

function start(open) {
  const ending = new AbortController();
  onTestFinished(() => ending.abort());
  return LiveFleet.start({
    open,
    source: 'test',
    commandFlags: '',
    ownNamespace: 'own',
    clock: () => 0,
    signal: ending.signal,
  });
}

test.for([
  ['is watched', reading(), { hasOverview: true }],
  [
    'is watched in part',
    reading({ isPartial: true }),
    { hasOverview: true, scope: { namespace: 'own', forced: true } },
  ],
  [
    'has lost its watch',
    reading({ failure: new Error('gone') }),
    { hasOverview: true, fault: { forbidden: false, message: 'gone' } },
  ],
  [
    'is refused',
    () => Promise.reject(new ApiError(403, { message: 'not for you' })),
    { hasOverview: false, fault: { forbidden: true, message: expect.stringContaining('not for you') } },
  ],
])('the first update of a fleet that %s', async ([, open, expected]: any) => {
  const updates: any[] = [];
  (await start(open)).subscribe(({ overview, scope, fault }) =>
    updates.push({ hasOverview: Boolean(overview), scope, fault }),
  );
  expect(updates).toEqual([expected]);
});

test('a refused fleet has no objects, and any other failure to read it ends the start', async () => {
  const refused = await start(() => Promise.reject(new ApiError(403, { message: 'not for you' })));
  expect(() => refused.objects).toThrow('not for you');
  await expect(start(() => Promise.reject(new Error('no server')))).rejects.toThrow('no server');
});

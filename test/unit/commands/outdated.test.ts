import { expect, test } from 'vitest';
import { findNewerVersions } from '../../../src/reports/outdated.js';

const offers = (text) =>
  text.split(' ').map((offer) => ({ version: offer.split('@')[0], kubernetes: offer.split('@')[1] }));

test.for([
  ['1.0.0 1.2.0 1.10.0 2.0.0', '1.x', '1.2.0', { inRange: '1.10.0', beyondRange: '2.0.0' }],
  ['1.0.0 1.1.0', '1.0.0', '1.0.0', { beyondRange: '1.1.0' }],
  ['1.0.0 1.1.0', '>=1.0.0, <2.0.0', '1.1.0', {}],
  ['v1.9.0 v1.10.0 latest sha256-ab.sig 20240101', '1.9.0', '1.9.0', { beyondRange: 'v1.10.0' }],
  ['1.0.0 2.0.0-rc.1', '*', '1.0.0', {}],
  ['2.0.0-rc.1 2.0.0-rc.2', '2.0.0-rc.1', '2.0.0-rc.1', { beyondRange: '2.0.0-rc.2' }],
  ['1.0.0+a 1.0.0+b', '1.0.0+a', '1.0.0+a', {}],
  ['1.0.0', '3.0.0', '3.0.0', {}],
  [
    '1.33.0@1.33.x 1.33.4@1.33.x 1.34.1@1.34.x',
    '1.x',
    '1.33.0',
    { inRange: '1.33.4', otherKubernetes: { version: '1.34.1', kubernetes: '1.34.x' } },
  ],
] as const)('among %s, for %s at %s', ([all, wanted, current, expected]) => {
  expect(findNewerVersions(offers(all), wanted, current)).toEqual(expected);
});

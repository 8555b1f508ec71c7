import { expect, test } from 'vitest';
import { LeaseObserver } from '../../../src/kube/lease.js';

/** With a duration of 35 s, a tick is a second. */
const lease = (resourceVersion: string, holderIdentity = 'leader') =>
  ({ metadata: { resourceVersion }, spec: { holderIdentity, leaseDurationSeconds: 35 } }) as any;

type Read = [second: number, lease: unknown, expected: 'free' | 'taken'];

test.for<[string, Read[]]>([
  ['that does not exist', [[100, undefined, 'free']]],
  [
    'whose leader has resigned',
    [
      [100, lease('1'), 'taken'],
      [101, lease('2', ''), 'free'],
    ],
  ],
  [
    'that is not renewed',
    [
      [100, lease('1'), 'taken'],
      [131, lease('1'), 'taken'],
      [132, lease('1'), 'free'],
    ],
  ],
  [
    'that was renewed between two reads',
    [
      [100, lease('1'), 'taken'],
      [101, lease('2'), 'taken'],
      [133, lease('2'), 'taken'],
      [134, lease('2'), 'free'],
    ],
  ],
  [
    'that is deleted under its leader',
    [
      [100, lease('1'), 'taken'],
      [131, undefined, 'taken'],
      [132, undefined, 'free'],
    ],
  ],
])('a standby and a Lease %s', ([, reads]) => {
  const observer = new LeaseObserver();
  const seen = reads.map(([second, read]) => observer.observe(read as any, second * 1000, second * 1000));
  expect(seen).toEqual(reads.map(([, , expected]) => expected));
});

import { expect, test } from 'vitest';
import { buildSetStatus } from '../../../src/controllers/set/status.js';
import { safeRefusal } from '../../../src/manifests/redact.js';
import { base64, condition } from '../../support/scenario.js';

const set: any = { spec: { strategy: 'Reconcile', resources: [] } };
const moment = { generation: 1, now: '2026-01-01T00:00:00Z' };

function member(clusterName, reason, appliedRevision = 'new'): any {
  const conditions = ['Ready', 'Applied'].map((type) => ({
    type,
    status: reason === 'Applied' ? 'True' : 'False',
    reason,
    message: 'x'.repeat(2000),
  }));
  return {
    clusterName,
    binding: { metadata: { generation: 1 }, spec: {}, status: { observedGeneration: 1, appliedRevision, conditions } },
  };
}

test("a set's status names failures first, and does not grow with the fleet", () => {
  const waiting = Array.from({ length: 1000 }, (_, index) => member(`a${index}`, 'WaitingForCluster', ''));
  const status = buildSetStatus(
    set,
    { revision: 'new', members: [...waiting, member('z', 'ApplyFailed', ''), member('ok', 'Applied')] },
    moment,
  );
  expect(status.clusters).toEqual({ matched: 1002, updated: 1, ready: 1, failed: 1 });
  expect(condition({ status })).toMatchObject({
    reason: 'ApplyFailed',
    message: expect.stringMatching(/^1001 of 1002 clusters not ready\. z: .*and 998 more$/),
  });
  expect(JSON.stringify(status).length).toBeLessThan(5000);
});

test('a binding that is Ready at an older revision does not make the set Ready', () => {
  const status = buildSetStatus(set, { revision: 'new', members: [member('a', 'Applied', 'old')] }, moment);
  expect(condition({ status })).toMatchObject({ status: 'False', reason: 'Progressing' });
});

test("a webhook's free text cannot repeat a Secret's value", () => {
  const body = JSON.stringify({ data: { a: base64('first line\nsecond "line"') }, spec: { pin: 987654 } });
  const object: any = { apiVersion: 'v1', kind: 'Secret', name: 'keys', sensitive: true, body };
  const said =
    'admission webhook "guard.example.com" denied the request: keys holds first line, second \\"line\\" and 987654';
  expect(safeRefusal(said, object)).toBe(
    'admission webhook "guard.example.com" denied the request: keys holds [hidden], [hidden] and [hidden]',
  );
  expect(safeRefusal(said, { ...object, sensitive: false })).toBe(said);
  const mistyped = '.data.ttl: expected string, got &value.valueUnstructured{Value:60}';
  expect(safeRefusal(mistyped, { ...object, sensitive: false })).toBe('.data.ttl: expected string, got 60');
});

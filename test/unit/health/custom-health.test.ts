import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { lint } from '../../../src/commands/lint/lint.js';
import { CheckEvaluator } from '../../../src/health/cel/checks.js';
import { interpretVerdict } from '../../../src/health/custom.js';
import { HealthRegistry } from '../../../src/health/registry.js';
import { readFiles } from '../../../src/workspace/files.js';
import { Proposal } from '../../../src/workspace/proposal.js';
import { folderOf } from '../../support/command.js';

const evaluator = new CheckEvaluator();
const THING = {
  metadata: { namespace: 'web', generation: 2, labels: { 'a/b': 'c', constructor: 'd' } },
  type: 'Opaque',
  data: { password: 'hunter2' },
  status: { replicas: 3, load: 0.5, nothing: null, conditions: [{ type: 'Ready', status: 'True' }] },
};

function judge(expressions, object: any = THING, sensitive = false) {
  const check = { apiVersion: 'v1', current: 'true', ...expressions };
  return interpretVerdict(check, evaluator.evaluate(check, object, sensitive));
}

test.for([
  "status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')",
  'status.replicas - 1 == metadata.generation && status.replicas / 2 == 1 && status.load < 1',
  "metadata.namespace == 'web' && type == 'Opaque' && metadata.labels.constructor == 'd'",
  'has(status.replicas) && !has(status.absent) && status.nothing == null',
  'spec.absent || true',
  "status.replicas.orValue(0) == 3 && ['a'].all(strings, strings.startsWith('a'))",
  "status.?conditions.orValue([]).exists(c, c.?reason.orValue('') == '')",
  "status.?absent.deeper[0].orValue(7) == 7 && status.conditions[?0].type.value() == 'Ready'",
  "metadata.?labels[?'a/b'] == optional.of('c') && !status.conditions[?1].hasValue()",
  'status.?replicas.orValue(spec.absent) == 3 && status.?absent.or(status.?replicas).value() == 3',
  'status.?replicas.optMap(n, n + 1).value() == 4 && !status.?absent.optFlatMap(n, n.?a).hasValue()',
  "[?status.?absent, 1, ?status.?replicas] == [1, 3] && {?'a': status.?absent, 'b': 1} == {'b': 1}",
  "status.conditions.first().hasValue() && [].last() == optional.none() && !optional.ofNonZeroValue('').hasValue()",
  `'a.?b[?' == "a." + '?b[' + r'?' && '\\'.?'.size() == 3 // it's .?\n && status.?load.hasValue() // end`,
  "'A,b'.lowerAscii().split(',').join('-').reverse() == 'b-a' && '%d'.format([3]) == '3' && matches('ab', '^a')",
  'sets.contains([1, 2], [2]) && sets.equivalent([1, 1], [1.0]) && !sets.intersects([1], [2])',
  "string(base64.decode(base64.encode(b'hi'))) == 'hi'",
  "timestamp('2026-01-01T00:00:00Z') + duration('1h') > timestamp('2026-01-01T00:30:00Z')",
])('%s holds', (current) => {
  expect(judge({ current })).toBeUndefined();
});

test.for([
  [{ inProgress: '1 == 1', failed: 'true' }, 'the expression "inProgress" is true: 1 == 1', false],
  [{ inProgress: 'false', failed: '1 ==\n  1\n' }, 'the expression "failed" is true: 1 == 1', true],
  [{ failed: 'false', current: '1 == 2' }, 'the expression "current" is false: 1 == 2', false],
  [{ failed: 'status.absent' }, 'the expression "failed" cannot be evaluated: no such key: absent', false],
  // As in Flux, a top-level field that is absent is an error even under `has` or `.?`.
  [{ failed: '!has(spec.a)' }, 'the expression "failed" cannot be evaluated: no such key: spec', false],
  [{ current: 'spec.?a.orValue(true)' }, 'the expression "current" cannot be evaluated: no such key: spec', false],
  [
    { failed: 'status.?conditions.all(c, true)' },
    'the expression "failed" cannot be evaluated: an optional is no list: add .orValue([])',
    false,
  ],
  [{ current: 'status.replicas' }, 'the expression "current" cannot be evaluated: it gives int, not bool', false],
])('%j is not healthy', ([expressions, why, isFinal]) => {
  const result = judge(expressions);
  expect([result?.why, result?.final ?? false]).toEqual([why, isFinal]);
});

test('no expression counts until the generation is observed', () => {
  const at = (observedGeneration) => judge({ failed: 'true' }, { ...THING, status: { observedGeneration } });
  expect([at(1), at(2)?.final]).toEqual([{ why: 'its controller has not seen the change yet' }, true]);
});

test.for(['bool(data.password)', 'data[data.password]', 'int(data.password) > 0', "'a'.matches('(' + data.password)"])(
  'the error of %s is shown only for an object without secret values',
  (current) => {
    expect(judge({ current })?.why).toContain('hunter2');
    expect(judge({ current }, THING, true)?.why).toMatch(/cannot be evaluated: the error is hidden, [a-z ]+$/);
  },
);

test('a missing field is named even for an object with secret values', () => {
  expect(judge({ current: "data['tls.crt'] != ''" }, THING, true)?.why).toContain('no such key: tls.crt');
});

test.for([
  ['status.?a.?b c', 'at 1:14: found c'],
  ['[2, 1].sort() == []', 'there is no function sort'],
  ['[1].all(i, v, true)', 'there is no function all that takes these arguments'],
  ['has(status)', 'has() takes a field of something'],
  ['size(1, ?a)', 'a ? is out of place'],
  // Once other tests have warmed the parser up, its frames are smaller and a few thousand levels fit on the stack.
  ['('.repeat(50_000) + '1' + ')'.repeat(50_000), 'it is nested too deeply'],
])('mistake %# does not compile', ([current, cause]: any) => {
  const [fault] = evaluator.faultsOf([{ apiVersion: 'v1', current }]);
  expect(fault?.message).toContain(`healthChecks[0].current does not compile: ${cause}`);
});

test("a set's check goes before an add-on's, and one for a kind before one for its group", () => {
  const check = (current, apiVersion, kind?) => ({ current, apiVersion, kind });
  const registry = new HealthRegistry([check('set group', 'a/v1'), check('set kind', 'a/v2', 'One')]);
  const healthChecks = [check('add-on', 'a/v1', 'Two'), check('add-on', 'v1', 'Service')];
  const inventory: any = { entries: [{ kind: 'Addon', name: 'mine', healthChecks }] };
  const chosen = (apiVersion, kind, name = 'mine') =>
    registry.customOf({ apiVersion, kind, name: 'x', entry: { kind: 'Addon', name } }, inventory)?.current;
  expect([chosen('a/v1', 'One'), chosen('a/v1', 'Two'), chosen('v1', 'Service')]).toEqual([
    'set kind',
    'set group',
    'add-on',
  ]);
  expect([chosen('v1', 'Service', 'other'), chosen('v1', 'Pod')]).toEqual([undefined, undefined]);
});

test('lint gives the file and line of each mistake', async () => {
  const healthChecks = (indent) =>
    [
      'healthChecks:',
      '- apiVersion: a/v1',
      '  current: "true"',
      '  failed: a ==',
      '- {apiVersion: a/v2, current: "true"}',
    ]
      .map((line) => `${indent}${line}\n`)
      .join('');
  const folder = folderOf({
    'addons/agent/addon.yaml': `name: agent\ndescription: An agent\nversions: [{version: 1.0.0}]\n${healthChecks('')}`,
    'addons/agent/templates/a.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}',
    'set.yaml': `apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata: {name: a}
spec:
  strategy: Reconcile
  resources: [{kind: Addon, name: metrics-server, version: '*'}]
${healthChecks('  ')}`,
  });
  const findings = await lint(
    new Proposal(await readFiles([folder], DEFAULT_LIMITS), 'default'),
    new Map(),
    DEFAULT_LIMITS,
  );
  expect(
    findings.map(({ file, line, message }) => `${file.split('/').at(-1)}:${line} ${message.split(':')[0]}`),
  ).toEqual([
    'addon.yaml:7 healthChecks[0].failed does not compile',
    'addon.yaml:8 healthChecks[1] is for the same group and kind as healthChecks[0]',
    'set.yaml:10 healthChecks[0].failed does not compile',
    'set.yaml:11 healthChecks[1] is for the same group and kind as healthChecks[0]',
  ]);
});

import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { revisionName, rolloutName } from '../../../src/api/names.js';
import { decodeSecret } from '../../../src/kube/secret-store.js';
import { decodeRevision, encodeRevision } from '../../../src/revisions/format.js';
import { RevisionReader } from '../../../src/revisions/reader.js';
import { nextDeadline } from '../../../src/rollout/progress.js';
import { ROLLOUT_SECRET } from '../../../src/rollout/store.js';
import { resumeRollout, trimHistory, undoRollout } from '../../../src/rollout/transitions.js';
import { reachableVersions } from '../../../src/sources/catalog/versions.js';
import { DataObjects } from '../../../src/sources/data/data-objects.js';
import { CATALOG } from '../../support/addons.js';
import { seeded, seeds } from '../../support/random.js';
import { A, B, C, SimulatedRollout, SOAK_MS } from '../../support/simulated-rollout.js';

test.for(seeds(20))('in any order of reports, waves, soaks and maxConcurrent hold: seed %i', (seed) => {
  const random = seeded(seed);
  const tiers = [
    'canary',
    'staging',
    ...Array.from({ length: 18 }, () => random.pick(['canary', 'staging', 'other', 'other'])),
  ];
  const [maxConcurrent, limit] = random.pick([
    [1, 1],
    [3, 3],
    ['25%', 5],
    ['1%', 1],
  ]);
  const fleet = new SimulatedRollout(tiers, { maxConcurrent });
  const rank = ({ labels }) => ['canary', 'staging', 'other'].indexOf(labels.tier);
  fleet.publish(B);
  for (let steps = 0; fleet.state.lastGood !== B; steps++) {
    expect(steps).toBeLessThan(20_000);
    // Any cluster may report, but mostly one that has a ticket to answer, since other reports rarely change anything.
    const due = fleet.members.filter((other) => {
      const { turn } = fleet.order(other);
      return turn && (other.since === undefined || turn.ticket !== other.binding.status.rollout?.ticket);
    });
    const member = random.pick(due.length > 0 && random.below(3) > 0 ? due : fleet.members);
    fleet.report(
      member,
      member.since === undefined && fleet.order(member).turn && random.below(2) ? 'Progressing' : 'Applied',
    );
    if (member.has === B && member.binding.status.conditions[0].status === 'True') member.since ??= fleet.now;
    if (random.below(30) === 0) fleet.process = `${steps}`;
    fleet.step(random.pick([0, 100, 5000]));
    const admitted = fleet.members.filter(({ key }) => fleet.state.turns[key]);
    const furthest = Math.max(0, ...admitted.map(rank));
    expect(admitted.filter(({ since }) => since === undefined).length).toBeLessThanOrEqual(limit);
    expect(fleet.members.filter((other) => rank(other) < furthest && !(fleet.now - other.since >= SOAK_MS))).toEqual(
      [],
    );
  }
});

test.for([
  [0, 'Halted'],
  [1, 'Complete'],
  ['9%', 'Halted'],
  ['10%', 'Complete'],
])('with maxFailures %s, one failure among ten ends %s', ([maxFailures, phase]) => {
  const fleet = new SimulatedRollout(['canary', 'canary', 'staging', ...Array(7).fill('other')], { maxFailures });
  fleet.publish(B);
  const rounds = Array.from({ length: 10 }, () => fleet.round(({ key }) => (key === 'n/c0' ? 'Unhealthy' : undefined)));
  expect(rounds.at(-1)!.phase).toBe(phase);
});

test('a failure that passes at once only starts the soak again', () => {
  const fleet = new SimulatedRollout(['canary', 'staging']);
  fleet.publish(B);
  for (const [reason, ms] of [
    ['Applied', 59_000],
    ['ClusterUnreachable', 1000],
    ['Applied', 59_000],
  ] as const) {
    fleet.report(fleet.members[0], reason);
    fleet.step();
    fleet.step(ms);
  }
  expect(fleet.step().phase).toBe('Soaking');
});

test.for([
  ['a Pod that crashes at once, at the longest back-off', 1, 300, 2],
  ['a Pod that crashes late in the soak', 50, 300, 3],
  ['nodes that keep joining', 50, 30, undefined],
] as const)(
  'relapses within healthTimeout add up unless the health between outweighs them: %s',
  ([, up, down, halts]) => {
    const fleet = new SimulatedRollout(['canary', 'staging']);
    fleet.publish(B);
    const statuses = Array.from({ length: 100 }, () => fleet.relapse(up, down));
    const halted = statuses.findIndex(({ phase }) => phase === 'Halted');
    expect([halted + 1 || undefined, fleet.admitted]).toEqual([halts, ['n/c0']]);
  },
);

test('the rollout wakes when the relapses will have added up, and does not count its own downtime', () => {
  const fleet = new SimulatedRollout(['canary', 'staging']);
  fleet.publish(B);
  fleet.relapse(1, 297);
  fleet.relapse(10, 297);
  expect(nextDeadline(fleet)! - fleet.now).toBe(10_000);
  fleet.activeSince = fleet.now += 3_600_000;
  expect(fleet.relapse(1, 300).phase).toBe('Progressing');
});

test('resume excuses a cluster that does not stay healthy, also through its healthy moments', () => {
  const fleet = new SimulatedRollout(['canary', 'staging']);
  fleet.publish(B);
  fleet.relapse(1, 300);
  expect(fleet.relapse(1, 300)).toMatchObject({
    phase: 'Halted',
    message: expect.stringContaining('c0: it does not stay healthy. Progressing'),
  });
  fleet.state = resumeRollout(fleet.state);
  expect(fleet.relapse(1, 300).phase).toBe('Held');
});

test('an answer to an earlier process, or to an earlier attempt at the same revision, passes no wave', () => {
  const fleet = new SimulatedRollout(['canary', 'staging']);
  fleet.publish(B);
  fleet.round();
  fleet.report(fleet.members[0]);
  fleet.process = 'second';
  fleet.step();
  expect(fleet.admitted).toEqual(['n/c0']);
  fleet.state = resumeRollout(undoRollout(fleet.state));
  fleet.step();
  expect([fleet.step(10 * SOAK_MS).phase, fleet.admitted]).toEqual(['Held', ['n/c0']]);
});

test('resume goes on past the clusters that have failed, but not past a wave with none that is healthy', () => {
  const fleet = new SimulatedRollout(['canary', 'staging']);
  fleet.publish(B);
  expect(fleet.round(() => 'Unhealthy').phase).toBe('Halted');
  fleet.state = resumeRollout(fleet.state);
  expect([fleet.round(() => 'Unhealthy').phase, fleet.admitted]).toEqual(['Held', ['n/c0']]);
});

test('resume changes nothing in a rollout that is complete or under way', () => {
  const fleet = new SimulatedRollout(['canary', 'staging']);
  expect(resumeRollout(fleet.state)).toBe(fleet.state);
  fleet.publish(B);
  expect(resumeRollout(fleet.state)).toBe(fleet.state);
});

test('a cluster that was lost after its turn has failed, also when its status has been dropped since', () => {
  const fleet = new SimulatedRollout(['canary', 'canary', 'staging']);
  fleet.publish(B);
  fleet.round();
  fleet.members[0].binding.status = { conditions: [{ type: 'Ready', status: 'False', reason: 'ClusterUnreachable' }] };
  fleet.step();
  expect(fleet.step(5000).phase).toBe('Halted');
});

test('a revision that a silent cluster runs is not collected', () => {
  const fleet = new SimulatedRollout(['canary', 'other'], { waves: [] });
  fleet.members[1].pause = 'It is paused';
  for (let number = 10; number < 30; number++) {
    fleet.publish(`${number}`.repeat(5));
    for (let reports = 0; reports < 2; reports++) {
      fleet.report(fleet.members[0]);
      fleet.step();
    }
    if (number === 15) delete fleet.members[1].binding.status;
    fleet.state.history = trimHistory(fleet.state, []);
  }
  expect(fleet.state.history.map(({ number }) => number)).toEqual([
    1,
    ...Array.from({ length: 10 }, (_, index) => 12 + index),
  ]);
});

test('undo goes to the last good revision at once, and to an older one by the waves', () => {
  const fleet = new SimulatedRollout(['canary', 'staging']);
  for (const revision of [B, C]) for (fleet.publish(revision); fleet.round().phase !== 'Complete';);
  expect(undoRollout(fleet.state)).toMatchObject({ observed: C, target: B, lastGood: B });
  expect(undoRollout(fleet.state, '1')).toMatchObject({ observed: C, target: A, lastGood: C });
  expect(() => undoRollout(fleet.state, '9')).toThrow('not in its history');
  expect(() => undoRollout(undoRollout(fleet.state))).toThrow('gone back');
});

test('only the charts that some cluster could get are stored', () => {
  const versions: any = [['1.0.0'], ['1.1.0', '1.33.x'], ['1.2.0', '>=1.33'], ['0.9.0', '1.30.x']].map(
    ([version, kubernetes]) => ({ version, kubernetes }),
  );
  expect(reachableVersions(versions).map(({ version }) => version)).toEqual(['1.0.0', '1.2.0']);
});

test('format 1 of a position and of a revision opens whole, under names that never change', () => {
  const position = {
    format: 1,
    observed: B,
    target: B,
    lastGood: A,
    replaces: true,
    paused: true,
    failure: 'It failed',
    askedBy: 'p',
    passed: ['canary'],
    history: [{ revision: A, number: 1, time: '2026-01-01T00:00:00Z', changes: ['values'], result: 'Good' }],
    tickets: { first: 5, last: 7 },
    turns: { 'n/east': { ticket: 6, begun: true, healthySince: 1, soaked: true, troubledSince: 2, excused: true } },
    laggards: { 'n/west': C },
  };
  const data = { 'rollout.json.gz': gzipSync(JSON.stringify(position)).toString('base64') };
  expect(decodeSecret(ROLLOUT_SECRET, { type: 'outfitter.cluster.x-k8s.io/rollout', data } as any)).toEqual(position);
  const text = `{"format":1,"id":"${A}","spec":{"strategy":"Reconcile","resources":[{"kind":"Addon","name":"a","version":"1.x"}]},
    "sources":[{"entry":{"kind":"Secret","name":"s"},"files":[{"place":"p","text":"t","digest":"forged","template":true}]},
      {"entry":{"kind":"Addon","name":"a"},"versions":[{"version":"1.0.0","values":{"z":9007199254740993,"a":1},"files":[],
        "chart":{"ref":{"repository":"https://example.com","name":"a","version":"1.0.0"},"release":"a","namespace":"n"}}]}],
    "layers":[null,{"values":{"key":"v"},"secrets":["v"]}],"archives":[["https://example.com a 1.0.0","AQI="]]}`;
  const revision: any = decodeRevision(text);
  expect(revision).toMatchObject({
    id: A,
    valuesFrom: [undefined, { secrets: ['v'] }],
    archives: new Map([['https://example.com a 1.0.0', Buffer.from([1, 2])]]),
  });
  expect(revision.sources[0].files[0]).toMatchObject({ text: 't', digest: expect.stringMatching(/^[0-9a-f]{64}$/) });
  expect(decodeRevision(encodeRevision(revision))).toEqual(revision);
  expect(encodeRevision(revision)).toContain('"values":{"z":9007199254740993,"a":1}');
  expect([rolloutName('network'), revisionName('network', A)]).toMatchInlineSnapshot(`
    [
      "outfitter-rollout-network-3009be769f",
      "outfitter-revision-network-3009be769f-aaaaaaaaaa",
    ]
  `);
});

test("a revision's id never changes, since that would start a rollout at an upgrade of Outfitter", async () => {
  const source: any = { get: () => Promise.resolve({ data: { a: 'b' } }) };
  const objects = new DataObjects({ ConfigMap: source, Secret: source });
  const reader = new RevisionReader({
    objects,
    storedCharts: { read: async () => [] },
    catalogs: { read: () => Promise.resolve(CATALOG) },
  } as any);
  const spec = {
    strategy: 'Reconcile',
    values: { a: 1 },
    valuesFrom: [{ kind: 'ConfigMap', name: 'b', from: 'Set' }],
    resources: [
      { kind: 'ConfigMap', name: 'a' },
      { kind: 'Addon', name: 'cilium', version: '1.20.0' },
    ],
  };
  const idOf = async (more) =>
    (await reader.read({ metadata: { namespace: 'n' }, spec: { ...spec, ...more } } as any, () => {})).id;
  expect(await idOf({ rollout: {}, suspend: true, clusterSelector: {} })).toBe(await idOf({}));
  expect(await idOf({})).toMatchInlineSnapshot(`"f9e46196d1"`);
});

// Random edits to two sets that share objects. Before each, `diff` says what will happen, and then exactly that must.
import { expect } from 'vitest';
import { sameJson } from '../../../src/lib/json.js';
import { commandIn, withoutProgress } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { seeded, seeds } from '../../support/random.js';
import { annotated, condition, configMap, eventually, manifests } from '../../support/scenario.js';

const STEPS = 8;
const SETS = ['x', 'y'];

/** `found` is there before any set, `guarded` may not be pruned, and `frozen` can only be recreated. */
const POOL = ['one', 'two', 'three', 'found', 'guarded', 'frozen'];

function objectOf(name, version) {
  const data = version === 'invalid' ? { 'not a key': 'x' } : { version: `v${version}` };
  if (name === 'frozen') return { ...configMap(name, data, annotated('recreate', 'enabled')), immutable: true };
  return configMap(name, data, name === 'guarded' ? annotated('prune', 'disabled') : {});
}

/** Each changes `sources`, and returns the sets that it has changed. Two sets never race for an object. */
function editsOf({ pick, below }, sources) {
  const [set, other] = below(2) ? SETS : SETS.toReversed();
  const [own, theirs] = [sources[set!], sources[other!]];
  const pooled = (source) => Object.keys(source).filter((name) => POOL.includes(name));
  const [any, had, version] = [pick(POOL), pick([...pooled(own), 'one']), 1 + below(3)];
  return {
    [`put ${any} at ${version} in ${set}`]: () => ((own[any] = version), [set]),
    [`copy what ${other} has to ${set}`]: () => (pooled(theirs).forEach((name) => (own[name] = theirs[name])), [set]),
    [`change all of ${set} to ${version}`]: () => (Object.keys(own).forEach((name) => (own[name] = version)), [set]),
    [`drop ${had} from ${set}`]: () => (delete own[had], [set]),
    [`drop all it can from ${set}`]: () => (pooled(own).forEach((name) => delete own[name]), [set]),
    [`move ${had} to ${other}`]: () => (delete own[had], (theirs[had] = version), SETS),
    [`break or mend ${set}, and drop ${had}`]: () => (
      (own[set!] = own[set!] === 'invalid' ? version : 'invalid'),
      delete own[had],
      [set]
    ),
  };
}

async function contentsOf(s) {
  const all = await s.a.list('ConfigMap', s.id);
  return new Map<string, any>(all.map(({ metadata, data }) => [metadata.name, { uid: metadata.uid, data }]));
}

function changesBetween(before, after) {
  const changes = [...new Set([...before.keys(), ...after.keys()])].flatMap((name) => {
    const [old, now] = [before.get(name), after.get(name)];
    const action = !old
      ? 'create'
      : !now
        ? 'delete'
        : old.uid !== now.uid
          ? 'recreate'
          : !sameJson(old, now) && 'update';
    return action ? `${action} ${name}` : [];
  });
  return changes.sort();
}

/** What `diff` says will be written and deleted, and for each set that it names, what will stand in the way. */
async function predict(s, objects, ...flags) {
  const { stdout, stderr, code } = await commandIn(s, ['diff', '-f', '-', '-o', 'json', ...flags], {
    input: manifests(...objects),
  });
  expect([withoutProgress(stderr), code]).toEqual(['', expect.any(Number)]);
  const { sets } = JSON.parse(stdout);
  const changes = sets
    .flatMap(({ groups }) => groups.flatMap((group) => group.changes))
    .filter(
      ({ action, held, fields }) =>
        action !== 'keep' && !held && (action !== 'update' || fields.some(({ path }) => path.startsWith('data'))),
    )
    .map(({ action, object }) => `${action} ${object.split('/')[1]}`);
  const obstacles = sets.map(({ name, problems, holds }) => [
    name.slice(s.id.length + 1),
    problems.map(({ reason }) => reason).sort()[0] ?? holds?.[0].action ?? 'none',
  ]);
  return { changes: [...new Set<string>(changes)].sort(), obstacles: Object.fromEntries(obstacles) };
}

async function obstacleOn(s, set) {
  const [binding] = await s.bindings({ set });
  const [applied, pruned, paused] = ['Applied', 'Pruned', 'Paused'].map((type) => condition(binding, type));
  if (paused?.status !== 'False' || pruned?.reason === 'Pruning') return 'busy';
  return applied.status !== 'True' ? applied.reason : binding.status.heldPrune ? 'Prune' : 'none';
}

test.concurrent.for(seeds(4))(
  'diff predicts each write, delete, conflict and hold of sequence %i',
  { timeout: 600_000 },
  async (seed, { own }) => {
    const random = seeded(`diff ${seed}`);
    const s = await own({ flags: ['--timing=pruneGraceMs=200', '--timing=conflictGraceMs=100'] });
    const sources = { x: { x: 1, one: 1, two: 1, frozen: 1 }, y: { y: 1, three: 1, guarded: 1, found: 1 } };
    const sourceOf = (set) =>
      configMap(s.name(set), {
        'all.yaml': manifests(...Object.entries(sources[set]).map(([name, at]) => objectOf(name, at))),
      });
    await Promise.all([
      s.a.apply([configMap('found', { theirs: 'kept' })], s.id),
      s.apply(SETS.map(sourceOf)),
      s.cluster(),
    ]);
    for (const set of SETS) {
      const deletionGuard = random.below(2) ? { maxObjects: 1 } : undefined;
      await s.set(
        { resources: [s.ref(set)], prune: random.below(5) > 0, deletionPolicy: 'Delete', deletionGuard },
        set,
      );
      await s.until('Applied', { set });
    }
    const steps: string[] = [];
    let before = await contentsOf(s);
    const happensAsPredicted = async ({ changes, obstacles }, sets) => {
      const check = async () => {
        const found = await Promise.all(sets.map(async (set) => [set, await obstacleOn(s, set)]));
        const after = await contentsOf(s);
        const predicted = sets.map((set) => [set, obstacles[set]]);
        expect([changesBetween(before, after), found], `after: ${steps.join('; ')}`).toEqual([changes, predicted]);
        return after;
      };
      await eventually(check);
      await s.barrier();
      before = await eventually(check);
    };

    for (let step = 0; step < STEPS; step++) {
      const [edits, texts] = [editsOf(random, sources), SETS.map(sourceOf)];
      steps.push(random.pick(Object.keys(edits)));
      const changed = edits[steps.at(-1)!]!();
      const wasBlocked = await Promise.all(SETS.map((set) => obstacleOn(s, set)));
      const prediction = await predict(s, changed.map(sourceOf));

      // The Cluster is paused meanwhile, so that the controller gets the edits as one change, as diff did.
      await s.patch('Cluster', 'a', { spec: { paused: true } });
      for (const set of SETS) await s.until('Paused', { set, type: 'Paused' });
      for (const set of SETS.filter((one, at) => !sameJson(sourceOf(one), texts[at]))) {
        const revisionOf = async () => (await s.get('ClusterResourceSet', set)).status.revision;
        const old = await revisionOf();
        await s.apply(sourceOf(set));
        await eventually(async () => expect(await revisionOf()).not.toBe(old));
      }
      await s.patch('Cluster', 'a', { spec: { paused: false } });
      await happensAsPredicted(prediction, changed);
      // A set that is not in the files is named if the files bring it a Conflict.
      for (const [at, set] of SETS.entries()) {
        const isNew = wasBlocked[at] === 'none' && (await obstacleOn(s, set)) === 'Conflict';
        expect(isNew && prediction.obstacles[set] !== 'Conflict', `${set} after ${steps.join('; ')}`).toBe(false);
      }
    }

    steps.push('delete x');
    const prediction = await predict(s, [sourceOf('y')], '--delete', s.name('x'));
    await s.delete('ClusterResourceSet', 'x');
    await happensAsPredicted(prediction, ['y']);
  },
);

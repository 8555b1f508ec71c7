import { afterEach, expect, test, vi } from 'vitest';
import { rankPair } from '../../../src/controllers/watches.js';
import { FleetIndex } from '../../../src/fleet/fleet-index.js';
import { Store } from '../../../src/kube/store.js';
import { Dependencies } from '../../../src/runtime/dependencies.js';
import { createLog } from '../../../src/runtime/log.js';
import { ConflictError } from '../../../src/runtime/reconcile.js';
import { WorkQueue } from '../../../src/runtime/work-queue.js';
import { UNINSTALL_GUARD } from '../../../src/sync/prune/uninstall-verdict.js';

function queueOf(outcome, concurrency = 1, priorityOf?) {
  const ran: string[] = [];
  const reconcile = async (item, { superseded }) => (ran.push(item), outcome(item, superseded));
  return {
    ran,
    queue: new WorkQueue<string>({
      name: 'test',
      keyOf: (item) => item,
      reconcile,
      concurrency,
      priorityOf,
      log: createLog('silent'),
    }),
  };
}

afterEach(() => void vi.useRealTimers());

test('equal keys are merged, and a key that is added while it runs gets one more run, afterwards', async () => {
  const finishers: any[] = [];
  const { ran, queue } = queueOf(
    (_item, superseded) => new Promise((resolve) => finishers.push(() => (resolve({}), superseded()))),
    5,
  );
  for (const item of ['a', 'a', 'a']) queue.add(item, 'changed');
  queue.start();
  for (const item of ['a', 'a', 'b']) queue.add(item, 'changed');
  await expect.poll(() => ran).toEqual(['a', 'b']);
  expect(finishers.map((finish) => finish())).toEqual([true, false]);
  await expect.poll(() => ran).toEqual(['a', 'b', 'a']);
  finishers[2]();
  await queue.stop();
});

test('failures back off up to the most given, and a change clears the back-off', async () => {
  vi.useFakeTimers();
  const times: number[] = [];
  const { queue } = queueOf(() => (times.push(Date.now()), { maxBackoff: 8000 }));
  queue.start();
  queue.add('a', 'changed');
  await vi.advanceTimersByTimeAsync(60_000);
  const gaps = times.slice(1).map((time, index) => time - times[index]!);
  gaps.forEach((gap, index) => expect(Math.abs(gap / Math.min(250 * 2 ** index, 8000) - 1)).toBeLessThan(0.21));
  times.length = 0;
  queue.add('a', 'changed');
  await vi.advanceTimersByTimeAsync(301);
  expect(times).toHaveLength(2);
});

test('a run that throws is tried again', async () => {
  const { ran, queue } = queueOf(() => (ran.length === 1 ? Promise.reject(new Error('once')) : {}));
  queue.start();
  queue.add('a', 'changed');
  await expect.poll(() => ran, { timeout: 30_000 }).toEqual(['a', 'a']);
});

test('a change overtakes resyncs, and stop waits for what runs but starts nothing more', async () => {
  vi.useFakeTimers();
  let finish;
  const { ran, queue } = queueOf((item) =>
    item === 'slow' || ran.length > 4 ? new Promise((resolve) => (finish = resolve)) : { resyncAfter: 10 },
  );
  queue.start();
  for (const item of ['a', 'b', 'c', 'slow']) queue.add(item, 'changed');
  await vi.advanceTimersByTimeAsync(20);
  queue.add('c', 'changed');
  finish({});
  await vi.advanceTimersByTimeAsync(0);
  const stopped = vi.fn<() => void>();
  void queue.stop().then(stopped);
  await vi.advanceTimersByTimeAsync(10);
  expect(stopped).not.toHaveBeenCalled();
  finish({});
  await vi.advanceTimersByTimeAsync(1000);
  expect(stopped).toHaveBeenCalled();
  expect(ran).toEqual(['a', 'b', 'c', 'slow', 'c']);
});

test('after a start a new cluster goes first, then what is behind, and the resync last', async () => {
  const metadata = (name) => ({ namespace: 'n', name, generation: 1, creationTimestamp: '2020-01-01T00:00:00Z' });
  const bindingOf = (name, appliedRevision) => ({
    metadata: metadata(name),
    spec: { clusterName: name, setName: 'set' },
    status: { appliedRevision, conditions: [{ type: 'Ready', status: 'True' }] },
  });
  const names = ['settled', 'behind', 'new', 'edited'];
  const stores: any = {
    clusters: new Store(names.map((name) => ({ metadata: metadata(name) })) as any),
    sets: new Store([{ metadata: metadata('set'), spec: {}, status: { observedGeneration: 1, revision: 'b' } }] as any),
    bindings: new Store([bindingOf('settled', 'b'), bindingOf('edited', 'b'), bindingOf('behind', 'a')] as any),
  };
  const fleet = new FleetIndex(stores, { fleetNamespaces: [] }, UNINSTALL_GUARD);
  const rank = (name, atStart) =>
    rankPair(fleet, { cluster: metadata(name), set: metadata('set') }, atStart, Date.now());
  const { ran, queue } = queueOf(() => ({}), 1, rank);
  for (const name of names) queue.add(name, 'changed');
  queue.start();
  queue.add('edited', 'changed');
  await expect.poll(() => ran).toEqual(['new', 'behind', 'edited', 'settled']);
});

test('the debug log says why each reconcile ran and how it ended, and a write conflict is no error', async () => {
  vi.useFakeTimers();
  const lines: any[] = [];
  const log = createLog('debug', { write: (line) => lines.push(JSON.parse(line)) });
  const dependencies = new Dependencies();
  const results = [{}, { requeueAfter: 50, resyncAfter: 1000 }, new ConflictError(), {}];
  const reconcile = async (_item, { track }) => {
    track('ConfigMap n/cni');
    const result = results.shift()!;
    if (result instanceof Error) throw result;
    return result;
  };
  const queue = new WorkQueue<string>({ name: 'test', keyOf: String, reconcile, concurrency: 1, dependencies, log });
  for (const cause of ['the set changed', 'the Cluster changed']) queue.add('a', cause);
  queue.start();
  await vi.advanceTimersByTimeAsync(0);
  dependencies.changed('ConfigMap n/cni');
  await vi.advanceTimersByTimeAsync(5000);
  expect(lines.flatMap(({ causes }) => causes?.join() ?? [])).toEqual([
    'the set changed,the Cluster changed',
    'ConfigMap n/cni changed',
    'requeue',
    'retry',
  ]);
  expect(lines[3]).toMatchObject({ msg: 'reconcile finished', controller: 'test', key: 'a', requeueAfter: 50 });
  expect(lines.filter(({ level }) => level !== 'debug')).toEqual([]);
});

test.for([
  [['later'], false],
  [[undefined], true],
  [['later', undefined], true],
  [[undefined, 'later'], true],
])(
  'a change to an input that is tracked as %j brings another reconcile, and supersedes this one: %s',
  async ([ways, expected]: any) => {
    const dependencies = new Dependencies();
    const seen: boolean[] = [];
    const reconcile = async (_item, { track, superseded }) => {
      for (const when of ways) track('input', when);
      if (seen.length === 0) dependencies.changed('input');
      seen.push(superseded());
      return {};
    };
    const queue = new WorkQueue({
      name: 'test',
      keyOf: String,
      reconcile,
      concurrency: 1,
      dependencies,
      log: createLog('silent'),
    });
    queue.add('a', 'changed');
    queue.start();
    await expect.poll(() => seen).toEqual([expected, false]);
    await queue.stop();
  },
);

// Runs several sequences under one controller, since starting one costs as much as many steps do.
// They share nothing else, and meet only when it is killed. So a sequence takes the same steps in any batch, or alone.
import { startController } from '../../controller.js';
import { uniqueName } from '../../scenario.js';
import { timingFlags } from '../../timings.js';
import { Fault } from './expected.js';
import { Sequence } from './sequence.js';

/** How many steps a sequence takes under each run of the controller. It takes one more in each outage between them. */
const STEPS_PER_RUN = [3, 2, 1];

/** All steps of a sequence that passes, with the install and the last one. */
export const STEPS = STEPS_PER_RUN.reduce((sum, steps) => sum + steps + 1, 1);

const TIMINGS = {
  pruneGraceMs: 200,
  guardQuietMs: 200,
  retrySoonMs: 1000,
  retryBackoffMs: 2000,
  editQuietMs: 100,
  historyDelayMs: 2000,
  notifySettleMs: 1000,
};

/** Trades memory for the time that the controller spends collecting garbage. */
const NODE_FLAGS = ['--min-semi-space-size=64', '--max-semi-space-size=64'];

/** Resolves to the sequences, when each has ended or failed. */
export async function runBatch(site, seeds: number[]) {
  const namespace = uniqueName();
  await site.management.createNamespace(namespace);
  const flags = [`--namespace=${namespace}`, '--log-level=info', ...timingFlags(TIMINGS)];
  const start = () =>
    startController(site.management.info.access, { program: site.program, flags, nodeFlags: NODE_FLAGS });
  const sequences = seeds.map((seed) => new Sequence(site, namespace, seed));
  let controller = await start();

  async function attempt(sequence: Sequence, work) {
    try {
      await work(sequence);
      const errors = controller.errors().filter((line) => line.includes(sequence.fleet.management.s.id));
      if (errors.length > 0) throw new Fault('an error in the log', errors.join('\n'));
    } catch (error) {
      await sequence.fail(error);
      await sequence.fleet.remove();
    }
  }
  const running = () => sequences.filter(({ failure }) => !failure);
  const inEach = (work: (sequence: Sequence) => unknown) =>
    Promise.all(running().map((sequence) => attempt(sequence, work)));

  try {
    for (const [run, steps] of STEPS_PER_RUN.entries()) {
      if (run > 0) {
        await controller.stop('SIGKILL');
        await inEach((sequence) => sequence.beginStepInOutage());
        controller = await start();
      }
      await inEach(async (sequence) => {
        await (run === 0 ? sequence.install() : sequence.finishStep());
        await sequence.takeSteps(steps);
        if (run === STEPS_PER_RUN.length - 1) await sequence.takeLastStep();
      });
    }
  } finally {
    await controller.stop('SIGKILL');
  }
  await Promise.all(running().map(({ fleet }) => fleet.remove()));
  return sequences;
}

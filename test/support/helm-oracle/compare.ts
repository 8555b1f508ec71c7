// Takes one chart through its life under Outfitter on one API server and under Helm on another, and compares the two
// after each step.
import { expect } from 'vitest';
import { ChartFacts } from './chart-facts.js';
import { HelmUser, OutfitterUser, readChartFile, type Version } from './installers.js';
import { isNeverDeleted, withNeverDeleted } from './intended.js';
import type { Objects, Side } from './side.js';
import { contentOf, expectSame, viewJobs, viewObjects, viewOrder } from './views.js';

export interface ChartCase {
  /** The chart to upgrade to. */
  archive: string;
  /** The chart to install, and to roll back to. Default: `archive`. */
  from?: string;
  /** Default: the chart's name. */
  release?: string;
  namespace: string;
  values?: object;
  /** Laid over `values` for the upgrade. */
  upgrade?: object;
  /** Makes the upgrade once more after the rollback, as a user does once the cause of the trouble is gone. */
  retries?: boolean;
}

type Step = 'install' | 'upgrade' | 'rollback' | 'retry' | 'uninstall';

/** What a step did under Outfitter, in the forms of views.ts. */
interface Outcome {
  order: string[];
  jobs: Record<string, any[]>;
  objects: Record<string, any>;
}

/** `needs` are installed first on both servers, by Helm. Resolves to what each step did. */
export async function compareWithHelm(
  { own, remotes, sides },
  program: string,
  chart: ChartCase,
  needs: ChartCase[] = [],
) {
  const { ours, helms }: Record<string, Side> = sides;
  const { archive, from = archive, values = {}, upgrade } = chart;
  const older: Version = { archive: from, layers: [values] };
  const newer: Version = { archive, layers: [values, upgrade] };
  const name = await releaseName(remotes, chart);
  let outfitter: OutfitterUser | undefined;
  try {
    for (const side of [ours, helms]) {
      await side.begin([chart, ...needs].map(({ namespace }) => namespace));
      for (const needed of needs) await installNeeded(remotes, program, side, needed);
    }
    const comparison = await Comparison.begin(ours, helms);
    const { facts } = comparison;
    const helm = new HelmUser(program, remotes.folder, helms.server, name);
    outfitter = await OutfitterUser.start({ own, remotes }, program, ours.server, name);

    const outcomes = {} as Record<Step, Outcome>;
    outcomes.install = await comparison.after('install', outfitter.install(older), helm.install(older, facts));
    outcomes.upgrade = await comparison.after('upgrade', outfitter.upgrade(newer), helm.upgrade(newer, facts));
    outcomes.rollback = await comparison.after('rollback', outfitter.rollback(), helm.rollback());
    if (chart.retries) outcomes.retry = await comparison.after('retry', outfitter.resume(), helm.upgrade(newer, facts));
    await expectRepairFromStore(outfitter, ours, comparison);
    outcomes.uninstall = await comparison.after('uninstall', outfitter.uninstall(), helm.uninstall());
    await expectCleanEnd(outfitter.s, ours);
    return outcomes;
  } finally {
    // A controller that still ran would put back what the clean-up deletes.
    await outfitter?.s.controller.stop('SIGKILL');
    await Promise.all([ours.cleanUp(), helms.cleanUp()]);
  }
}

async function releaseName(remotes, { archive, release, namespace }: ChartCase) {
  return { release: release ?? (await readChartFile(remotes, archive)).name, namespace };
}

async function installNeeded(remotes, program: string, { server }: Side, chart: ChartCase) {
  const helm = new HelmUser(program, remotes.folder, server, await releaseName(remotes, chart));
  await helm.install({ archive: chart.archive, layers: [chart.values ?? {}] }, new ChartFacts());
}

class Comparison {
  facts = new ChartFacts();
  private ourHistory = new Map<Step, Objects>();
  private helmsHistory = new Map<Step, Objects>();

  /** `foreign` are the paths of the objects that were there before the chart. */
  private constructor(
    private ours: Side,
    private helms: Side,
    public foreign: Set<string>,
  ) {}

  static async begin(ours: Side, helms: Side) {
    await Promise.all([ours.takeJobs(), helms.takeJobs()]);
    const writes = [...ours.takeWrites(), ...helms.takeWrites()];
    return new Comparison(ours, helms, new Set(writes.map(({ path }) => path)));
  }

  /** Waits until both tools have taken the step, and compares what they did. */
  async after(step: Step, byOutfitter: Promise<unknown>, byHelm: Promise<unknown>): Promise<Outcome> {
    // Neither may still be writing when a failure of the other starts the clean-up.
    await Promise.allSettled([byOutfitter, byHelm]);
    await byHelm;
    await byOutfitter;
    const { facts, ours, helms, ourHistory, helmsHistory } = this;

    const order = viewOrder(facts, ours.takeWrites(), step === 'uninstall');
    const helmsOrder = viewOrder(facts, helms.takeWrites(), step === 'uninstall');
    expect.soft(order, `the hooks of the ${step}`).toEqual(helmsOrder);

    const jobs = viewJobs(facts, await ours.takeJobs());
    expectSame(`the Jobs of the ${step}`, jobs, viewJobs(facts, await helms.takeJobs()));

    ourHistory.set(step, await ours.live());
    helmsHistory.set(step, withNeverDeleted(await helms.live(), [...helmsHistory.values()].at(-1)));
    const objects = viewObjects(facts, ourHistory);
    expectSame(`the objects after the ${step}`, objects, viewObjects(facts, helmsHistory));
    return { order, jobs, objects };
  }
}

/** With no Helm and no repository, a restarted controller puts back the chart's Secrets and two other objects. */
async function expectRepairFromStore(outfitter: OutfitterUser, ours: Side, { facts, foreign }: Comparison) {
  const { client } = ours.server;
  const before = await ours.live();
  const repairable = [...before.keys()].filter(
    (path) => !facts.isHook(path) && !foreign.has(path) && !isNeverDeleted(path) && !path.includes('/jobs/'),
  );
  const victims = new Set([...repairable.filter((path) => path.includes('/secrets/')), ...repairable.slice(-2)]);
  await outfitter.restartWithoutHelm();
  for (const path of victims) await client.request('DELETE', path);
  for (const path of victims) await expect.poll(() => client.get(path, { metadata: 'object' })).toBeDefined();
  await outfitter.s.until('NoDrift', { type: 'Drifted' });
  await outfitter.s.until('Applied', { type: 'Applied' });

  const withVersions = (objects: Objects) => {
    const version = (path, { metadata }) => victims.has(path) || metadata.generation || metadata.resourceVersion;
    return Object.fromEntries([...objects].map(([path, object]) => [path, [contentOf(object), version(path, object)]]));
  };
  expectSame('the objects after a restart and a repair', withVersions(await ours.live()), withVersions(before));
  const hooks = viewOrder(facts, ours.takeWrites()).filter((item) => item !== 'objects');
  expect.soft(hooks, 'the hooks of a restart').toEqual([]);
}

async function expectCleanEnd(s, { server }: Side) {
  const secrets = (await server.list('Secret', 'kube-system')).map(({ metadata }) => metadata.name);
  expect
    .soft(
      secrets.filter((name) => name.includes(s.namespace)),
      'what Outfitter stored',
    )
    .toEqual([]);
  const warnings = (await s.events()).filter(({ type, message }) => type === 'Warning' && !/was undone/.test(message));
  expect
    .soft(
      warnings.map(({ message }) => message),
      'the warnings',
    )
    .toEqual([]);
  expect.soft(s.controller.errors(), 'the logged errors').toEqual([]);
}

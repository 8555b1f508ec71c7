// One sequence: the fleet that its seed gives, the steps that it draws, and the report if one of them fails.
import { seeded } from '../../random.js';
import { HAS_SOPS } from '../../sops.js';
import type { Shape } from './addon.js';
import { changes } from './changes.js';
import { deletionOfAllValues, disturbances } from './disturbances.js';
import { Fault } from './expected.js';
import { Fleet } from './fleet.js';
import { losses } from './losses.js';
import { checkMessages } from './messages.js';
import type { Step } from './step.js';

function drawShape(random): Shape {
  return {
    // A chart with `key` generates nothing else, so that its first render shows no sign of chance.
    secrets: random.pick([['random'], ['random'], ['looked-up'], ['looked-up'], ['random', 'looked-up'], ['key']]),
    showsVersion: random.pick([true, false]),
    hasRange: random.pick([true, false]),
    hasDirectory: random.pick([true, false]),
    hasLayers: random.pick([true, false]),
    hasValueFiles: random.pick([true, false]),
    rollout: random.pick(['none', 'Automatic', 'Manual', 'Manual']),
    deletionPolicy: random.pick(['Orphan', 'Delete']),
    isEncrypted: random.pick([true, false, false]) && HAS_SOPS,
  };
}

export class Sequence {
  fleet: Fleet;
  /** The steps so far. The install is step 0. */
  steps: string[] = [];
  failure: Error | undefined;
  private readonly random;
  private current: Step | undefined;

  constructor(
    site,
    namespace,
    public seed: number,
  ) {
    this.random = seeded(seed);
    this.fleet = new Fleet(site, namespace, drawShape(this.random));
  }

  async install() {
    const name = `install ${JSON.stringify(this.fleet.shape)}`;
    await this.begin({ name, weight: 1, act: () => this.fleet.install() });
    await this.finishStep();
  }

  async takeSteps(count) {
    for (let taken = 0; taken < count; taken++) {
      await this.begin(this.drawStep(false));
      await this.finishStep();
    }
  }

  /** For while the controller is down. `finishStep` follows when it runs again. */
  beginStepInOutage() {
    for (const cluster of this.fleet.clusters) cluster.wasInventoryChanged = false;
    const step = this.drawStep(true);
    return this.begin({ ...step, name: `kill the controller, ${step.name}, and start it` });
  }

  async finishStep() {
    await this.current?.finish?.();
    await this.fleet.settle();
  }

  async takeLastStep() {
    await this.begin(deletionOfAllValues(this.fleet));
    await this.finishStep();
    const { management, clusters, owners } = this.fleet;
    await checkMessages(
      management.s,
      clusters.map(({ name }) => name),
      [...owners.keys()],
    );
  }

  /** Keeps the error, with all that is needed to understand it and to run the sequence again. */
  async fail(error) {
    const { management } = this.fleet;
    const events = (await management.s.events()).map(
      (event) => `${event.firstTimestamp} ${event.involvedObject.name} ${event.reason} ${event.message}`,
    );
    const conditions = [...management.sets(), ...management.bindings()].flatMap(({ metadata, status }) =>
      (status?.conditions ?? [])
        .filter(({ type }) => type === 'Ready' || type === 'Pruned')
        .map(({ type, reason, message }) => `${metadata.name} ${type} ${reason} ${message}`),
    );
    const section = (title, lines) => `\n${title}:\n  ${lines.join('\n  ')}`;
    error.message +=
      section(`in the last of these steps, with OUTFITTER_SEEDS=${this.seed}`, this.steps) +
      section('with these conditions', conditions) +
      section('and these Events', events.sort().slice(-12));
    this.failure = error;
  }

  /** For the tally of a run. */
  get outcome() {
    if (!this.failure) return 'passed';
    return this.failure instanceof Fault ? this.failure.kind : 'an error';
  }

  private begin(step: Step) {
    this.current = step;
    this.steps.push(`${this.steps.length}. ${step.name}`);
    return step.act();
  }

  private drawStep(isOutage): Step {
    const { fleet, random } = this;
    const draw = { fleet, random, cluster: random.pick(fleet.clusters), isOutage };
    // The first step is a change, so that the later ones have an earlier revision to go wrong with.
    const isFirst = this.steps.length === 1;
    const steps = isFirst ? changes(draw) : [...changes(draw), ...disturbances(draw), ...losses(draw)];
    return random.pick(steps.flatMap((step) => Array.from({ length: step.weight }, () => step)));
  }
}

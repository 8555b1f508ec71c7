// The model of one cluster: the revision that it must run, and the generated values that it must have.
// It knows only what users have done, and what the cluster's objects show.
import { isChartChange, stampOf, stampsAt, type Revision, type Shape, type Tier } from './addon.js';

/** A broken promise. `kind` is the same for all faults of one sort, so that a run can count them. */
export class Fault extends Error {
  constructor(
    public kind: string,
    detail: string,
  ) {
    super(`${kind}: ${detail}`);
  }
}

/** What a Secret's value must be when the step ends. `unknown` makes no claim. */
type ValueRule = { is: 'kept'; values: string[] } | { is: 'unknown' };

const valueOf = (secret) => Buffer.from(secret.data?.value ?? '', 'base64').toString();

export class ExpectedCluster {
  /** The revision that the cluster must have when the step ends. */
  runs: Revision;
  /** What the chart must show of the cluster when the step ends, if the step has it rendered anew. */
  facts: object | undefined;
  /** The revisions whose objects may be written during the step. */
  private admitted: Revision[];
  /** The objects that the controller may delete during the step. */
  private dropped = new Set<string>();
  /** Objects that no set has any more, and which nothing need delete. */
  private readonly abandoned = new Set<string>();
  /** By Secret: the rule for this step, and the one for a return to the last good revision. */
  private readonly rules = new Map<string, ValueRule>();
  private readonly rollbackRules = new Map<string, ValueRule>();
  /** During the step the cluster passes through a revision that has random values of its own. */
  private isPassing = false;

  /** `secrets` are those with a generated value here. `owners` has the cluster of each value that any has had. */
  constructor(
    public name: string,
    private readonly shape: Shape,
    public secrets: string[],
    private readonly owners: Map<string, string>,
    first: Revision,
  ) {
    this.runs = first;
    this.admitted = [first];
    for (const secret of secrets) this.rules.set(secret, { is: 'unknown' });
  }

  get tier(): Tier {
    return this.name === 'canary' ? 'canary' : 'production';
  }

  get objectNames() {
    return [...stampsAt(this.shape, this.runs, this.tier).keys()];
  }

  /** The cluster gets a new revision. If that changes the chart, the chart is rendered for the cluster as it is now. */
  moveTo(revision: Revision, facts: object) {
    if (isChartChange(this.runs, revision, this.tier)) this.facts = facts;
    this.retry(revision);
  }

  /**
   * The cluster gets a revision, as it had it before or from a new render. As under `helm upgrade`, a change to the chart
   * may replace a random value, and never a looked-up one.
   */
  retry(revision: Revision) {
    if (isChartChange(this.runs, revision, this.tier))
      for (const secret of this.secrets) if (secret !== 'looked-up') this.rules.set(secret, { is: 'unknown' });
    this.admit(revision);
  }

  /** The cluster gets the broken revision, and then the last good one with the values that it ran with. */
  failAndRollBack(broken: Revision, lastGood: Revision) {
    this.isPassing = true;
    for (const [secret, rule] of this.rollbackRules) this.rules.set(secret, rule);
    this.admit(broken, lastGood);
  }

  userSets(secret, value) {
    this.rules.set(secret, { is: 'kept', values: [value] });
    // An edit that was made at a later revision than the last good one may stay through a rollback, or not.
    const rollback = this.rollbackRules.get(secret);
    if (rollback?.is === 'kept') this.rollbackRules.set(secret, { is: 'kept', values: [...rollback.values, value] });
  }

  /** What the cluster stored is lost, and with it any random value of the last good revision that is not in use. */
  loseStoredValues() {
    for (const [secret, rollback] of this.rollbackRules) {
      const inUse = this.rules.get(secret);
      const isInUse = rollback.is === 'kept' && inUse?.is === 'kept' && rollback.values.includes(inUse.values[0]);
      if (!isInUse) this.rollbackRules.set(secret, { is: 'unknown' });
    }
  }

  /** The set goes, and its successor has only `revision`. */
  abandonAllBut(revision: Revision) {
    const staying = stampsAt(this.shape, revision, this.tier);
    for (const name of this.objectNames) if (!staying.has(name)) this.abandoned.add(name);
  }

  /** Judges a change to an add-on object at the moment that it is seen. */
  checkChange(object) {
    const { name } = object.metadata;
    if (!this.admitted.some((revision) => stampsAt(this.shape, revision, this.tier).get(name) === stampOf(object)))
      throw new Fault('a revision that was not admitted', `${name} on ${this.name} has "${stampOf(object)}"`);
    const rule = this.rules.get(name);
    if (!rule) return;
    const value = valueOf(object);
    const owner = this.owners.get(value) ?? this.name;
    if (owner !== this.name) throw new Fault('a shared value', `${name} is ${value} on ${owner} and on ${this.name}`);
    this.owners.set(value, owner);
    if (rule.is === 'kept' && !this.isPassing) this.checkValue(object);
  }

  checkDeletion({ metadata: { name } }) {
    if (!this.dropped.has(name) && !this.abandoned.has(name))
      throw new Fault('a wrong delete', `${name} on ${this.name}`);
  }

  /** How these objects differ from the revision that the cluster must run. */
  differences(objects) {
    const wanted = stampsAt(this.shape, this.runs, this.tier);
    const live = new Map<string, string>(objects.map((object) => [object.metadata.name, stampOf(object)]));
    return [...new Set([...wanted.keys(), ...live.keys()])]
      .filter((name) => wanted.get(name) !== live.get(name) && !this.abandoned.has(name))
      .map((name) => `${name} on ${this.name} has "${live.get(name)}" and not "${wanted.get(name)}"`);
  }

  /** Ends the step: judges the objects, and takes their values as those in use. */
  cameToRest(objects, isAtLastGood) {
    const named = (name) => objects.find(({ metadata }) => metadata.name === name);
    const facts = JSON.stringify(named('facts').data);
    if (this.facts && facts !== JSON.stringify(this.facts))
      throw new Fault('a stale render', `${this.name} has ${facts} and not ${JSON.stringify(this.facts)}`);
    for (const secret of this.secrets) {
      this.checkValue(named(secret));
      const inUse: ValueRule = { is: 'kept', values: [valueOf(named(secret))] };
      this.rules.set(secret, inUse);
      if (isAtLastGood) this.rollbackRules.set(secret, inUse);
    }
    this.admitted = [this.runs];
    this.dropped.clear();
    this.facts = undefined;
    this.isPassing = false;
  }

  /** The cluster goes through these revisions, and stays at the last. */
  private admit(...revisions: Revision[]) {
    this.admitted.push(...revisions);
    this.runs = revisions.at(-1)!;
    const everHad = this.admitted.flatMap((revision) => [...stampsAt(this.shape, revision, this.tier).keys()]);
    this.dropped = new Set(everHad.filter((name) => !this.objectNames.includes(name)));
  }

  private checkValue(secret) {
    const { name } = secret.metadata;
    const rule = this.rules.get(name);
    const value = valueOf(secret);
    if (rule?.is === 'kept' && !rule.values.includes(value))
      throw new Fault('a lost value', `${name} on ${this.name} is ${value} and not ${rule.values.join(' or ')}`);
  }
}

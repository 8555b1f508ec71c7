// One set on two or three clusters, beside the model of what they must run. Every step ends with `settle`.
import { setTimeout as sleep } from 'node:timers/promises';
import { sameJson } from '../../../../src/lib/json.js';
import { standInCrd } from '../../../../src/sandbox/seed.js';
import { condition } from '../../scenario.js';
import { newAgeKey } from '../../sops.js';
import { chartFiles, chartVersion, FIRST_REVISION, folderManifests, type Revision, type Shape } from './addon.js';
import { ExpectedCluster, Fault } from './expected.js';
import { CANARY, Management } from './management.js';
import { addNotifier } from './messages.js';
import { Repositories } from './repositories.js';
import { Workload } from './workload.js';

const PATIENCE_MS = 240_000;

export class Fleet {
  repositories = new Repositories();
  management: Management;
  /** The canary is first. */
  clusters: Workload[];
  /** What the set and its sources ask for. */
  published = FIRST_REVISION;
  /** The cluster of each value that a chart has generated. */
  owners = new Map<string, string>();
  hasNewApi = false;
  /** False during a step that gives the Manual wave no change. */
  mayAskForApproval = true;
  /** A cluster that is behind has lost its binding's status, so its next prune may wait for approval. */
  private mayHoldPrune = false;

  constructor(
    public site,
    namespace,
    public shape: Shape,
  ) {
    this.management = new Management(site, namespace, shape, this.repositories);
    const names = shape.secrets.includes('key') ? [CANARY, 'east', 'west'] : [CANARY, 'east'];
    this.clusters = names.map((name) => {
      const secrets = shape.secrets.filter((secret) => secret !== 'key' || name !== CANARY);
      const expected = new ExpectedCluster(name, shape, secrets, this.owners, FIRST_REVISION);
      return new Workload(site, this.management.s.name(name), expected);
    });
  }

  get canary() {
    return this.clusters[0];
  }

  get production() {
    return this.clusters.slice(1);
  }

  /** Production gets only what has passed the canary, and so runs the last good revision. */
  get lastGood() {
    return this.production[0].expected.runs;
  }

  /** Whether the published revision has stopped short of production: it waits for approval, or is broken. */
  get isHeldBack() {
    return this.lastGood !== this.published;
  }

  get apiGroup() {
    return `${this.management.s.id}.example.com`;
  }

  async install() {
    await this.repositories.start();
    if (this.shape.isEncrypted) this.repositories.key = await newAgeKey();
    await this.addToRepositories(undefined, this.published);
    await this.management.prepareSources();
    await addNotifier(this.management.s);
    for (const cluster of this.clusters) {
      await cluster.start();
      await this.management.addCluster(cluster.name, cluster.hosted.access);
    }
    await this.management.writeSet(this.published);
  }

  async remove() {
    await this.management.remove();
    for (const cluster of this.clusters) await cluster.stop();
    await this.repositories.stop();
    const crds = 'CustomResourceDefinition';
    if (this.hasNewApi) await this.site.workload.delete(crds, `widgets.${this.apiGroup}`);
  }

  /** Makes the set and its sources ask for this revision. Tell the model first which clusters get it. */
  async publish(revision: Revision) {
    const before = this.published;
    this.published = revision;
    await this.addToRepositories(before, revision);
    const hasNewFiles = this.shape.hasValueFiles && revision.level !== before.level;
    if (revision.folder !== before.folder || hasNewFiles) await this.management.refreshCatalog();
    await this.management.writeSet(revision);
    if (revision.chart !== before.chart) await this.management.pollRange(true);
  }

  /** Tells the model that these clusters get the revision. */
  admit(clusters: Workload[], revision: Revision) {
    for (const { expected, hosted } of clusters) {
      const facts = { api: `${this.hasNewApi}`, ...(this.shape.showsVersion && { version: hosted.version }) };
      expected.moveTo(revision, facts);
    }
  }

  async wipeStatuses(objects) {
    if (this.isHeldBack && objects.some(({ kind }) => kind === 'AddonBinding')) this.mayHoldPrune = true;
    await Promise.all(objects.map((object) => this.management.wipeStatus(object)));
  }

  /** The clusters share an API server, so all of them get the API. */
  async addApi() {
    this.hasNewApi = true;
    const { workload } = this.site;
    await workload.apply(standInCrd(this.apiGroup, 'Widget', ['v1']));
    const isListed = async () => (await workload.connection.discovery.everything(true)).includes(`${this.apiGroup}/v1`);
    await this.until(async () => ((await isListed()) ? [] : ['the new API is not served']));
  }

  /** Waits until `unmet` lists nothing. It throws as soon as the controller has broken a promise. */
  async until(unmet: () => string[] | Promise<string[]>) {
    for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(100)) {
      const fault = this.clusters.find((cluster) => cluster.fault)?.fault;
      if (fault) throw fault;
      const reasons = await unmet();
      if (reasons.length === 0) return;
      if (Date.now() > deadline) throw new Fault('no rest', reasons.join('; '));
    }
  }

  /** Resolves once the controller has reconciled the set and each binding anew. */
  async barrier() {
    const { management } = this;
    await this.until(() => this.clusters.flatMap(({ name }) => (management.binding(name) ? [] : `${name} is unbound`)));
    await management.raiseBarrier();
    await this.until(() => management.behindBarrier());
  }

  /** Waits until the clusters have what they must and the statuses say so, and then judges the values. */
  async settle() {
    await this.untilRight(() => this.wrongObjects());
    await this.barrier();
    await this.untilRight(() => [...this.wrongObjects(), ...this.wrongStatuses()]);
    for (const cluster of this.clusters) await cluster.cameToRest(cluster.expected.runs === this.lastGood);
    await this.management.backUp();
    await this.management.pollRange(false);
    if (!this.isHeldBack) this.mayHoldPrune = false;
    this.mayAskForApproval = true;
  }

  /** A rollout that has lost its state may ask again for what was approved, and gets it. */
  private untilRight(unmet: () => string[]) {
    return this.until(async () => {
      if (!this.mayAskForApproval && this.management.pending('Wave'))
        throw new Fault('a needless approval', this.management.pending('Wave').message);
      if (!this.isHeldBack) await this.management.approve('Wave');
      if (this.mayHoldPrune) await this.management.approve('Prune');
      return unmet();
    });
  }

  private wrongObjects() {
    return this.clusters.flatMap((cluster) => cluster.expected.differences(cluster.objects()));
  }

  private wrongStatuses() {
    const { management } = this;
    const { revision, rollout } = management.set().status ?? {};
    const wrong = management.behindBarrier();
    if (management.sets().length > 1) wrong.push('the old set has not gone');
    if (rollout?.phase !== this.expectedPhase()) wrong.push(`the rollout is not ${this.expectedPhase()}`);
    for (const { name, expected } of this.clusters) {
      const binding = management.binding(name);
      const reason = condition(binding)?.reason;
      const isCurrent = binding?.status?.appliedRevision === revision;
      const mustBeCurrent = expected.runs === this.published;
      const wanted = mustBeCurrent || this.published.isBroken ? 'Applied' : 'WaitingForRollout';
      // A cluster that gets no change takes the new revision only when the rollout is complete.
      const mayWait =
        this.isHeldBack && sameJson({ ...this.lastGood, production: 0 }, { ...expected.runs, production: 0 });
      if (isCurrent !== mustBeCurrent && !(mustBeCurrent && mayWait)) wrong.push(`${name} reports the wrong revision`);
      if (reason !== wanted) wrong.push(`${name} is ${reason} and not ${wanted}`);
    }
    return wrong;
  }

  private expectedPhase() {
    if (this.shape.rollout === 'none') return undefined;
    if (this.published.isBroken) return 'RolledBack';
    return this.isHeldBack ? 'WaitingForApproval' : 'Complete';
  }

  private async addToRepositories(before: Revision | undefined, { chart, folder, level }: Revision) {
    if (chart !== before?.chart)
      this.repositories.addChart(chartFiles(this.shape, chart, this.apiGroup), chartVersion(chart));
    if (this.shape.hasDirectory && folder !== before?.folder)
      await this.repositories.commit({
        'folder/all.yaml': folderManifests(folder),
        'unused/all.yaml': folderManifests(0),
      });
    if (this.shape.hasValueFiles && level !== before?.level)
      await this.repositories.commit({
        'values/canary.yaml': `level: ${level}`,
        'values/production.yaml': `level: ${level}`,
      });
  }
}

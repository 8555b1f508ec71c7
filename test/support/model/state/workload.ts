// One workload cluster of a sequence: what users do there, and a watch that holds each change against the model.
import { base64 } from '../../scenario.js';
import { backUp, isOutfitters } from './backups.js';
import type { ExpectedCluster } from './expected.js';
import { HostedCluster } from './hosted-cluster.js';

export class Workload {
  hosted: HostedCluster;
  /** The first promise that the controller has broken here. */
  fault: Error | undefined;
  /** Outfitter's Secrets at the end of each step. */
  backups: any[][] = [];
  /** A user has deleted or replaced the inventory since the controller started. */
  wasInventoryChanged = false;
  private readonly deletedByUser = new Set<string>();
  private readonly mirrors;

  constructor(
    private readonly site,
    namespace,
    public expected: ExpectedCluster,
  ) {
    this.hosted = new HostedCluster(site.workload, namespace);
    this.mirrors = { Secret: site.secrets, ConfigMap: site.configMaps };
  }

  get name() {
    return this.expected.name;
  }

  async start() {
    for (const mirror of Object.values<any>(this.mirrors))
      mirror.listeners.set(this.hosted.namespace, (type, object) => this.judge(type, object));
    await this.hosted.start(this.site.certificate);
  }

  async stop() {
    for (const mirror of Object.values<any>(this.mirrors)) mirror.listeners.delete(this.hosted.namespace);
    await this.hosted.stop();
  }

  /** The add-on's ConfigMaps and Secrets. */
  objects() {
    const all = Object.values<any>(this.mirrors).flatMap((mirror) => mirror.list(this.hosted.namespace));
    return all.filter((object) => !isOutfitters(object));
  }

  ownSecrets() {
    return this.mirrors.Secret.list(this.hosted.namespace).filter(isOutfitters);
  }

  async delete(object) {
    const { name, namespace, uid } = object.metadata;
    this.deletedByUser.add(uid);
    await this.site.workload.delete(object.kind, name, namespace);
    await this.mirrors[object.kind].untilGone(object);
  }

  deleteNamed(name) {
    return this.delete(this.objects().find(({ metadata }) => metadata.name === name));
  }

  async edit(secret, value) {
    this.expected.userSets(secret, value);
    const patch = { data: { value: base64(value) } };
    await this.mirrors.Secret.untilSeen(await this.site.workload.patch('Secret', secret, this.hosted.namespace, patch));
  }

  /** Ends a step. The objects are listed first, so that no change from this step arrives during the next. */
  async cameToRest(isAtLastGood) {
    for (const [kind, mirror] of Object.entries<any>(this.mirrors))
      for (const object of await this.site.workload.list(kind, this.hosted.namespace)) await mirror.untilSeen(object);
    if (this.fault) throw this.fault;
    this.expected.cameToRest(this.objects(), isAtLastGood);
    this.backups.push(backUp(this.ownSecrets()));
  }

  private judge(type, object) {
    if (isOutfitters(object) || this.deletedByUser.has(object.metadata.uid)) return;
    try {
      if (type === 'deleted') this.expected.checkDeletion(object);
      else this.expected.checkChange(object);
    } catch (fault: any) {
      this.fault ??= fault;
    }
  }
}

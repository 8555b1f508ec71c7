import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { inStages } from '../../../src/inventory/stages.js';
import { pathOf } from '../../../src/kube/paths.js';
import { Renderer } from '../../../src/render/renderer.js';
import { Authority } from '../../../src/sandbox/access.js';
import { BUILT_IN_CATALOG, loadCatalog } from '../../../src/sources/catalog.js';
import { startController } from '../../support/controller.js';
import { Scenario, uniqueName } from '../../support/scenario.js';

export const ROUND_TRIP_MS = 40;
export const FLANNEL = { prune: true, resources: [{ kind: 'Addon', name: 'flannel', version: '0.28.x' }] };
export const FLANNEL_KEY = 'daemonsets/kube-flannel/kube-flannel-ds';

const network = (index) => ({
  clusterNetwork: { pods: { cidrBlocks: [`10.${(index >> 4) % 256}.${(index % 16) * 16}.0/20`] } },
});
const forked = (file) => fork(join(import.meta.dirname, file), { execArgv: [] });

/** Clusters in a namespace of a real management cluster, whose API servers are stand-ins. */
export class SimulatedFleet {
  /** The port of each Cluster, by its short name. */
  ports = new Map();
  s;
  controller;
  private simulator = forked('simulator.js');
  private answers = new Map();
  private made = 0;
  private tls;

  constructor(public management) {}

  async start() {
    const authority = await Authority.create('fleet');
    const ca = authority.pair.cert;
    this.tls = { ca, ...(await authority.clientCertificate('admin')) };
    this.simulator.send({ tls: { ca, ...(await authority.serverCertificate()) }, roundTripMs: ROUND_TRIP_MS });
    await once(this.simulator, 'message');
    this.simulator.on('message', ({ id, result }: any) => (this.answers.get(id)(result), this.answers.delete(id)));
    this.s = new Scenario(this.management, uniqueName());
    await this.management.createNamespace(this.s.namespace);
    return this;
  }

  async startController(options = {}) {
    const flags = [`--namespace=${this.s.namespace}`, '--log-level=info'];
    this.controller = await startController(this.management.info.access, {
      flags,

      ...options,
    });
  }

  async stop() {
    await this.controller?.stop();
    if (this.simulator.connected) this.simulator.disconnect();
  }

  /** Gives the simulator one of its orders. */
  ask(order, argument?): Promise<any> {
    const id = uniqueName();
    this.simulator.send({ id, order, argument });
    return new Promise((resolve) => this.answers.set(id, resolve));
  }

  /** Resolves to the short names. `silent` says by index which accept connections and never answer. */
  async add(amount, silent = (_index) => false) {
    const { ca, ...user } = this.tls;
    const addOne = async (index) => {
      const number = this.made++;
      const short = `c${String(number).padStart(5, '0')}`;
      const [port] = await this.ask('add', { amount: 1, silent: silent(index) });
      this.ports.set(short, port);
      await this.s.cluster(short, { access: { url: `https://127.0.0.1:${port}`, ca, user }, spec: network(number) });
      return short;
    };
    return new PQueue({ concurrency: 8 }).addAll(Array.from({ length: amount }, (_, index) => () => addOne(index)));
  }

  async remove(short) {
    await Promise.all([this.s.delete('Cluster', short), this.s.delete('Secret', `${short}-kubeconfig`)]);
    await this.ask('remove', [this.ports.get(short)]);
    this.ports.delete(short);
  }

  /** Waits until the set says that so many clusters are Ready with its current spec. */
  async untilReady(amount, short = 'set') {
    for (; ; await sleep(50)) {
      const { metadata, status } = await this.s.get('ClusterResourceSet', short);
      const { ready = 0, updated = 0 } = status?.observedGeneration === metadata.generation ? status.clusters : {};
      if (Math.min(ready, updated) >= amount) return;
    }
  }

  /** Milliseconds for a bare client to put Flannel on so many new clusters. */
  async floor(amount) {
    const [ports, floor] = [await this.ask('add', { amount }), forked('floor.js')];
    floor.send({
      management: this.management.info.access,
      tls: this.tls,
      ports,
      stages: await flannelStages(),
      namespace: this.s.namespace,
    });
    floor.on('exit', (code) => code && floor.emit('error', new Error('the floor has failed')));
    const [time] = await once(floor, 'message');
    await this.ask('remove', ports);
    return time;
  }

  /** The writes and dry runs that the workload clusters have had, and the writes to the management cluster. */
  async writes() {
    const { writes, dryRuns } = await this.ask('counts');
    const text = await this.management.client.text('GET', '/metrics', { accept: 'text/plain' });
    const written =
      /^apiserver_request_total.*resource="(addon\w+|clusterresourcesets|events|secrets|configmaps)".*verb="(?!GET|LIST|WATCH).* (\d+)$/gm;
    return [...text.matchAll(written)].reduce((sum, match) => sum + Number(match[2]), writes + dryRuns);
  }

  /** What the controller's metrics say of its process. */
  async usage() {
    const text = await this.controller.metrics();
    const sum = (name) =>
      [...text.matchAll(new RegExp(`^${name}(?:\\{.*\\})? (\\S+)$`, 'gm'))].reduce(
        (all, match) => all + Number(match[1]),
        0,
      );
    return {
      cpuSeconds: sum('process_cpu_seconds_total'),
      residentMib: sum('process_resident_memory_bytes') / 2 ** 20,
      heapMib: sum('nodejs_heap_size_used_bytes') / 2 ** 20,
      files: sum('process_open_fds'),
      series: text.split('\n').filter((line) => line.startsWith('outfitter_')).length,
      passes: sum('outfitter_pass_duration_seconds_count'),
      waiting: sum('outfitter_queue_depth'),
    };
  }

  /** Waits until the controller has ended no pass for a second. */
  async untilQuiet() {
    for (let before; ; await sleep(1000)) {
      const { passes, waiting } = await this.usage();
      if (passes === before && waiting === 0) return;
      before = passes;
    }
  }
}

async function flannelStages() {
  const versions = (await loadCatalog(BUILT_IN_CATALOG, 'flannel')).get('flannel');
  const { objects }: any = new Renderer({ limits: DEFAULT_LIMITS, now: () => 0 }).render({
    sources: [{ entry: FLANNEL.resources[0], versions }],
    inputs: { cluster: { metadata: { name: 'floor' }, spec: network(0) } },
    values: [],
    setPatches: [],
    bindingPatches: [],
  } as any);
  const applyOf = (object) => ({
    path: pathOf({ apiVersion: object.apiVersion, plural: `${object.kind.toLowerCase()}s` }, object),
    body: object.body,
  });
  return inStages(objects).map((stage) => stage.map(applyOf));
}

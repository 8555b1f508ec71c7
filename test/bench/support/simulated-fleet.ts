import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { inStages } from '../../../src/inventory/stages.js';
import { pathOf } from '../../../src/kube/paths.js';
import { packageFile } from '../../../src/lib/package-files.js';
import { Renderer } from '../../../src/render/renderer.js';
import { Authority } from '../../../src/sandbox/access.js';
import { BUILT_IN_CATALOG, loadCatalog } from '../../../src/sources/catalog/built-in.js';
import { startController } from '../../support/controller.js';
import { Scenario, uniqueName } from '../../support/scenario.js';

export const ROUND_TRIP_MS = 40;
export const FLANNEL = { prune: true, resources: [{ kind: 'Addon', name: 'flannel', version: '0.28.x' }] };
export const FLANNEL_KEY = 'daemonsets/kube-flannel/kube-flannel-ds';

const network = (index) => ({
  clusterNetwork: { pods: { cidrBlocks: [`10.${(index >> 4) % 256}.${(index % 16) * 16}.0/20`] } },
});
const forked = (file) => fork(join(import.meta.dirname, file), { execArgv: [] });

/** A cluster takes two open files, and a process may have only so many. */
const CLUSTERS_PER_SIMULATOR = 2500;

const { OUTFITTER_BENCH_PROGRAM: program, OUTFITTER_PROFILES: PROFILES } = process.env;
const PROFILING = PROFILES ? ['--cpu-prof', `--cpu-prof-dir=${PROFILES}`] : [];

/** The controller runs with the settings that it has in the image. */
const IMAGE_ENV = Object.fromEntries(
  [...readFileSync(packageFile('Dockerfile'), 'utf8').matchAll(/^ENV (\w+)=(.*)$/gm)].map((match) => match.slice(1)),
);

/** `ask` gives the new process one of its orders. */
async function startSimulator(tls) {
  const child = forked('simulator.js');
  const answers = new Map();
  child.send({ tls, roundTripMs: ROUND_TRIP_MS });
  await once(child, 'message');
  child.on('message', ({ id, result }: any) => (answers.get(id)(result), answers.delete(id)));
  const ask = (order, argument?): Promise<any> => {
    const id = uniqueName();
    child.send({ id, order, argument });
    return new Promise((resolve) => answers.set(id, resolve));
  };
  return { ask, stop: () => child.connected && child.disconnect() };
}

/** Clusters in a namespace of a real management cluster, whose API servers are stand-ins. */
export class SimulatedFleet {
  /** The port of each Cluster, by its short name. */
  ports = new Map();
  s;
  controller;
  shards: any[] = [];
  private simulators: ReturnType<typeof startSimulator>[] = [];
  private made = 0;
  private tls;
  private serverTls;

  constructor(public management) {}

  async start() {
    const authority = await Authority.create('fleet');
    const ca = authority.pair.cert;
    this.tls = { ca, ...(await authority.clientCertificate('admin')) };
    this.serverTls = { ca, ...(await authority.serverCertificate()) };
    this.s = new Scenario(this.management, uniqueName());
    await Promise.all([this.management.createNamespace(this.s.namespace), this.simulatorFor(0)]);
    return this;
  }

  async startController(options = {}, flags: string[] = []) {
    this.controller = await this.launch(flags, options);
  }

  async startShards(names) {
    for (const name of names) this.shards.push(await this.launch([`--shard=${name}`]));
  }

  private launch(more, { nodeFlags = [], env = {}, ...options }: any = {}) {
    const flags = [`--namespace=${this.s.namespace}`, '--log-level=info', ...more];
    const all = { flags, program, nodeFlags: [...PROFILING, ...nodeFlags], env: { ...IMAGE_ENV, ...env }, ...options };
    return startController(this.management.info.access, all);
  }

  async stop() {
    await Promise.all([this.controller, ...this.shards].map(async (one) => one?.stop()));
    for (const simulator of await Promise.all(this.simulators)) simulator.stop();
  }

  private simulatorFor(number) {
    return (this.simulators[Math.floor(number / CLUSTERS_PER_SIMULATOR)] ??= startSimulator(this.serverTls));
  }

  private askAll(order, argument?) {
    return Promise.all(this.simulators.map(async (simulator) => (await simulator).ask(order, argument)));
  }

  /** The requests, writes and dry runs that the clusters have had, and their open watches and connections. */
  async counts(): Promise<any> {
    const all = await this.askAll('counts');
    return Object.fromEntries(Object.keys(all[0]).map((key) => [key, all.reduce((sum, one) => sum + one[key], 0)]));
  }

  /** The ports of the clusters that have an object, given as plural/namespace/name. */
  async holding(key) {
    return (await this.askAll('holding', key)).flat();
  }

  /** The objects of all clusters whose keys start with this. */
  async objects(prefix) {
    return (await this.askAll('objects', prefix)).flat();
  }

  /** Resolves to the short names. By index, `silent` says which accept connections and never answer. */
  async add(amount, { silent = (_index) => false, labels = (_index) => ({}) }: any = {}) {
    const { ca, ...user } = this.tls;
    const addOne = async (index) => {
      const number = this.made++;
      const short = `c${String(number).padStart(5, '0')}`;
      const [port] = await (await this.simulatorFor(number)).ask('add', { amount: 1, silent: silent(index) });
      this.ports.set(short, port);
      const access = { url: `https://127.0.0.1:${port}`, ca, user };
      await this.s.cluster(short, { access, spec: network(number), labels: labels(index) });
      return short;
    };
    return new PQueue({ concurrency: 8 }).addAll(Array.from({ length: amount }, (_, index) => () => addOne(index)));
  }

  async remove(short) {
    await Promise.all([this.s.delete('Cluster', short), this.s.delete('Secret', `${short}-kubeconfig`)]);
    await this.askAll('remove', [this.ports.get(short)]);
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
    const [ports, floor] = [await (await this.simulatorFor(0)).ask('add', { amount }), forked('floor.js')];
    floor.send({
      management: this.management.info.access,
      tls: this.tls,
      ports,
      stages: await flannelStages(),
      namespace: this.s.namespace,
    });
    floor.on('exit', (code) => code && floor.emit('error', new Error('the floor has failed')));
    const [time] = await once(floor, 'message');
    await this.askAll('remove', ports);
    return time;
  }

  /** The writes and dry runs that the workload clusters have had, and the writes to the management cluster. */
  async writes() {
    const { writes, dryRuns } = await this.counts();
    const text = await this.management.client.text('GET', '/metrics', { accept: 'text/plain' });
    const written =
      /^apiserver_request_total.*resource="(addon\w+|clusterresourcesets|events|secrets|configmaps)".*verb="(?!GET|LIST|WATCH).* (\d+)$/gm;
    return [...text.matchAll(written)].reduce((sum, match) => sum + Number(match[2]), writes + dryRuns);
  }

  /** What a controller's metrics say of its process. */
  async usage(controller = this.controller) {
    const text = await controller.metrics();
    const sum = (name) =>
      [...text.matchAll(new RegExp(`^${name}(?:\\{.*\\})? (\\S+)$`, 'gm'))].reduce(
        (all, match) => all + Number(match[1]),
        0,
      );
    return {
      cpuSeconds: sum('process_cpu_seconds_total'),
      programSeconds: await childSeconds(controller.pid),
      residentMib: sum('process_resident_memory_bytes') / 2 ** 20,
      peakMib: Number(/^VmHWM:\s+(\d+)/m.exec(await readFile(`/proc/${controller.pid}/status`, 'utf8'))?.[1]) / 1024,
      heapMib: sum('nodejs_heap_size_used_bytes') / 2 ** 20,
      files: sum('process_open_fds'),
      series: text.split('\n').filter((line) => line.startsWith('outfitter_')).length,
      passes: sum('outfitter_pass_duration_seconds_count'),
      waiting: sum('outfitter_queue_depth'),
    };
  }

  /** Waits until no controller has ended a reconcile for a second. */
  async untilQuiet() {
    for (let before; ; await sleep(1000)) {
      const all = await Promise.all([this.controller, ...this.shards].map((one) => this.usage(one)));
      const passes = all.map((one) => one.passes).join();
      if (passes === before && all.every(({ waiting }) => waiting === 0)) return;
      before = passes;
    }
  }
}

/** The processor time of the programs that a process has run. */
async function childSeconds(pid) {
  const [user, system] = (await readFile(`/proc/${pid}/stat`, 'utf8')).split(') ')[1].split(' ').slice(13, 15);
  return (Number(user) + Number(system)) / 100;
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

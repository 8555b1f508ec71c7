import { performance } from 'node:perf_hooks';
import { sameJson } from '../api/json.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { isProblem, messageOf, type Problem } from '../api/reasons.js';
import type { FleetBudget } from '../kube/budget.js';
import { Alarm } from '../runtime/alarm.js';
import { jitter, Strikes } from '../runtime/backoff.js';
import type { Log } from '../runtime/log.js';
import { Priority } from '../runtime/work-queue.js';
import { Connection } from './connection.js';
import type { Dialling, DialTurn } from './dialling.js';
import type { KubeconfigSecret } from './kubeconfig-secret.js';
import { tlsOf, type Kubeconfig, type Route } from './kubeconfig.js';
import type { SelfHosting } from './self-hosting.js';

/** `connecting` is no verdict: nothing should be reported from it. */
export type LinkState =
  { phase: 'connecting' } | { phase: 'down'; problem: Problem } | { phase: 'connected'; connection: Connection };

export interface LinkOptions {
  cluster: NamespacedName;
  secret: KubeconfigSecret;
  selfHosting: SelfHosting;
  dialling: Dialling;
  budget: FleetBudget;
  mayWrite: () => boolean;
  /** The state changed, or the cluster may not be what it was. */
  onNews: () => void;
  log: Log;
}

const NEW_CLUSTER_MS = 30 * 60_000;
const MAX_RETRY_MS = 30_000;
const PINGED_CHECK_MS = 120_000;
const UNPINGED_CHECK_MS = 15_000;

/** How long a server that has passed a limit is left alone. */
const SHUT_OUT = { free: 0, firstMs: 5000, maxMs: 5 * 60_000, forgetMs: 15 * 60_000 };

/** Each doubt runs the cluster's bindings again, so a request that always fails would never let them back off. */
const DOUBTS = { free: 3, firstMs: 250, maxMs: 5000, forgetMs: 10_000 };

/** The loop that keeps one cluster connected. Nothing else waits for it. */
export class ClusterLink {
  state: LinkState = { phase: 'connecting' };
  private readonly alarm = new Alarm();
  /** Those of the current kubeconfig, connected or still being tried. */
  private readonly connections = new Set<Connection>();
  private config: Kubeconfig | undefined;
  private suspect = false;
  private everConnected = false;
  private downSince = Date.now();
  private stopped = false;
  private turn: DialTurn | undefined;
  private readonly excesses = new Strikes(SHUT_OUT);
  private readonly doubts = new Strikes(DOUBTS);
  /** No check runs before this time, unless the kubeconfig leads elsewhere. */
  private notBefore = 0;

  /** `priority` is its place among the links that wait to connect. */
  constructor(
    private readonly options: LinkOptions,
    private priority: number,
  ) {
    void this.run();
  }

  hurry(priority: number): void {
    if (priority <= this.priority || this.state.phase === 'connected') return;
    this.priority = priority;
    this.turn?.raise(priority);
  }

  secretChanged(): void {
    // Not left to the loop, which may be waiting for an address that the new kubeconfig no longer names.
    void this.adopt('cache')
      .catch(() => undefined)
      .finally(() => this.alarm.ring());
  }

  /** Something says that a cluster which is down may be up. */
  nudge(): void {
    if (this.state.phase === 'down') this.alarm.ring();
  }

  stop(): void {
    this.stopped = true;
    this.closeAll();
    this.alarm.ring();
  }

  private async run(): Promise<void> {
    while (!this.stopped) {
      if (performance.now() < this.notBefore) {
        await this.alarm.sleep(this.notBefore - performance.now());
        continue;
      }
      // Another try comes after the first tries of its rank.
      const { phase } = this.state;
      this.turn =
        phase === 'connected' ? undefined : this.options.dialling.turn(this.priority - Number(phase === 'down'));
      await this.turn?.come;
      const waitMs = await this.check().catch((error: unknown) => {
        const message = `The kubeconfig Secret cannot be read: ${messageOf(error)}`;
        if (this.state.phase !== 'connected') this.fall({ reason: 'ClusterUnreachable', message });
        return jitter(2000);
      });
      this.turn?.end();
      if (this.state.phase === 'connected' || waitMs === Infinity) this.options.dialling.forget(this);
      await this.alarm.sleep(waitMs);
    }
    this.options.dialling.forget(this);
  }

  /** Resolves to the time until the next check. */
  private async check(): Promise<number> {
    const config = this.stopped ? undefined : await this.adopt('cache');
    if (this.stopped || !config) return 0;
    if (isProblem(config)) {
      this.fall(config);
      return Infinity;
    }
    const shutOuts = this.excesses.total;
    const result =
      this.state.phase === 'connected' ? await this.recheck(this.state.connection) : await this.connect(config);
    if (this.stopped || this.config !== config || this.excesses.total !== shutOuts) return 0;
    if (isProblem(result)) {
      this.fall(result);
      return this.retryDelay();
    }
    if (this.state.phase !== 'connected') {
      [this.everConnected, this.priority] = [true, Priority.change];
      this.options.log.info({ cluster: keyOf(this.options.cluster), server: result.route.server }, 'connected');
      this.publish({ phase: 'connected', connection: result });
    }
    return jitter(result.client.transport.pinged ? PINGED_CHECK_MS : UNPINGED_CHECK_MS);
  }

  /** Reads the Secret and puts it to use. A new token takes effect on the open connection; any other change ends it. */
  private async adopt(from: 'cache' | 'server'): Promise<Kubeconfig | Problem> {
    const read = await this.options.secret.read(from);
    const held = this.config;
    if (held && !isProblem(read) && sameJson([held.route, held.certificate], [read.route, read.certificate])) {
      held.authorization = read.authorization;
      return held;
    }
    this.closeAll();
    this.notBefore = 0;
    this.config = isProblem(read) ? undefined : { ...read };
    if (this.config) [this.everConnected, this.downSince] = [false, Date.now()];
    if (this.state.phase === 'connected') this.state = { phase: 'connecting' };
    if (held) this.alarm.ring();
    return this.config ?? read;
  }

  private async connect(config: Kubeconfig): Promise<Connection | Problem> {
    const { cluster, selfHosting } = this.options;
    const open = (route: Route): Connection => this.open(config, route);
    const inside = await selfHosting.withoutEndpoint(cluster, config.route, open);
    const first = inside ?? open(config.route);
    const problem = await first.probe();
    if (problem || inside) return problem ?? first;
    const shortCircuit = await selfHosting.throughEndpoint(cluster, first, open);
    if (!shortCircuit) return first;
    first.close();
    return (await shortCircuit.probe()) ?? shortCircuit;
  }

  private async recheck(connection: Connection): Promise<Connection | Problem> {
    const { version } = connection;
    const wasSuspect = this.suspect;
    this.suspect = false;
    const problem = wasSuspect
      ? await connection.probe()
      : await connection.readVersion().catch((error: unknown) => connection.problemOf(error));
    if (problem) return problem;
    // Behind a new connection there may be a restored or a rebuilt cluster.
    if (wasSuspect || connection.version !== version) this.options.onNews();
    return connection;
  }

  private open(config: Kubeconfig, route: Route): Connection {
    const doubt = (): void => {
      if (this.state.phase !== 'connected' || this.state.connection !== connection) return;
      if (!this.suspect) this.notBefore = performance.now() + this.doubts.add();
      this.suspect = true;
      this.alarm.ring();
    };
    const onExceeded = (problem: Problem): void => {
      if (!this.connections.has(connection)) return;
      const waitMs = this.excesses.add();
      this.options.log.warn({ cluster: keyOf(this.options.cluster), waitMs }, problem.message);
      this.notBefore = performance.now() + waitMs;
      this.fall(problem);
      this.alarm.ring();
    };
    const credentials = {
      authorization: () => Promise.resolve(config.authorization),
      renew: async (refused: string | undefined) => {
        // While the cluster is down, the watch on the Secret is enough.
        if (config.authorization === refused && this.state.phase !== 'down') await this.adopt('server');
        if (config.authorization === refused) doubt();
        return config.authorization !== refused;
      },
    };
    const { dialling, mayWrite, budget } = this.options;
    const tls = route === config.route ? config.tls : tlsOf(route, config.certificate);
    const { redialMs } = dialling.pace(this, this.isNew);
    const connection = new Connection(route, {
      tls,
      credentials,
      onTrouble: doubt,
      mayWrite,
      redialMs,
      budget,
      onExceeded,
    });
    if (this.stopped || this.config !== config) connection.close();
    else this.connections.add(connection);
    return connection;
  }

  private get isNew(): boolean {
    return !this.everConnected && Date.now() - this.options.secret.newSince < NEW_CLUSTER_MS;
  }

  /** A new cluster is asked often, since it is about to come up and cannot work without its CNI. */
  private retryDelay(): number {
    const patience = this.isNew ? 0 : (Date.now() - this.downSince) / 8;
    return jitter(Math.min(this.options.dialling.pace(this, this.isNew).retryMs + patience, MAX_RETRY_MS));
  }

  private fall(problem: Problem): void {
    this.closeAll();
    if (this.state.phase === 'connected') this.downSince = Date.now();
    if (this.state.phase === 'down' && sameJson(this.state.problem, problem)) return;
    this.publish({ phase: 'down', problem });
  }

  private publish(state: LinkState): void {
    this.state = state;
    this.suspect = false;
    if (!this.stopped) this.options.onNews();
  }

  private closeAll(): void {
    for (const connection of this.connections) connection.close();
    this.connections.clear();
  }
}

import { performance } from 'node:perf_hooks';
import { keyOf, type DataObject, type NamespacedName } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import type { FleetBudget } from '../kube/budget.js';
import type { Credentials } from '../kube/client.js';
import type { OnDemand } from '../kube/on-demand.js';
import type { Tunnels } from '../kube/tunnel.js';
import { sameJson } from '../lib/json.js';
import { messageOf } from '../lib/text.js';
import { FailureBackoff, jitter } from '../runtime/backoff.js';
import type { Log } from '../runtime/log.js';
import { WakeableSleep } from '../runtime/sleep.js';
import type { Clock } from '../runtime/timings.js';
import { Priority } from '../runtime/work-queue.js';
import { Connection } from './connection.js';
import { createTlsOptions, KubeconfigSecret, type Kubeconfig, type ServerRoute } from './kubeconfig.js';
import type { SelfHosting } from './self-hosting.js';

/** `connecting` says nothing about the cluster yet, so no status should be written from it. */
export type ConnectionState =
  { phase: 'connecting' } | { phase: 'down'; problem: Problem } | { phase: 'connected'; connection: Connection };

/** Decides when each cluster may try to connect. `cluster` is any object that stands for one cluster. */
export interface DialPolicy {
  /** Runs an attempt to connect when the cluster's turn comes. A higher priority goes first. */
  run<T>(cluster: object, priority: number, isRetry: boolean, attempt: () => Promise<T>): Promise<T>;
  /** Raises the priority of the cluster's waiting attempt, if it has one. */
  prioritize(cluster: object, priority: number): void;
  /** Counts the cluster as unconnected until `forget`, and returns the intervals that it should observe. */
  intervalsFor(cluster: object, isNew: boolean): DialIntervals;
  /** Reports how long a successful attempt took. */
  succeeded(ms: number): void;
  /** Reports that the cluster has connected, or has stopped trying. */
  forget(cluster: object): void;
}

export interface DialIntervals {
  /** The least time between a failed attempt and the next. */
  retryMs: number;
  /** How long a handshake may be silent before a second is started beside it. */
  redialMs: number;
}

/** What the accessors of all clusters share. */
export interface AccessorOptions {
  secrets: OnDemand<DataObject>;
  selfHosting: SelfHosting;
  dials: DialPolicy;
  budget: FleetBudget;
  tunnels?: Tunnels;
  /** Asked before each write to any cluster. */
  mayWrite: () => boolean;
  clock: Clock;
  log: Log;
}

const NEW_CLUSTER_MS = 30 * 60_000;
const MAX_RETRY_MS = 30_000;
const PINGED_CHECK_MS = 120_000;
const UNPINGED_CHECK_MS = 15_000;

/** How long a server that has exceeded a limit is left alone. */
const OVER_LIMIT_BACKOFF = { free: 0, firstMs: 5000, maxMs: 5 * 60_000, forgetMs: 15 * 60_000 };

/** The probe after a failed request requeues the cluster's bindings, so without this they would never back off. */
const PROBE_BACKOFF = { free: 3, firstMs: 250, maxMs: 5000, forgetMs: 10_000 };

/** Connects to one workload cluster and checks the connection, in a loop that no reconcile waits for. */
export class ClusterAccessor {
  state: ConnectionState = { phase: 'connecting' };
  /** Called when the state changes, or when the cluster may have been restored or rebuilt. */
  readonly listeners = new Map<string, (state: ConnectionState) => void>();
  private readonly secret: KubeconfigSecret;
  private readonly alarm = new WakeableSleep();
  /** The connections that were opened with the current kubeconfig, connected or still being tried. */
  private readonly connections = new Set<Connection>();
  private config: Kubeconfig | undefined;
  private needsProbe = false;
  private everConnected = false;
  private downSince: number;
  private stopped = false;
  private readonly overLimit = new FailureBackoff(OVER_LIMIT_BACKOFF);
  private readonly probes = new FailureBackoff(PROBE_BACKOFF);
  /** No check runs before this time, unless the kubeconfig changes. */
  private notBefore = 0;

  /** `priority` orders the clusters that wait to connect. */
  constructor(
    private readonly cluster: NamespacedName,
    private readonly options: AccessorOptions,
    private priority: number,
  ) {
    this.secret = new KubeconfigSecret(cluster, options.secrets, options.clock);
    this.downSince = options.clock();
    void this.run();
  }

  raisePriority(priority: number): void {
    if (priority <= this.priority || this.state.phase === 'connected') return;
    this.priority = priority;
    this.options.dials.prioritize(this, priority);
  }

  secretChanged(): void {
    // The kubeconfig is read here, since the loop may be waiting for an address that the new kubeconfig no longer names.
    void this.loadConfig('cache')
      .catch(() => undefined)
      .finally(() => this.alarm.ring());
  }

  /** Checks a cluster that is down at once, since it may have come up. */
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
      const backoffMs = this.notBefore - performance.now();
      await this.alarm.sleep(backoffMs > 0 ? backoffMs : await this.checkInTurn());
    }
    this.options.dials.forget(this);
  }

  /** A cluster that is not connected waits for its turn to dial. Resolves to the time until the next check. */
  private async checkInTurn(): Promise<number> {
    const { dials } = this.options;
    const { phase } = this.state;
    const check = (): Promise<number> => this.check().catch((error: unknown) => this.onUnreadableSecret(error));
    const waitMs = await (phase === 'connected' ? check() : dials.run(this, this.priority, phase === 'down', check));
    if (this.state.phase === 'connected' || waitMs === Infinity) dials.forget(this);
    return waitMs;
  }

  /** Checks the cluster and publishes its state. Resolves to the time until the next check. */
  private async check(): Promise<number> {
    const startedAt = performance.now();
    if (this.stopped) return 0;
    const config = await this.loadConfig('cache');
    if (this.stopped) return 0;
    if (isProblem(config)) {
      this.markDown(config);
      // Only a change of the Secret can help, and that rings the alarm.
      return Infinity;
    }
    const timesOverLimit = this.overLimit.total;
    const result =
      this.state.phase === 'connected' ? await this.recheck(this.state.connection) : await this.connect(config);
    const isOutdated = this.stopped || this.config !== config || this.overLimit.total !== timesOverLimit;
    if (isOutdated) return 0;
    if (isProblem(result)) {
      this.markDown(result);
      return this.retryDelay();
    }
    if (this.state.phase !== 'connected') this.markConnected(result, performance.now() - startedAt);
    return jitter(result.client.transport.pinged ? PINGED_CHECK_MS : UNPINGED_CHECK_MS);
  }

  /** Returns the time until the next check. */
  private onUnreadableSecret(error: unknown): number {
    const message = `The kubeconfig Secret cannot be read: ${messageOf(error)}`;
    if (this.state.phase !== 'connected') this.markDown(newProblem('ClusterUnreachable', message));
    return jitter(2000);
  }

  /** Reads the kubeconfig. A new token takes effect on the open connection, and any other change closes it. */
  private async loadConfig(from: 'cache' | 'server'): Promise<Kubeconfig | Problem> {
    const latest = await this.secret.read(from);
    const current = this.config;
    if (current && !isProblem(latest) && sharesConnection(current, latest)) {
      current.authorization = latest.authorization;
      current.faults = latest.faults;
      return current;
    }
    this.closeAll();
    this.notBefore = 0;
    this.config = isProblem(latest) ? undefined : { ...latest };
    if (this.config) {
      this.everConnected = false;
      this.downSince = this.options.clock();
    }
    if (this.state.phase === 'connected') this.state = { phase: 'connecting' };
    if (current) this.alarm.ring();
    return this.config ?? latest;
  }

  private async connect(config: Kubeconfig): Promise<Connection | Problem> {
    const { selfHosting } = this.options;
    const open = (route: ServerRoute): Connection => this.open(config, route);
    const inside = await selfHosting.withoutEndpoint(this.cluster, config.route, open);
    const first = inside ?? open(config.route);
    const problem = await first.probe();
    if (problem) return problem;
    if (inside) return inside;
    const inCluster = await selfHosting.throughEndpoint(this.cluster, first, open);
    if (!inCluster) return first;
    first.close();
    return (await inCluster.probe()) ?? inCluster;
  }

  private async recheck(connection: Connection): Promise<Connection | Problem> {
    const { version } = connection;
    const neededProbe = this.needsProbe;
    this.needsProbe = false;
    const problem = neededProbe
      ? await connection.probe()
      : await connection.readVersion().catch((error: unknown) => connection.describeFailure(error));
    if (problem) return problem;
    // Behind a new connection there may be a restored or a rebuilt cluster.
    if (neededProbe || connection.version !== version) this.notify();
    return connection;
  }

  private open(config: Kubeconfig, route: ServerRoute): Connection {
    const { dials, mayWrite, budget, tunnels } = this.options;
    const isOwnRoute = route === config.route;
    const onTrouble = (): void => this.onTrouble(connection);
    const connection: Connection = new Connection(route, {
      tls: isOwnRoute ? config.tls : createTlsOptions(route, config.certificate),
      faults: isOwnRoute ? config.faults : undefined,
      credentials: this.renewableCredentials(config, onTrouble),
      redialMs: dials.intervalsFor(this, this.isNew).redialMs,
      tunnels,
      mayWrite,
      budget,
      onTrouble,
      onExceeded: (problem) => this.onExceeded(connection, problem),
    });
    if (this.stopped || this.config !== config) connection.close();
    else this.connections.add(connection);
    return connection;
  }

  /** After a 401 the Secret is read again. `onRefused` is called if it has no newer token. */
  private renewableCredentials(config: Kubeconfig, onRefused: () => void): Credentials {
    return {
      authorization: () => Promise.resolve(config.authorization),
      renew: async (refused) => {
        // While the cluster is down, the watch on the Secret is enough.
        if (config.authorization === refused && this.state.phase !== 'down') await this.loadConfig('server');
        if (config.authorization === refused) onRefused();
        return config.authorization !== refused;
      },
    };
  }

  /** A request on the connection has failed, so the next check is a full probe. */
  private onTrouble(connection: Connection): void {
    if (this.state.phase !== 'connected' || this.state.connection !== connection) return;
    if (!this.needsProbe) this.notBefore = performance.now() + this.probes.add();
    this.needsProbe = true;
    this.alarm.ring();
  }

  private onExceeded(connection: Connection, problem: Problem): void {
    if (!this.connections.has(connection)) return;
    const waitMs = this.overLimit.add();
    this.options.log.warn({ cluster: keyOf(this.cluster), waitMs }, problem.message);
    this.notBefore = performance.now() + waitMs;
    this.markDown(problem);
    this.alarm.ring();
  }

  private get isNew(): boolean {
    return !this.everConnected && this.options.clock() - this.secret.newSince < NEW_CLUSTER_MS;
  }

  /** A new cluster is probed often, since it is about to come up and cannot work without its CNI. */
  private retryDelay(): number {
    const backoffMs = this.isNew ? 0 : (this.options.clock() - this.downSince) / 8;
    return jitter(Math.min(this.options.dials.intervalsFor(this, this.isNew).retryMs + backoffMs, MAX_RETRY_MS));
  }

  private markConnected(connection: Connection, attemptMs: number): void {
    this.everConnected = true;
    this.priority = Priority.change;
    this.options.dials.succeeded(attemptMs);
    this.options.log.info({ cluster: keyOf(this.cluster), server: connection.route.server }, 'connected');
    this.publish({ phase: 'connected', connection });
  }

  private markDown(problem: Problem): void {
    this.closeAll();
    if (this.state.phase === 'connected') this.downSince = this.options.clock();
    if (this.state.phase === 'down' && sameJson(this.state.problem, problem)) return;
    this.publish({ phase: 'down', problem });
  }

  private publish(state: ConnectionState): void {
    this.state = state;
    this.needsProbe = false;
    this.notify();
  }

  private notify(): void {
    if (!this.stopped) for (const listener of this.listeners.values()) listener(this.state);
  }

  private closeAll(): void {
    for (const connection of this.connections) connection.close();
    this.connections.clear();
  }
}

/** Whether a connection that was opened with one kubeconfig also serves the other. */
function sharesConnection(a: Kubeconfig, b: Kubeconfig): boolean {
  return sameJson([a.route, a.certificate], [b.route, b.certificate]);
}

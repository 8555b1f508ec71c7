import { newProblem, type Problem, type ProblemReason } from '../api/reasons.js';
import { ClusterBudget, type FleetBudget } from '../kube/budget.js';
import { KubeClient, type Credentials } from '../kube/client.js';
import type { TlsOptions } from '../kube/dial.js';
import { Discovery } from '../kube/discovery.js';
import { ApiError, hasCode, ReplyError, TlsError, TransportError } from '../kube/errors.js';
import { isName, malformed } from '../kube/shapes.js';
import { Transport, type TransportOptions } from '../kube/transport.js';
import { messageOf } from '../lib/text.js';
import type { CertificateFaults } from './certificate-faults.js';
import type { ServerRoute } from './kubeconfig.js';

export interface ConnectionOptions extends Pick<TransportOptions, 'onTrouble' | 'redialMs' | 'tunnels'> {
  tls: TlsOptions;
  credentials: Credentials;
  /** The faults of the kubeconfig that `tls` was made from. */
  faults?: CertificateFaults;
  mayWrite?: () => boolean;
  /** Without a budget, replies are not limited, as on the management cluster. */
  budget?: FleetBudget;
  /** Called when the server has sent more than it may, and the connection has been closed. */
  onExceeded?: (problem: Problem) => void;
}

const PROBE = { timeoutMs: 10_000 };

/** The last object that a new API server creates. Every CNI needs it to find the server. */
const KUBERNETES_SERVICE = '/api/v1/namespaces/default/services/kubernetes';

/** A client for one workload cluster, by one route. */
export class Connection {
  readonly client: KubeClient;
  readonly discovery: Discovery;
  /** What `/version` last said. */
  version = '';
  private readonly faults: CertificateFaults | undefined;

  constructor(
    readonly route: ServerRoute,
    { tls, credentials, faults, mayWrite, budget, onExceeded, ...transportOptions }: ConnectionOptions,
  ) {
    this.faults = faults;
    const transport = new Transport({ ...transportOptions, server: new URL(route.server), tls: () => tls });
    const exceeded = (error: Error): void => {
      this.close();
      onExceeded?.(this.describeFailure(error));
    };
    const clusterBudget = budget && new ClusterBudget(budget, exceeded);
    this.client = new KubeClient(transport, credentials, mayWrite, clusterBudget, 'workload');
    this.discovery = new Discovery(this.client);
  }

  /** Whether the connection has been closed. The tracker requeues its users when the cluster's state changes. */
  get retired(): boolean {
    return this.client.transport.closed;
  }

  /** Why the API server cannot take add-ons yet, if it cannot. Nodes are not looked at: they need the CNI first. */
  async probe(): Promise<Problem | undefined> {
    const [ready, service, version] = await Promise.allSettled([
      this.client.text('GET', '/readyz', PROBE),
      this.client.request('GET', KUBERNETES_SERVICE, { ...PROBE, metadata: 'object' }),
      this.readVersion(),
    ]);
    if (version.status === 'rejected') return this.describeFailure(version.reason);
    // A key that does not fit makes the requests anonymous. Other users may lack the right to read the Service, too.
    const isForbidden = service.status === 'rejected' && hasCode(service.reason, 403);
    const invalid = isForbidden ? this.invalidKubeconfig(service.reason) : undefined;
    if (invalid) return invalid;
    return (
      this.judgeCheck(ready, '/readyz does not pass') ??
      this.judgeCheck(service, 'the kubernetes Service does not exist')
    );
  }

  /** Whether the server knows the credentials. `/readyz` and `/version` cannot tell, since they answer anyone. */
  async acceptsCredentials(): Promise<boolean> {
    return (await this.client.get(KUBERNETES_SERVICE, { ...PROBE, metadata: 'object' })) !== undefined;
  }

  async readVersion(): Promise<void> {
    const { gitVersion } = await this.client.request<{ gitVersion?: unknown }>('GET', '/version', PROBE);
    if (!isName(gitVersion)) throw malformed('the reply to /version', 'it has no gitVersion');
    this.version = gitVersion;
  }

  describeFailure(error: unknown): Problem {
    // Exceeding a limit fails all requests, so it is the real cause of any error.
    const cause = this.client.budget?.exceeded ?? error;
    const invalid = this.invalidKubeconfig(cause);
    if (invalid) return invalid;
    if (hasCode(cause, 401)) return this.problem('InvalidKubeconfig', "refuses the kubeconfig's credentials");
    const what = cause instanceof ReplyError ? 'cannot be used' : 'cannot be reached';
    return this.problem('ClusterUnreachable', `${what}: ${messageOf(cause)}`);
  }

  close(): void {
    this.client.transport.close();
    this.client.budget?.close(new TransportError('the connection was closed'));
  }

  /** The Problem that one request of a probe shows. A request that the user may not make shows none. */
  private judgeCheck(result: PromiseSettledResult<unknown>, missing: string): Problem | undefined {
    if (result.status === 'fulfilled' || hasCode(result.reason, 403)) return undefined;
    if (!(result.reason instanceof ApiError) || result.reason.code === 401) return this.describeFailure(result.reason);
    return this.problem('WaitingForCluster', `is not ready: ${missing}`);
  }

  /** The fault in the kubeconfig's certificates that explains the error, if there is one. */
  private invalidKubeconfig(error: unknown): Problem | undefined {
    const fault = this.findFault(error);
    return fault ? newProblem('InvalidKubeconfig', `The kubeconfig's ${fault}`) : undefined;
  }

  private findFault(error: unknown): string | undefined {
    if (hasCode(error, 401, 403)) return this.faults?.inKey();
    if (!(error instanceof TlsError)) return undefined;
    const inCa = this.route.skipVerify ? undefined : this.faults?.inCa();
    return inCa ?? this.faults?.inKey();
  }

  private problem(reason: ProblemReason, cause: string): Problem {
    return newProblem(reason, `The API server at ${this.route.server} ${cause}`);
  }
}

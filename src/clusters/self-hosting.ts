import { Annotation } from '../api/names.js';
import { keyOf, type KubeObject, type NamespacedName } from '../api/object.js';
import { pathOf } from '../kube/paths.js';
import { messageOf } from '../lib/text.js';
import type { Log } from '../runtime/log.js';
import type { Clock } from '../runtime/timings.js';
import type { Connection } from './connection.js';
import { certificatesIn, type ServerRoute } from './kubeconfig.js';
import { readInClusterCa, type InCluster } from './management.js';

export interface SelfHostingOptions {
  inCluster?: InCluster;
  /** The Cluster that, by a flag, the controller runs in. */
  named?: NamespacedName;
  ownPod?: NamespacedName & { uid: string };
  log: Log;
}

/** Opens a connection by another route, with the Cluster's own credentials. */
export type OpenRoute = (route: ServerRoute) => Connection;

const NODES = { apiVersion: 'v1', plural: 'nodes' };
const PODS = { apiVersion: 'v1', plural: 'pods' };
const NODES_FRESH_MS = 1000;

/**
 * Finds out whether a Cluster is the one that the controller runs in, and if so connects through the in-cluster address.
 * The credentials are always the Cluster's own, so that gives a set no rights that it did not have.
 */
export class SelfHosting {
  private nodeOwners = { clusters: new Set<string>(), readAt: 0 };

  constructor(
    private readonly options: SelfHostingOptions,
    private readonly clock: Clock,
  ) {}

  /** Recognizes the Cluster by the flag or by its Nodes. Neither needs the external endpoint, which may never answer from inside. */
  async withoutEndpoint(
    cluster: NamespacedName,
    external: ServerRoute,
    open: OpenRoute,
  ): Promise<Connection | undefined> {
    const { named } = this.options;
    if (named && keyOf(named) === keyOf(cluster)) return this.connect(cluster, open);
    const route = await this.inClusterRoute();
    const own = certificatesIn(route?.ca ?? '');
    // A CA alone proves nothing, since clusters can share one.
    if (!certificatesIn(external.ca ?? '').some((certificate) => own.includes(certificate))) return undefined;
    return this.connect(cluster, open, (connection) => this.nodesBelongTo(cluster, connection));
  }

  /** Recognizes the Cluster by finding the controller's own Pod behind the external endpoint. */
  async throughEndpoint(
    cluster: NamespacedName,
    external: Connection,
    open: OpenRoute,
  ): Promise<Connection | undefined> {
    const { ownPod, inCluster } = this.options;
    if (!ownPod || !inCluster) return undefined;
    const reading = external.client.get<KubeObject>(pathOf(PODS, ownPod), { metadata: 'object', timeoutMs: 5000 });
    const pod = await reading.catch(() => undefined);
    return pod?.metadata.uid === ownPod.uid ? this.connect(cluster, open) : undefined;
  }

  private async inClusterRoute(): Promise<ServerRoute | undefined> {
    const { inCluster } = this.options;
    if (!inCluster) return undefined;
    const ca = await readInClusterCa(inCluster).catch(() => undefined);
    return ca ? { server: inCluster.server.origin, ca } : undefined;
  }

  private async connect(
    cluster: NamespacedName,
    open: OpenRoute,
    proves?: (connection: Connection) => Promise<boolean>,
  ): Promise<Connection | undefined> {
    const route = await this.inClusterRoute();
    if (!route) return undefined;
    const connection = open(route);
    try {
      const isProven = !proves || (await proves(connection));
      if (isProven && (await connection.acceptsCredentials())) return connection;
    } catch (error) {
      this.options.log.debug(
        { cluster: keyOf(cluster), cause: messageOf(error) },
        'failed to reach the Cluster by the in-cluster address',
      );
    }
    connection.close();
    return undefined;
  }

  private async nodesBelongTo(cluster: NamespacedName, { client }: Connection): Promise<boolean> {
    if (this.clock() - this.nodeOwners.readAt > NODES_FRESH_MS) {
      const options = { metadata: 'list', timeoutMs: 5000, sizeOf: (owner: string) => 64 + owner.length } as const;
      const { items } = await client.list(pathOf(NODES), options, ownerOfNode);
      this.nodeOwners = { clusters: new Set(items), readAt: this.clock() };
    }
    return this.nodeOwners.clusters.has(keyOf(cluster));
  }
}

/** The key of the Cluster that Cluster API has annotated the Node with. */
function ownerOfNode({ metadata: { annotations = {} } }: KubeObject): string {
  const { [Annotation.nodeClusterNamespace]: namespace = '', [Annotation.nodeClusterName]: name = '' } = annotations;
  return keyOf({ namespace, name });
}

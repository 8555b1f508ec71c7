// Stands in for a workload cluster in `diff --offline`. It has the objects that it is given, serves every kind, and
// answers a dry run with what was sent. It opens no connection.
import type { KubeObject } from '../../../api/object.js';
import { Connection } from '../../../clusters/connection.js';
import type { PlacedObject } from '../../../inventory/objects.js';
import { fixedCredentials, KubeClient, type ListResult } from '../../../kube/client.js';
import { Discovery } from '../../../kube/discovery.js';
import { ApiError } from '../../../kube/errors.js';
import type { ServedKind } from '../../../kube/paths.js';
import { Transport } from '../../../kube/transport.js';
import { objectPath } from '../../../workload/context.js';

const NO_CREDENTIALS = fixedCredentials(undefined);

export class AssumedCluster extends Connection {
  override readonly client: AssumedClient;
  override readonly discovery: Discovery;

  constructor(version: string) {
    super({ server: 'https://assumed.invalid' }, { tls: {}, credentials: NO_CREDENTIALS });
    this.version = version;
    this.client = new AssumedClient(closedTransport(), NO_CREDENTIALS);
    this.discovery = new AssumedDiscovery(this.client);
  }

  async add(object: PlacedObject, uid: string): Promise<void> {
    const path = await objectPath(this, object);
    const body = JSON.parse(object.body) as KubeObject;
    if (path) this.client.objects.set(path, { ...body, metadata: { ...body.metadata, uid } });
  }
}

function closedTransport(): Transport {
  const transport = new Transport({ server: new URL('https://assumed.invalid'), tls: () => ({}) });
  transport.close();
  return transport;
}

class AssumedClient extends KubeClient {
  readonly objects = new Map<string, KubeObject>();

  override async request<T>(method: string, path: string): Promise<T> {
    return JSON.parse(await this.text(method, path)) as T;
  }

  override text(method: string, path: string): Promise<string> {
    if (method !== 'GET') return Promise.reject(new Error(`a dry run has sent ${method} ${path}`));
    const object = this.objects.get(path);
    return object ? Promise.resolve(JSON.stringify(object)) : Promise.reject(new ApiError(404, undefined));
  }

  override preview(_path: string, body: string): Promise<KubeObject> {
    return Promise.resolve(JSON.parse(body) as KubeObject);
  }

  /** The engine lists only what other tools have made, and the inventories, which a dry run remembers itself. */
  override list<T>(): Promise<ListResult<T>> {
    return Promise.resolve({ items: [], resourceVersion: '' });
  }
}

class AssumedDiscovery extends Discovery {
  override find(_apiVersion: string, kind: string): Promise<ServedKind> {
    return Promise.resolve({ plural: kind, namespaced: true });
  }

  /** Given no APIs, Helm assumes its own list of them. */
  override everything(): Promise<string[]> {
    return Promise.resolve([]);
  }
}

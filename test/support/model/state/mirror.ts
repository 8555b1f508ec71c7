// All objects of one kind on an API server, kept by one watch. Many sequences can wait on it without polling the server.
import { setTimeout as sleep } from 'node:timers/promises';
import { listAndWatch } from '../../../../src/kube/watch.js';

const PATIENCE_MS = 120_000;

export class Mirror {
  private readonly namespaces = new Map<string, Map<string, any>>();
  /** By namespace: told of each change and deletion there. */
  readonly listeners = new Map<string, (type: 'changed' | 'deleted', object: any) => void>();
  /** The newest resourceVersion that has arrived. They are etcd's revisions, which only rise. */
  private version = 0;

  static async start(server, kind, signal) {
    const mirror = new Mirror();
    const source = { client: server.client, locate: () => server.path(kind), trim: (object) => object };
    await new Promise<void>((listed, failed) => {
      const replace = (objects) => {
        for (const object of objects) mirror.record('changed', object);
        listed();
      };
      void listAndWatch(source, { replace, event: (type, object) => mirror.record(type, object), failed }, signal);
    });
    return mirror;
  }

  list(namespace) {
    return [...(this.namespaces.get(namespace)?.values() ?? [])];
  }

  get(namespace, name) {
    return this.namespaces.get(namespace)?.get(name);
  }

  /** Waits until the mirror is no older than this object, as the server gave it. */
  untilSeen({ metadata }) {
    return this.until(() => this.version >= Number(metadata.resourceVersion));
  }

  untilGone({ metadata }) {
    return this.until(() => this.get(metadata.namespace, metadata.name)?.metadata.uid !== metadata.uid);
  }

  private async until(isTrue) {
    for (const deadline = Date.now() + PATIENCE_MS; !isTrue(); await sleep(20))
      if (Date.now() > deadline) throw new Error("the test's own watch has stopped");
  }

  private record(type, object) {
    const { namespace, name, resourceVersion } = object.metadata;
    const objects = this.namespaces.get(namespace) ?? new Map();
    this.namespaces.set(namespace, objects);
    if (type === 'deleted') objects.delete(name);
    else objects.set(name, object);
    this.version = Math.max(this.version, Number(resourceVersion));
    this.listeners.get(namespace)?.(type, object);
  }
}

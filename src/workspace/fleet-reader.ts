import { BINDING_KIND, CATALOG_KIND, SET_KIND } from '../api/names.js';
import { keyOf, type KubeObject } from '../api/object.js';
import type { KubeClient } from '../kube/client.js';
import { hasCode, ignoring } from '../kube/errors.js';
import { NAMESPACES, pathOf, type ResourceType } from '../kube/paths.js';
import { listAndWatch, type WatchSink } from '../kube/watch.js';
import { clusterTypeOf } from '../sources/data/provider-objects.js';
import { NO_OBJECTS, type FleetObjects } from './fleet-objects.js';

interface Collection<T> {
  path: string;
  /** By `namespace/name`. */
  objects: Map<string, T>;
  /** The error that ended its watch, until it has been listed again. */
  failure?: unknown;
}

type FleetCollection = Collection<KubeObject> & { field: keyof FleetObjects; namespace?: string };

/**
 * Reads a fleet for a command. It lists across all namespaces, since a fleet-wide set is not in its clusters'
 * namespaces. If the user may not do that, it falls back to the given `namespaces`.
 */
export class FleetReader {
  private constructor(
    private readonly client: KubeClient,
    private readonly collections: FleetCollection[],
  ) {}

  static async open(client: KubeClient, namespaces: readonly string[]): Promise<FleetReader> {
    const clusters = await clusterTypeOf(client);
    const types = { clusters, sets: SET_KIND, bindings: BINDING_KIND, catalogs: CATALOG_KIND };
    const read = async (
      field: keyof FleetObjects,
      type: ResourceType,
      namespace?: string,
    ): Promise<FleetCollection> => {
      const path = pathOf(type, { namespace });
      return { field, namespace, path, objects: byName((await client.list<KubeObject>(path)).items) };
    };
    const [namespaceList, ...found] = await Promise.all([
      read('namespaces', NAMESPACES).catch(ignoring(403)),
      ...(Object.entries(types) as [keyof FleetObjects, ResourceType][]).map(([field, type]) =>
        read(field, type).catch((error: unknown) => {
          if (hasCode(error, 404))
            throw new Error(`Outfitter is not installed: the server has no ${type.plural} in ${type.apiVersion}`);
          if (!hasCode(error, 403) || namespaces.length === 0) throw error;
          return Promise.all([...new Set(namespaces)].map((namespace) => read(field, type, namespace)));
        }),
      ),
    ]);
    return new FleetReader(client, [namespaceList ?? [], ...found].flat());
  }

  get objects(): FleetObjects {
    const all = Object.keys(NO_OBJECTS).map((field) => [
      field,
      this.collections.flatMap((one) => (one.field === field ? [...one.objects.values()] : [])),
    ]);
    return Object.fromEntries(all) as FleetObjects;
  }

  /** The user may not list in all namespaces, so `objects` may be only a part of the fleet. */
  get isPartial(): boolean {
    return this.collections.some(({ namespace }) => namespace !== undefined);
  }

  /** The error of a watch that is down. Until it is back, `objects` may be out of date. */
  get failure(): unknown {
    return this.collections.find(({ failure }) => failure !== undefined)?.failure;
  }

  /** Keeps `objects` current until `signal` aborts. */
  follow(signal: AbortSignal, onChange: (error?: string) => void): void {
    for (const collection of this.collections) followCollection(this.client, collection, signal, onChange);
  }
}

/** Keeps `collection.objects` current until `signal` aborts. `onChange` gets the error if the watch has failed. */
export function followCollection<T extends KubeObject>(
  client: KubeClient,
  collection: Collection<T>,
  signal: AbortSignal,
  onChange: (error?: string) => void,
): void {
  const sink: WatchSink<T> = {
    replace(objects) {
      collection.objects = byName(objects);
      collection.failure = undefined;
      onChange();
    },
    event(type, object) {
      if (type === 'deleted') collection.objects.delete(keyOf(object.metadata));
      else collection.objects.set(keyOf(object.metadata), object);
      onChange();
    },
    failed(cause, error) {
      collection.failure = error;
      onChange(cause);
    },
  };
  void listAndWatch({ client, locate: () => collection.path, trim: (object: T) => object }, sink, signal);
}

function byName<T extends KubeObject>(objects: T[]): Map<string, T> {
  return new Map(objects.map((object) => [keyOf(object.metadata), object]));
}

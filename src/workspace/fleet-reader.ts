import type { Binding } from '../api/binding.js';
import type { AddonHistory } from '../api/history.js';
import { BINDING_KIND, CATALOG_KIND, HISTORY_KIND, SET_KIND } from '../api/names.js';
import { keyOf, type KubeObject } from '../api/object.js';
import { leasesBehind } from '../fleet/attendance.js';
import type { HistoryObjects } from '../history/query.js';
import type { KubeClient } from '../kube/client.js';
import { ApiError, hasCode, ignoring } from '../kube/errors.js';
import { LeaseProbe } from '../kube/lease-probe.js';
import { NAMESPACES, pathOf, type ResourceType } from '../kube/paths.js';
import { listAndWatch, type WatchSink } from '../kube/watch.js';
import type { Clock } from '../runtime/timings.js';
import { discoverClusterType } from '../sources/data/provider-objects.js';
import type { FleetObjects } from './fleet-objects.js';

/** The objects that one list request returns, which a watch can then update. */
interface WatchedCollection<T> {
  path: string;
  /** By `namespace/name`. */
  objects: Map<string, T>;
  /** The error that ended the watch, until the collection has been listed again. */
  failure?: unknown;
}

type ListedField = Exclude<keyof FleetObjects, 'lapsedLeases'>;

const LEASE_POLL_MS = 5000;

/** `namespace` is set if the collection is that of one namespace only. */
type FleetCollection = WatchedCollection<KubeObject> & { field: ListedField; namespace?: string };

/**
 * Reads a fleet for a command. It lists across all namespaces, since a fleet-wide set is not in its clusters'
 * namespaces. If the user may not do that, it falls back to the given `namespaces`.
 */
export class FleetReader {
  private readonly leases: LeaseProbe;

  private constructor(
    private readonly client: KubeClient,
    private readonly collections: FleetCollection[],
    clock: Clock,
  ) {
    this.leases = new LeaseProbe(client, clock, () =>
      leasesBehind([...this.objectsIn('sets'), ...this.objectsIn('bindings')]),
    );
  }

  /** `extras` asks for what few commands need: the AddonHistories, and the Leases that show a stopped controller. */
  static async open(
    client: KubeClient,
    namespaces: readonly string[],
    clock: Clock,
    extras: { histories?: boolean; leases?: boolean } = {},
  ): Promise<FleetReader> {
    const clusters = await discoverClusterType(client);
    const [namespaceList, ...lists] = await Promise.all([
      listCollection(client, 'namespaces', NAMESPACES).catch(ignoring(403)),
      listWithFallback(client, 'clusters', clusters, namespaces),
      listWithFallback(client, 'sets', SET_KIND, namespaces),
      listWithFallback(client, 'bindings', BINDING_KIND, namespaces),
      listWithFallback(client, 'catalogs', CATALOG_KIND, namespaces),
      extras.histories ? listHistories(client, namespaces) : [],
    ]);
    const collections = [namespaceList, ...lists.flat()].filter((collection) => collection !== undefined);
    const reader = new FleetReader(client, collections, clock);
    if (extras.leases) await reader.leases.check();
    return reader;
  }

  get objects(): FleetObjects {
    return {
      clusters: this.objectsIn('clusters'),
      sets: this.objectsIn('sets'),
      bindings: this.objectsIn('bindings'),
      catalogs: this.objectsIn('catalogs'),
      namespaces: this.objectsIn('namespaces'),
      histories: this.objectsIn('histories'),
      lapsedLeases: this.leases.lapsed,
    };
  }

  /** Whether `objects` may be only a part of the fleet, because the user may not list in all namespaces. */
  get isPartial(): boolean {
    return this.collections.some(({ field, namespace }) => field !== 'histories' && namespace !== undefined);
  }

  /** The error of a watch that is down. Until the watch is back, `objects` may be out of date. */
  get failure(): unknown {
    return this.collections.find(({ failure }) => failure !== undefined)?.failure;
  }

  /** Updates `objects` until `signal` aborts. */
  follow(signal: AbortSignal, onChange: (error?: string) => void): void {
    for (const collection of this.collections) followCollection(this.client, collection, signal, onChange);
    void this.leases.follow(LEASE_POLL_MS, signal, onChange);
  }

  private objectsIn<Field extends ListedField>(field: Field): FleetObjects[Field] {
    const collections = this.collections.filter((collection) => collection.field === field);
    return collections.flatMap(({ objects }) => [...objects.values()]) as FleetObjects[Field];
  }
}

/** The bindings and the AddonHistories, which are all that a history needs. */
export async function readHistories(client: KubeClient, namespaces: readonly string[]): Promise<HistoryObjects> {
  const [bindings, histories] = await Promise.all([
    listWithFallback(client, 'bindings', BINDING_KIND, namespaces),
    listHistories(client, namespaces),
  ]);
  const objectsOf = (collections: FleetCollection[]): KubeObject[] =>
    collections.flatMap(({ objects }) => [...objects.values()]);
  return { bindings: objectsOf(bindings) as Binding[], histories: objectsOf(histories) as AddonHistory[] };
}

/** A user who may read only bindings still gets the history that those have. */
async function listHistories(client: KubeClient, namespaces: readonly string[]): Promise<FleetCollection[]> {
  return (await listWithFallback(client, 'histories', HISTORY_KIND, namespaces).catch(ignoring(403, 404))) ?? [];
}

/** Lists a kind in all namespaces or, if the user may not, in each of `namespaces`. */
async function listWithFallback(
  client: KubeClient,
  field: ListedField,
  type: ResourceType,
  namespaces: readonly string[],
): Promise<FleetCollection[]> {
  try {
    return [await listCollection(client, field, type)];
  } catch (error) {
    if (hasCode(error, 404))
      throw new ApiError(404, {
        message: `Outfitter is not installed: the server has no ${type.plural} in ${type.apiVersion}`,
      });
    if (!hasCode(error, 403) || namespaces.length === 0) throw error;
    return Promise.all([...new Set(namespaces)].map((namespace) => listCollection(client, field, type, namespace)));
  }
}

async function listCollection(
  client: KubeClient,
  field: ListedField,
  type: ResourceType,
  namespace?: string,
): Promise<FleetCollection> {
  const path = pathOf(type, { namespace });
  const { items } = await client.list<KubeObject>(path);
  return { field, namespace, path, objects: byName(items) };
}

/** Updates `collection.objects` until `signal` aborts. `onChange` gets the error if the watch has failed. */
export function followCollection<T extends KubeObject>(
  client: KubeClient,
  collection: WatchedCollection<T>,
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

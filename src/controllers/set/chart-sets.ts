import { digestOf, parseJson } from '../../api/json.js';
import { SET_KIND } from '../../api/kinds.js';
import { Annotation } from '../../api/names.js';
import { keyOf, type DataObject, type NamespacedName } from '../../api/object.js';
import { filterLabels } from '../../fleet/shard-filter.js';
import type { KubeClient } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import type { EventRecorder } from '../../kube/events.js';
import type { OnDemand } from '../../kube/on-demand.js';
import { pathOf } from '../../kube/paths.js';
import type { Log } from '../../runtime/log.js';
import type { Result } from '../../runtime/reconcile.js';
import { WorkQueue } from '../../runtime/work-queue.js';
import type { FleetCache } from '../cache/fleet-cache.js';

export interface ChartSetsOptions {
  /** The ConfigMap. Each key is a set's name, and holds its spec as JSON. */
  source: NamespacedName;
  client: KubeClient;
  configMaps: OnDemand<DataObject>;
  fleet: FleetCache;
  events: EventRecorder;
  log: Log;
}

/**
 * Makes the sets that the Helm chart's values ask for, and deletes none. Helm cannot make an object along with its CRD,
 * and Helm 3 drops the first change to one that a hook has made.
 */
export class ChartSets {
  readonly queue: WorkQueue<NamespacedName>;

  constructor(private readonly options: ChartSetsOptions) {
    const { source, configMaps, fleet, log } = options;
    this.queue = new WorkQueue({ name: 'chart', keyOf, reconcile: () => this.reconcile(), concurrency: 1, log });
    configMaps.versions.onChange(
      ({ object }) => keyOf(object.metadata) === keyOf(source) && this.queue.add(source, 'the ConfigMap changed'),
    );
    fleet.sets.onChange(
      ({ object, after }) =>
        !after && object.metadata.namespace === source.namespace && this.queue.add(source, 'a set was deleted'),
    );
  }

  private async reconcile(): Promise<Result> {
    const { source, client, configMaps, fleet, events } = this.options;
    const configMap = await configMaps.get(source);
    for (const [name, text] of Object.entries(configMap?.data ?? {})) {
      const where = { namespace: source.namespace, name };
      const digest = digestOf(text);
      if (!configMap || fleet.sets.get(where)?.metadata.annotations?.[Annotation.fromChart] === digest) continue;
      const metadata = { name, labels: filterLabels(fleet.share), annotations: { [Annotation.fromChart]: digest } };
      const set = { apiVersion: SET_KIND.apiVersion, kind: SET_KIND.kind, metadata, spec: parseJson(text) };
      await client
        .apply(pathOf(SET_KIND, where), set, { fieldManager: 'outfitter-chart', force: 'true' })
        .catch((error: unknown) => {
          // An unknown field is a 500.
          if (!hasCode(error, 400, 422) && !(hasCode(error, 500) && error.message.includes('typed patch'))) throw error;
          events.record(configMap, {
            type: 'Warning',
            reason: 'InvalidSet',
            message: `The set ${name} is refused: ${error.message}`,
          });
        });
    }
    return {};
  }
}

import { warning } from '../../api/conditions.js';
import { Annotation, SET_KIND } from '../../api/names.js';
import { keyOf, type NamespacedName } from '../../api/object.js';
import { filterLabels } from '../../fleet/shard-filter.js';
import { hasCode } from '../../kube/errors.js';
import { pathOf } from '../../kube/paths.js';
import { digestOf, parseJson } from '../../lib/json.js';
import type { Result } from '../../runtime/reconcile.js';
import { WorkQueue } from '../../runtime/work-queue.js';
import type { Needs } from '../context.js';

/**
 * Makes the sets that the Helm chart's values ask for, and deletes none. Helm cannot make an object along with its CRD,
 * and Helm 3 drops the first change to one that a hook has made.
 */
export class ChartSets {
  readonly queue: WorkQueue<NamespacedName>;

  /** `source` is a ConfigMap. Each key is a set's name, and holds its spec as JSON. */
  constructor(
    private readonly options: Needs<'client' | 'configMaps' | 'fleet' | 'events' | 'log'>,
    source: NamespacedName,
  ) {
    const { configMaps, fleet, log } = options;
    this.queue = new WorkQueue({ name: 'chart', keyOf, reconcile: () => this.reconcile(source), concurrency: 1, log });
    configMaps.versions.onChange(
      ({ object }) => keyOf(object.metadata) === keyOf(source) && this.queue.add(source, 'the ConfigMap changed'),
    );
    fleet.sets.onChange(
      ({ object, after }) =>
        !after && object.metadata.namespace === source.namespace && this.queue.add(source, 'a set was deleted'),
    );
  }

  private async reconcile(source: NamespacedName): Promise<Result> {
    const { client, configMaps, fleet, events } = this.options;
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
          events.record(configMap, warning('InvalidSet', `The set ${name} is refused: ${error.message}`));
        });
    }
    return {};
  }
}

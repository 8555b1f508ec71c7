import { warning } from '../../api/conditions.js';
import { Annotation, SET_KIND } from '../../api/names.js';
import { keyOf, type NamespacedName } from '../../api/object.js';
import { watchFilterLabels } from '../../fleet/shard-filter.js';
import { ApiError } from '../../kube/errors.js';
import { pathOf } from '../../kube/paths.js';
import { digestOf, parseJson } from '../../lib/json.js';
import type { ReconcileResult } from '../../runtime/reconcile.js';
import { WorkQueue } from '../../runtime/work-queue.js';
import type { ManagerParts } from '../context.js';

/**
 * Makes the sets that the values of Outfitter's own Helm chart ask for, and deletes none. Helm cannot make an object along with its CRD,
 * and Helm 3 drops the first change to an object that a hook has made.
 */
export class BootstrapSets {
  readonly queue: WorkQueue<NamespacedName>;

  /** `source` is a ConfigMap. Each key is a set's name, and its value is the set's spec as JSON. */
  constructor(
    private readonly options: ManagerParts<'client' | 'configMaps' | 'fleet' | 'events' | 'log'>,
    source: NamespacedName,
  ) {
    const { configMaps, fleet, log } = options;
    this.queue = new WorkQueue({ name: 'chart', keyOf, reconcile: () => this.reconcile(source), concurrency: 1, log });
    configMaps.versions.onChange(({ object }) => {
      if (keyOf(object.metadata) === keyOf(source)) this.queue.add(source, 'the ConfigMap changed');
    });
    fleet.sets.onChange(({ object, after }) => {
      if (!after && object.metadata.namespace === source.namespace) this.queue.add(source, 'a set was deleted');
    });
  }

  private async reconcile(source: NamespacedName): Promise<ReconcileResult> {
    const { configMaps, events } = this.options;
    const configMap = await configMaps.get(source);
    if (!configMap) return {};
    for (const [name, specText] of Object.entries(configMap.data ?? {})) {
      try {
        await this.applySet({ namespace: source.namespace, name }, specText);
      } catch (error) {
        if (!(error instanceof ApiError) || !isInvalidObject(error)) throw error;
        events.record(configMap, warning('InvalidSet', `The set ${name} is refused: ${error.message}`));
      }
    }
    return {};
  }

  /** Applies the set, unless it was made from this same text. */
  private async applySet(name: NamespacedName, specText: string): Promise<void> {
    const { client, fleet } = this.options;
    const digest = digestOf(specText);
    if (fleet.sets.get(name)?.metadata.annotations?.[Annotation.fromChart] === digest) return;
    const annotations = { [Annotation.fromChart]: digest };
    const metadata = { name: name.name, labels: watchFilterLabels(fleet.share), annotations };
    const set = { apiVersion: SET_KIND.apiVersion, kind: SET_KIND.kind, metadata, spec: parseJson(specText) };
    await client.apply(pathOf(SET_KIND, name), set, { fieldManager: 'outfitter-chart', force: 'true' });
  }
}

/** The server answers an unknown field with a 500. */
function isInvalidObject({ code, message }: ApiError): boolean {
  return code === 400 || code === 422 || (code === 500 && message.includes('typed patch'));
}

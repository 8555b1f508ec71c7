import type { Binding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import type { Inventory } from '../api/inventory.js';
import { stringAt } from '../api/json.js';
import { keyOf } from '../api/object.js';
import { isProblem, type Origin, type Problem } from '../api/reasons.js';
import { entriesOf, strategyOf, targetNamespaceOf, type EntryId, type ResourceSet } from '../api/set.js';
import type { Connection } from '../clusters/connection.js';
import { isApplied } from '../inventory/delta.js';
import { inputProblem, within } from '../render/errors.js';
import {
  variesByCluster,
  type ChartOutput,
  type ChartRequest,
  type Rendered,
  type RenderResult,
  type Source,
} from '../render/job.js';
import type { RenderPool } from '../render/pool.js';
import { hideValues, redacted } from '../render/redact.js';
import { NeedsInput, type ClusterInputs, type LateInput } from '../render/template/context.js';
import { NameTemplates } from '../render/template/name-template.js';
import type { Track } from '../runtime/dependencies.js';
import type { Charts } from '../sources/charts.js';
import { readValuesLayer, type DataObjects, type ValuesLayer } from '../sources/data-objects.js';
import { emptyInputsOf, type EmptyInputs } from '../sources/empty-inputs.js';
import type { Helm } from '../sources/helm.js';
import type { ProviderObjects } from '../sources/provider-objects.js';
import { chartKey, problemAmong, sourcesOf, type Revision, type RevisionReader } from '../sources/revision.js';

export interface RenderRequest {
  set: ResourceSet;
  cluster: Cluster;
  /** Absent if the binding has not been generated yet. */
  binding?: Binding;
  /** Under ApplyOnce, the entries that it marks as applied are skipped. */
  inventory: Inventory | undefined;
  /** A stored revision to render instead of the set's current one, or why it cannot be loaded. */
  frozen?: Revision | Problem;
  connection: Pick<Connection, 'version'> & { discovery: Pick<Connection['discovery'], 'everything'> };
  track: Track;
  superseded: () => boolean;
}

type Job = RenderRequest & { revision: Revision; charts: Record<string, ChartOutput> };

export interface ClusterRender {
  /** Undefined if the request was superseded. */
  result: Rendered | Problem | undefined;
  revision: string;
  /** The values that no message may show. */
  secrets: string[];
  /** Absent if nothing was rendered. */
  empty?: EmptyInputs;
}

export interface RendererParts {
  revisions: RevisionReader;
  pool: Pick<RenderPool, 'render'>;
  objects: DataObjects;
  providers: Pick<ProviderObjects, 'read'>;
  charts: Pick<Charts, 'get' | 'restore'>;
  helm: Pick<Helm, 'render'>;
  /** For a command's --show-secrets: no value counts as secret. */
  showSecrets?: boolean;
}

/** Renders a set for one cluster. The cluster's own inputs are read only if the render uses them. */
export class ClusterRenderer {
  private readonly names = new NameTemplates();

  constructor(private readonly parts: RendererParts) {}

  async render(request: RenderRequest): Promise<ClusterRender> {
    const { set, binding, inventory, frozen, track } = request;
    if (frozen && isProblem(frozen)) return { result: frozen, revision: '', secrets: [] };
    const spec = frozen?.spec ?? set.spec;
    const pending = entriesOf(spec).filter((entry) => strategyOf(spec) === 'Reconcile' || !isApplied(inventory, entry));
    // Once ApplyOnce has applied every entry, the sources need not exist.
    if (pending.length === 0) return { result: { entries: [], objects: [], releases: [] }, revision: '', secrets: [] };
    const revision = frozen ?? (await this.parts.revisions.read(set, track));
    // A patch must match something, so it needs every entry to look in.
    const entries = spec.patches?.length || binding?.spec.patches?.length ? undefined : pending;
    const rendered = await this.renderEntries({ ...request, revision, charts: {} }, entries);
    return { ...rendered, revision: revision.id };
  }

  /** Renders again and again, each time with one more of the inputs or charts that the render asked for. */
  private async renderEntries(request: Job, entries: EntryId[] | undefined): Promise<Omit<ClusterRender, 'revision'>> {
    const sources = sourcesOf(request.revision, entries);
    if (isProblem(sources)) return { result: sources, secrets: [] };
    const inputs: ClusterInputs = { cluster: request.cluster };
    for (;;) {
      const layers = await this.readLayers(request, inputs);
      const secrets = Array.isArray(layers) ? layers.flatMap((layer) => this.secretsOf(layer)) : [];
      const result = Array.isArray(layers) ? await this.attempt(request, sources, inputs, layers) : layers;
      if (!result) return { result, secrets };
      if ('objects' in result)
        return {
          result,
          secrets,
          empty: emptyInputsOf(request.revision.spec, sources, layers as ValuesLayer[], result),
        };
      const problem = isProblem(result) ? result : await this.provide(result.needs, inputs, request);
      // The message may also go into another set's status, which does not know these secrets.
      if (problem) return { result: redacted(problem, (text) => hideValues(text, secrets)), secrets };
    }
  }

  private async provide(
    needs: LateInput | ChartRequest,
    inputs: ClusterInputs,
    job: Job,
  ): Promise<Problem | undefined> {
    if (typeof needs === 'string') return this.readInput(needs, inputs, job);
    const problem = await this.runHelm(needs, job);
    return problem && { ...problem, origin: { entry: needs.entry } };
  }

  private secretsOf(layer: ValuesLayer): string[] {
    return this.parts.showSecrets ? [] : layer.secrets;
  }

  private attempt(
    { set, binding, superseded, charts, revision: { spec } }: Job,
    sources: Source[],
    inputs: ClusterInputs,
    layers: ValuesLayer[],
  ): Promise<RenderResult | undefined> {
    // The set's own values are layer 0.
    const secretLayers = layers.flatMap((layer, index) => (this.secretsOf(layer).length > 0 ? index + 1 : []));
    const job = {
      sources,
      inputs: variesByCluster(sources) ? inputs : undefined,
      values: [spec.values ?? {}, ...layers.map(({ values }) => values), binding?.spec.values ?? {}],
      secretValues: secretLayers.length > 0,
      secretLayers,
      setPatches: spec.patches ?? [],
      bindingPatches: binding?.spec.patches ?? [],
      targetNamespace: targetNamespaceOf(spec),
      charts,
    };
    return this.parts.pool.render(keyOf(set.metadata), job, superseded);
  }

  private async readLayers(
    { revision, track }: Job,
    inputs: ClusterInputs,
  ): Promise<ValuesLayer[] | Problem | { needs: LateInput }> {
    const { namespace } = inputs.cluster.metadata;
    try {
      const layers = await Promise.all(
        (revision.spec.valuesFrom ?? []).map(async (source, index) => {
          const shared = revision.layers[index];
          if (shared) return shared;
          const origin: Origin = { field: { of: 'set', name: 'valuesFrom', index } };
          const label = { place: `valuesFrom[${index}].name`, origin };
          const name = within(label, () => this.names.render(source.name, inputs));
          return readValuesLayer(this.parts.objects, { ...source, name }, namespace, track);
        }),
      );
      return problemAmong(layers) ?? (layers as ValuesLayer[]);
    } catch (error) {
      return error instanceof NeedsInput ? { needs: error.input } : inputProblem(error);
    }
  }

  private async runHelm(
    needs: ChartRequest,
    { set, cluster, revision, connection, track, charts }: Job,
  ): Promise<Problem | undefined> {
    const stored = revision.archives?.get(chartKey(needs.ref));
    const chart = await (stored
      ? this.parts.charts.restore(needs.place, stored)
      : this.parts.charts.get(needs.place, needs.ref, set.metadata.namespace, track));
    if (isProblem(chart)) return chart;
    const { version, discovery } = connection;
    const capabilities = { key: cluster.metadata.uid, version, apis: await discovery.everything() };
    const output = await this.parts.helm.render(chart, needs, capabilities);
    if (isProblem(output)) return output;
    charts[needs.place] = output;
    return undefined;
  }

  private async readInput(input: LateInput, inputs: ClusterInputs, request: Job): Promise<Problem | undefined> {
    const role = input === 'kubernetesVersion' ? 'controlPlane' : input;
    const found = await this.parts.providers.read(inputs.cluster, role, request.track);
    if (input === 'kubernetesVersion') {
      // The control plane reports the lowest version among its nodes; `/version` is that of whichever one answers.
      const version = stringAt(found, 'object', 'status', 'version') ?? request.connection.version;
      inputs.kubernetesVersion = version.replace(/^v?/, 'v');
    } else if (isProblem(found)) return found;
    else inputs[input] = found.object;
    return undefined;
  }
}

import type { Binding } from '../api/binding.js';
import type { Inventory } from '../api/inventory.js';
import { versionsOfControlPlane, withV } from '../api/kubernetes-versions.js';
import { keyOf } from '../api/object.js';
import { isProblem, type Origin, type Problem } from '../api/reasons.js';
import { describeEntry, entriesOf, strategyOf, targetNamespaceOf, type EntryId } from '../api/set.js';
import type { LiveCluster } from '../charts/release/installed.js';
import {
  ChartRenderer,
  type ChartRender,
  type ChartRendererParts,
  type ChartTarget,
} from '../charts/release/renderer.js';
import { isApplied } from '../inventory/delta.js';
import { valueAt } from '../lib/json.js';
import { inputProblem, within } from '../manifests/errors.js';
import {
  BARE_JOB,
  variesByCluster,
  type ChartOutput,
  type ChartRequest,
  type Rendered,
  type RenderedObject,
  type RenderResult,
  type Source,
} from '../manifests/job.js';
import { hideValues, redacted } from '../manifests/redact.js';
import { NeedsInput, type ClusterInputs, type LateInput } from '../manifests/template/context.js';
import { NameTemplates } from '../manifests/template/name-template.js';
import { problemAmong, sourcesOf, type Revision, type RevisionReader } from '../revisions/revision.js';
import { readValuesLayer, type DataObjects, type ValuesLayer } from '../sources/data/data-objects.js';
import { emptyInputsOf, type EmptyInputs } from '../sources/data/empty-inputs.js';
import type { ProviderObjects } from '../sources/data/provider-objects.js';

export interface RenderRequest extends ChartTarget {
  /** Absent if the binding has not been generated yet. */
  binding?: Binding;
  /** Under ApplyOnce, the entries that it marks as applied are skipped. */
  inventory: Inventory | undefined;
  /** A stored revision to render instead of the set's current one, or why it cannot be loaded. */
  frozen?: Revision | Problem;
  /** Render as if the cluster had been upgraded to the version of `connection`, whatever its control plane says. */
  asUpgraded?: boolean;
  superseded: () => boolean;
}

type Job = RenderRequest & { revision: Revision; charts: Map<string, ChartRender> };

/** What a render was given. `layers` has one for each item of `valuesFrom`. */
export interface RenderInputs {
  revision: Revision;
  cluster: ClusterInputs;
  layers: ValuesLayer[];
}

export interface ClusterRender {
  /** Undefined if the request was superseded. */
  result: Rendered | Problem | undefined;
  revision: string;
  /** The values that no message may show. */
  secrets: string[];
  /** Absent if nothing was rendered. */
  empty?: EmptyInputs;
  used?: RenderInputs;
  /** By `describeEntry`. */
  charts?: ReadonlyMap<string, ChartRender>;
}

export interface RendererParts extends ChartRendererParts {
  revisions: RevisionReader;
  objects: DataObjects;
  providers: Pick<ProviderObjects, 'read'>;
  /** For a command's --show-secrets: no value counts as secret. */
  showSecrets?: boolean;
}

/** Renders a set for one cluster. The cluster's own inputs are read only if the render uses them. */
export class ClusterRenderer {
  private readonly names = new NameTemplates();
  private readonly charts: ChartRenderer;

  constructor(private readonly parts: RendererParts) {
    this.charts = new ChartRenderer(parts);
  }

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
    const rendered = await this.renderEntries({ ...request, revision, charts: new Map() }, entries);
    return { ...rendered, revision: revision.id };
  }

  /** For an inventory in format 1: the objects of its stored renders, whatever has become of the set's sources. */
  async renderInstalled(request: RenderRequest & { live: LiveCluster }): Promise<RenderedObject[]> {
    const { set, binding, inventory, priority } = request;
    const sources: Source[] = [];
    const charts: Record<string, ChartOutput> = {};
    for (const { entry, render, previous, ignoreFields } of inventory?.releases ?? []) {
      const record = previous ?? render;
      const output = record && (await this.charts.read(set.metadata, record, describeEntry(entry), request));
      if (!output || isProblem(output)) continue;
      const chart = {
        ref: { repository: '', name: '', version: '' },
        release: record.name,
        namespace: record.namespace,
      };
      sources.push({ entry, files: [], chart, ignoreFields });
      charts[describeEntry(entry)] = output;
    }
    // It is not known which values were secret.
    const job = {
      ...BARE_JOB,
      sources,
      charts,
      secretValues: true,
      targetNamespace: targetNamespaceOf(set.spec),
      partial: true,
    };
    const patches = { setPatches: set.spec.patches ?? [], bindingPatches: binding?.spec.patches ?? [] };
    const result = await this.parts.pool.render(
      { set: keyOf(set.metadata), priority },
      { ...job, ...patches },
      () => false,
    );
    return result && 'objects' in result ? result.objects : [];
  }

  /** Renders again and again, each time with one more of the inputs or charts that the render asked for. */
  private async renderEntries(request: Job, entries: EntryId[] | undefined): Promise<Omit<ClusterRender, 'revision'>> {
    const sources = sourcesOf(request.revision, entries);
    if (isProblem(sources)) return { result: sources, secrets: [] };
    const inputs: ClusterInputs = { cluster: request.cluster, holdsUpgrade: request.set.spec.lifecycle?.holdUpgrade };
    for (;;) {
      const layers = await this.readLayers(request, inputs);
      const secrets = Array.isArray(layers) ? layers.flatMap((layer) => this.secretsOf(layer)) : [];
      const result = Array.isArray(layers) ? await this.attempt(request, sources, inputs, layers) : layers;
      if (!result) return { result, secrets };
      if ('objects' in result) {
        const { charts, revision } = request;
        const releases = result.releases.map((one) => ({
          ...one,
          render: charts.get(describeEntry(one.entry))?.record,
        }));
        const empty = emptyInputsOf(revision.spec, sources, layers as ValuesLayer[], result);
        const used = { revision, cluster: inputs, layers: layers as ValuesLayer[] };
        return { result: { ...result, releases }, secrets, empty, used, charts };
      }
      const problem = isProblem(result) ? result : await this.provide(result.needs, inputs, request);
      // The message may also go into another set's status, which does not know these secrets.
      if (problem) return { result: redacted(problem, (text) => hideValues(text, secrets)), secrets };
    }
  }

  /** Provides one chart at a time, since its CRDs may be what another one lacks. */
  private async provide(
    needs: LateInput | ChartRequest[],
    inputs: ClusterInputs,
    job: Job,
  ): Promise<Problem | undefined> {
    if (typeof needs === 'string') return this.readInput(needs, inputs, job);
    const problems: Problem[] = [];
    for (const request of needs) {
      const result = await this.charts.render(request, job);
      if (!isProblem(result)) return void job.charts.set(request.place, result);
      problems.push({ ...result, origin: { entry: request.entry, isChart: true } });
    }
    return problemAmong(problems);
  }

  private secretsOf(layer: ValuesLayer): string[] {
    return this.parts.showSecrets ? [] : layer.secrets;
  }

  private attempt(
    { set, binding, priority, superseded, charts, revision: { spec } }: Job,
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
      restartOnChange: spec.restartOnChange ? { ignoreFields: spec.ignoreFields } : undefined,
      charts: Object.fromEntries([...charts].map(([place, { output }]) => [place, output])),
    };
    return this.parts.pool.render({ set: keyOf(set.metadata), priority }, job, superseded);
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

  private async readInput(input: LateInput, inputs: ClusterInputs, request: Job): Promise<Problem | undefined> {
    const isVersion = input === 'kubernetesVersion' || input === 'targetKubernetesVersion';
    const found = await this.parts.providers.read(inputs.cluster, isVersion ? 'controlPlane' : input, request.track);
    if (isVersion) {
      // The control plane reports the lowest version among its nodes; `/version` is that of whichever one answers.
      const { running, desired } = versionsOfControlPlane(valueAt(found, 'object'));
      const told = input === 'kubernetesVersion' ? undefined : (inputs.cluster.spec?.topology?.version ?? desired);
      inputs[input] = withV((request.asUpgraded ? undefined : (told ?? running)) ?? request.connection.version);
    } else if (isProblem(found)) return found;
    else inputs[input] = found.object;
    return undefined;
  }
}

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
import { asUpgraded } from '../charts/release/server-view.js';
import type { CelPool } from '../health/cel/pool.js';
import { isEntryApplied } from '../inventory/delta.js';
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
import { hideValues, redactProblem } from '../manifests/redact.js';
import { NeedsInput, type ClusterInputs, type LateInput } from '../manifests/template/context.js';
import { NameTemplates } from '../manifests/template/name-template.js';
import { problemAmong, selectSources, type Revision, type RevisionReader } from '../revisions/revision.js';
import { readValuesLayer, type DataObjects, type ValuesLayer } from '../sources/data/data-objects.js';
import { findEmptyInputs, type EmptyInputs } from '../sources/data/empty-inputs.js';
import type { ProviderObjects } from '../sources/data/provider-objects.js';
import { AddonAdvisor, findAddonsInUse, type Advice } from './addon-advice.js';
import { renderNextChart } from './chart-order.js';
import { readStorageClasses } from './storage-classes.js';

export interface RenderRequest extends ChartTarget {
  /** Undefined if the binding has not been generated yet. */
  binding?: Binding;
  /** Under ApplyOnce, the entries that the inventory marks as applied are skipped. */
  inventory: Inventory | undefined;
  /** A stored revision to render instead of the set's current one, or why it cannot be loaded. */
  frozen?: Revision | Problem;
  superseded: () => boolean;
}

/** A request, with the revision that is rendered and the charts that have been rendered for it so far. */
type ClusterJob = RenderRequest & { revision: Revision; charts: Map<string, ChartRender>; partial?: true };

/** How one attempt to render ended. `secrets` are the values that it was given and that no message may show. */
type Attempt = { secrets: string[] } & (
  | { state: 'Rendered'; rendered: Rendered; layers: ValuesLayer[] }
  /** A template has asked for something that is read only on demand. */
  | { state: 'NeedsInput'; input: LateInput }
  | { state: 'NeedsCharts'; requests: ChartRequest[] }
  | { state: 'Failed'; problem: Problem }
  | { state: 'Superseded' }
);

type EntriesRender = Omit<ClusterRender, 'revision'>;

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
  /** The inputs that have no content. Undefined if nothing was rendered. */
  empty?: EmptyInputs;
  used?: RenderInputs;
  /** Each chart's render, by the name that its entry has in messages. */
  charts?: ReadonlyMap<string, ChartRender>;
}

export interface RendererParts extends ChartRendererParts {
  revisions: RevisionReader;
  objects: DataObjects;
  providers: Pick<ProviderObjects, 'read'>;
  cel: Pick<CelPool, 'evaluate'>;
  /** For a command's --show-secrets: no value counts as secret. */
  showSecrets?: boolean;
}

/** Renders a set for one cluster. The cluster's own inputs are read only if the render uses them. */
export class ClusterRenderer {
  private readonly names = new NameTemplates();
  private readonly charts: ChartRenderer;
  private readonly advisor: AddonAdvisor;

  constructor(private readonly parts: RendererParts) {
    this.charts = new ChartRenderer(parts);
    this.advisor = new AddonAdvisor(parts.cel);
  }

  async render(request: RenderRequest): Promise<ClusterRender> {
    const render = await this.renderPending(request);
    const { result, used } = render;
    if (!result || isProblem(result)) return render;
    return { ...render, result: { ...result, ...(await this.advise(request, result, used)) } };
  }

  /** Renders the entries that are still to be applied, which under Reconcile is all. */
  private async renderPending(request: RenderRequest): Promise<ClusterRender> {
    const { set, binding, inventory, frozen, track } = request;
    if (frozen && isProblem(frozen)) return { result: frozen, revision: '', secrets: [] };
    const spec = frozen?.spec ?? set.spec;
    const pending = entriesOf(spec).filter(
      (entry) => strategyOf(spec) === 'Reconcile' || !isEntryApplied(inventory, entry),
    );
    // Once ApplyOnce has applied every entry, the sources need not exist.
    if (pending.length === 0) return { result: { entries: [], objects: [], releases: [] }, revision: '', secrets: [] };
    const revision = frozen ?? (await this.parts.revisions.read(set, track));
    // A patch must match something, so it needs every entry to look in.
    const entries = spec.patches?.length || binding?.spec.patches?.length ? undefined : pending;
    const rendered = await this.renderEntries({ ...request, revision, charts: new Map() }, entries);
    return { ...rendered, revision: revision.id };
  }

  /** For an inventory in format 1, this gives the objects of its stored renders, whatever has become of the set's sources. */
  async renderInstalled(request: RenderRequest & { live: LiveCluster }): Promise<RenderedObject[]> {
    const { set, binding, inventory, priority } = request;
    const sources: Source[] = [];
    const charts: Record<string, ChartOutput> = {};
    for (const { entry, render, previous, ignoreFields } of inventory?.releases ?? []) {
      const record = previous ?? render;
      if (!record) continue;
      const output = await this.charts.read(set.metadata, record, describeEntry(entry), request);
      if (!output || isProblem(output)) continue;
      const chart = {
        ref: { repository: '', name: '', version: '' },
        release: record.name,
        namespace: record.namespace,
      };
      sources.push({ entry, files: [], chart, ignoreFields });
      charts[describeEntry(entry)] = output;
    }
    const job = {
      ...BARE_JOB,
      sources,
      charts,
      // Nothing says which values were secret, so all count as that.
      secretValues: true,
      targetNamespace: targetNamespaceOf(set.spec),
      partial: true,
      setPatches: set.spec.patches ?? [],
      bindingPatches: binding?.spec.patches ?? [],
    };
    const result = await this.parts.pool.render({ set: keyOf(set.metadata), priority }, job, () => false);
    return result && 'objects' in result ? result.objects : [];
  }

  /** The advice on the add-ons that were rendered, and on those that ApplyOnce has applied. */
  private async advise(request: RenderRequest, rendered: Rendered, used: RenderInputs | undefined): Promise<Advice> {
    const { set, cluster, binding, inventory, superseded, track } = request;
    const resources = (used?.revision ?? set).spec.resources.filter(({ kind }) => kind === 'Addon');
    if (resources.length === 0) return {};
    const revision =
      used?.revision ?? (await this.parts.revisions.read({ ...set, spec: { ...set.spec, resources } }, track));
    const job = { ...request, revision, charts: new Map() };
    const inputs = { ...used?.cluster, cluster };
    return this.advisor.advise(findAddonsInUse(revision, [...rendered.entries, ...(inventory?.entries ?? [])]), {
      asker: { set: keyOf(set.metadata), cluster: keyOf(cluster.metadata), superseded },
      inputs,
      provide: (input) => this.provideInput(input, inputs, job),
      readValues: async () => {
        const read = used?.layers ?? (await this.readLayers(job, inputs));
        // Once ApplyOnce has applied every entry, the sources of its values need not exist.
        const layers = Array.isArray(read) ? read : [];
        return {
          layers: [revision.spec.values ?? {}, ...layers.map(({ values }) => values), binding?.spec.values ?? {}],
          hasSecrets: layers.some((layer) => this.secretsOf(layer).length > 0),
        };
      },
    });
  }

  /** Renders again and again, each time with one more of the inputs or charts that the render asked for. */
  private async renderEntries(job: ClusterJob, entries: EntryId[] | undefined): Promise<EntriesRender> {
    const sources = selectSources(job.revision, entries);
    if (isProblem(sources)) return { result: sources, secrets: [] };
    const inputs: ClusterInputs = { cluster: job.cluster, holdsUpgrade: job.set.spec.lifecycle?.holdUpgrade };
    for (;;) {
      const attempt = await this.attempt(job, sources, inputs);
      const { secrets } = attempt;
      switch (attempt.state) {
        case 'Rendered': {
          const { rendered, layers } = attempt;
          const { charts, revision } = job;
          const empty = findEmptyInputs(revision.spec, sources, layers, rendered);
          const used = { revision, cluster: inputs, layers };
          return { result: withRenderRecords(rendered, charts), secrets, empty, used, charts };
        }
        case 'Superseded':
          return { result: undefined, secrets };
        case 'Failed':
          return failedRender(attempt.problem, secrets);
        case 'NeedsInput': {
          const problem = await this.provideInput(attempt.input, inputs, job);
          if (problem) return failedRender(problem, secrets);
          break;
        }
        case 'NeedsCharts': {
          const problem = await this.provideChart(attempt.requests, job, sources, inputs);
          if (problem) return failedRender(problem, secrets);
          break;
        }
      }
    }
  }

  private async attempt(job: ClusterJob, sources: Source[], inputs: ClusterInputs): Promise<Attempt> {
    const layers = await this.readLayers(job, inputs);
    if (!Array.isArray(layers)) return unfinishedAttempt(layers, []);
    const secrets = layers.flatMap((layer) => this.secretsOf(layer));
    const result = await this.renderOnThread(job, sources, inputs, layers);
    if (!result) return { state: 'Superseded', secrets };
    if ('objects' in result) return { state: 'Rendered', rendered: result, layers, secrets };
    return unfinishedAttempt(result, secrets);
  }

  /** Adds one chart to `job.charts`, and no more, since its CRDs or its objects may be what another lacks. */
  private async provideChart(
    requests: ChartRequest[],
    job: ClusterJob,
    sources: Source[],
    inputs: ClusterInputs,
  ): Promise<Problem | undefined> {
    let others: Promise<Rendered | undefined> | undefined;
    const renderOthers = (): Promise<Rendered | undefined> =>
      (others ??= this.renderWithout(requests, job, sources, inputs));
    const next = await renderNextChart(requests, (request) => this.charts.render(request, { ...job, renderOthers }));
    if (Array.isArray(next)) return problemAmong(next);
    job.charts.set(next.request.place, next.render);
    return undefined;
  }

  /** What the set renders if these charts print nothing. Undefined if that fails, which the whole render then reports. */
  private async renderWithout(
    requests: ChartRequest[],
    job: ClusterJob,
    sources: Source[],
    inputs: ClusterInputs,
  ): Promise<Rendered | undefined> {
    const charts = new Map(job.charts);
    for (const { place } of requests) charts.set(place, { output: { input: '', files: [] } });
    const attempt = await this.attempt({ ...job, charts, partial: true }, sources, inputs);
    return attempt.state === 'Rendered' ? attempt.rendered : undefined;
  }

  private secretsOf(layer: ValuesLayer): string[] {
    return this.parts.showSecrets ? [] : layer.secrets;
  }

  private renderOnThread(
    { set, binding, priority, superseded, charts, partial, revision: { spec } }: ClusterJob,
    sources: Source[],
    inputs: ClusterInputs,
    layers: ValuesLayer[],
  ): Promise<RenderResult | undefined> {
    const secretLayers: number[] = [];
    // The set's own values are layer 0.
    for (const [index, layer] of layers.entries()) if (this.secretsOf(layer).length > 0) secretLayers.push(index + 1);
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
      partial,
      charts: Object.fromEntries([...charts].map(([place, { output }]) => [place, output])),
    };
    return this.parts.pool.render({ set: keyOf(set.metadata), priority }, job, superseded);
  }

  private async readLayers(
    { revision, track }: ClusterJob,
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

  /** Reads one input of the cluster, and adds it to `inputs`. */
  private async provideInput(input: LateInput, inputs: ClusterInputs, job: ClusterJob): Promise<Problem | undefined> {
    if (input === 'kubernetesVersion' || input === 'targetKubernetesVersion') {
      inputs[input] = withV(await this.readVersion(input, job));
      return undefined;
    }
    if (input === 'storageClasses') {
      inputs[input] = await readStorageClasses(job.live);
      return undefined;
    }
    const provider = await this.parts.providers.read(job.cluster, input, job.track);
    if (isProblem(provider)) return provider;
    inputs[input] = provider.object;
    return undefined;
  }

  /**
   * The control plane object is preferred to `/version`. The object reports the lowest version among its nodes, while
   * `/version` is that of whichever node answers.
   */
  private async readVersion(input: 'kubernetesVersion' | 'targetKubernetesVersion', job: ClusterJob): Promise<string> {
    const { cluster, connection, upgradedTo, track } = job;
    const controlPlane = await this.parts.providers.read(cluster, 'controlPlane', track);
    if (upgradedTo) return asUpgraded(connection, upgradedTo).version;
    const { running, desired } = versionsOfControlPlane(valueAt(controlPlane, 'object'));
    const target = input === 'targetKubernetesVersion' ? (cluster.spec?.topology?.version ?? desired) : undefined;
    return target ?? running ?? connection.version;
  }
}

function unfinishedAttempt(result: Problem | { needs: LateInput | ChartRequest[] }, secrets: string[]): Attempt {
  if (isProblem(result)) return { state: 'Failed', problem: result, secrets };
  if (typeof result.needs === 'string') return { state: 'NeedsInput', input: result.needs, secrets };
  return { state: 'NeedsCharts', requests: result.needs, secrets };
}

/** The secrets are hidden here already, since the message may also go into another set's status, which does not know them. */
function failedRender(problem: Problem, secrets: string[]): EntriesRender {
  return { result: redactProblem(problem, (text) => hideValues(text, secrets)), secrets };
}

function withRenderRecords(rendered: Rendered, charts: ReadonlyMap<string, ChartRender>): Rendered {
  const releases = rendered.releases.map((release) => ({
    ...release,
    render: charts.get(describeEntry(release.entry))?.record,
  }));
  return { ...rendered, releases };
}

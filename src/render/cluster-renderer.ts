import type { Binding } from '../api/binding.js';
import type { Inventory } from '../api/inventory.js';
import { versionsOfControlPlane, withV } from '../api/kubernetes-versions.js';
import { keyOf } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { describeEntry, entriesOf, strategyOf, targetNamespaceOf, type EntryId, type ResourceSet } from '../api/set.js';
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
import type { ClusterInputs, LateInput } from '../manifests/template/context.js';
import { forCluster, type ClusterRevision } from '../revisions/cluster-revision.js';
import type { RevisionReader } from '../revisions/reader.js';
import { problemAmong, selectSources, type Revision } from '../revisions/revision.js';
import type { DataObjects } from '../sources/data/data-objects.js';
import { findEmptyInputs, type EmptyInputs } from '../sources/data/empty-inputs.js';
import type { ProviderObjects } from '../sources/data/provider-objects.js';
import { AddonAdvisor, findAddonsInUse, type Advice } from './addon-advice.js';
import { renderNextChart } from './chart-order.js';
import { readStorageClasses } from './storage-classes.js';
import { listClusterValues, readAllValuesFrom, type NamedValues } from './values.js';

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
type ClusterJob = RenderRequest & { revision: ClusterRevision; charts: Map<string, ChartRender>; partial?: true };

/** How one attempt to render ended. `secrets` are the values that it was given and that no message may show. */
type Attempt = { secrets: string[] } & (
  | { state: 'Rendered'; rendered: Rendered; valuesFrom: NamedValues[] }
  /** A template has asked for something that is read only on demand. */
  | { state: 'NeedsInput'; input: LateInput }
  | { state: 'NeedsCharts'; requests: ChartRequest[] }
  | { state: 'Failed'; problem: Problem }
  | { state: 'Superseded' }
);

type EntriesRender = Omit<ClusterRender, 'revision'>;

/** What a render was given. */
export interface RenderInputs {
  revision: ClusterRevision;
  cluster: ClusterInputs;
  valuesFrom: NamedValues[];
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
    const { set, cluster, binding, inventory, frozen, track } = request;
    if (frozen && isProblem(frozen)) return { result: frozen, revision: '', secrets: [] };
    const spec = frozen?.spec ?? set.spec;
    const pending = entriesOf(spec).filter(
      (entry) => strategyOf(spec) === 'Reconcile' || !isEntryApplied(inventory, entry),
    );
    // Once ApplyOnce has applied every entry, the sources need not exist.
    if (pending.length === 0) return { result: { entries: [], objects: [], releases: [] }, revision: '', secrets: [] };
    const revision = forCluster(frozen ?? (await this.parts.revisions.read(set, track)), cluster);
    // A patch must match something, so it needs every entry to look in.
    const hasPatches = [spec, ...(revision.spec.layers ?? []), binding?.spec].some((owner) => owner?.patches?.length);
    const entries = hasPatches ? undefined : pending;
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
      mirrors: [this.parts.revisions.mirrors],
    };
    const result = await this.parts.pool.render({ set: keyOf(set.metadata), priority }, job, () => false);
    return result && 'objects' in result ? result.objects : [];
  }

  /** The advice on the add-ons that were rendered, and on those that ApplyOnce has applied. */
  private async advise(request: RenderRequest, rendered: Rendered, used: RenderInputs | undefined): Promise<Advice> {
    const { set, cluster, binding, inventory, superseded, track } = request;
    if (!(used?.revision ?? set).spec.resources.some(({ kind }) => kind === 'Addon')) return {};
    const { revisions } = this.parts;
    const sources = used?.revision.sources ?? (await revisions.readAddons(set, cluster.metadata.labels, track));
    const inputs = { ...used?.cluster, cluster };
    return this.advisor.advise(findAddonsInUse(sources, [...rendered.entries, ...(inventory?.entries ?? [])]), {
      asker: { set: keyOf(set.metadata), cluster: keyOf(cluster.metadata), superseded },
      inputs,
      provide: (input) => this.provideInput(input, inputs, request),
      readValues: async (entry) => {
        const revision = used?.revision ?? forCluster(await revisions.read(withAddonsOnly(set), track), cluster);
        const read = used?.valuesFrom ?? (await readAllValuesFrom(this.parts.objects, revision, inputs, track));
        // Once ApplyOnce has applied every entry, the sources of its values need not exist.
        const values = listClusterValues(revision, Array.isArray(read) ? read : [], binding);
        return {
          values: [rendered.templatedValues?.[entry.name] ?? {}, ...values.map((placed) => placed.values)],
          hasSecrets: values.some((placed) => this.secretsOf(placed).length > 0),
        };
      },
    });
  }

  /** Renders again and again, each time with one more of the inputs or charts that the render asked for. */
  private async renderEntries(job: ClusterJob, entries: EntryId[] | undefined): Promise<EntriesRender> {
    const sources = selectSources(job.revision, entries);
    if (isProblem(sources)) return { result: sources, secrets: [] };
    const unpicked = problemAmong(job.revision.pickedFiles);
    if (unpicked) return { result: unpicked, secrets: [] };
    const inputs: ClusterInputs = { cluster: job.cluster, holdsUpgrade: job.set.spec.lifecycle?.holdUpgrade };
    for (;;) {
      const attempt = await this.attempt(job, sources, inputs);
      const { secrets } = attempt;
      switch (attempt.state) {
        case 'Rendered': {
          const { rendered, valuesFrom } = attempt;
          const { charts, revision } = job;
          const empty = findEmptyInputs(revision, sources, valuesFrom, rendered);
          const used = { revision, cluster: inputs, valuesFrom };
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
    const valuesFrom = await readAllValuesFrom(this.parts.objects, job.revision, inputs, job.track);
    if (!Array.isArray(valuesFrom)) return unfinishedAttempt(valuesFrom, []);
    const secrets = listClusterValues(job.revision, valuesFrom, job.binding).flatMap((placed) =>
      this.secretsOf(placed),
    );
    const result = await this.renderOnThread(job, sources, inputs, valuesFrom);
    if (!result) return { state: 'Superseded', secrets };
    if ('objects' in result) return { state: 'Rendered', rendered: result, valuesFrom, secrets };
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

  private secretsOf({ secrets = [] }: { secrets?: string[] }): string[] {
    return this.parts.showSecrets ? [] : secrets;
  }

  private renderOnThread(
    { set, binding, priority, superseded, charts, partial, revision }: ClusterJob,
    sources: Source[],
    inputs: ClusterInputs,
    valuesFrom: NamedValues[],
  ): Promise<RenderResult | undefined> {
    const { spec, mirrors = this.parts.revisions.mirrors } = revision;
    const { layers = [] } = spec;
    const values = listClusterValues(revision, valuesFrom, binding);
    const secretIndexes = values.flatMap((placed, index) => (this.secretsOf(placed).length > 0 ? index : []));
    const job = {
      sources,
      inputs: variesByCluster(sources) ? inputs : undefined,
      values: values.map((placed) => placed.values),
      secretValues: secretIndexes.length > 0,
      secretIndexes,
      setPatches: spec.patches ?? [],
      layerPatches: layers.flatMap(({ name, patches }) => (patches ? { layer: name, patches } : [])),
      bindingPatches: binding?.spec.patches ?? [],
      mirrors: [mirrors, ...layers.map((layer) => layer.mirrors ?? [])].filter((list) => list.length > 0),
      targetNamespace: targetNamespaceOf(spec),
      restartOnChange: spec.restartOnChange ? { ignoreFields: spec.ignoreFields } : undefined,
      partial,
      charts: Object.fromEntries([...charts].map(([place, { output }]) => [place, output])),
    };
    return this.parts.pool.render({ set: keyOf(set.metadata), priority }, job, superseded);
  }

  /** Reads one input of the cluster, and adds it to `inputs`. */
  private async provideInput(input: LateInput, inputs: ClusterInputs, job: ChartTarget): Promise<Problem | undefined> {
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
  private async readVersion(input: 'kubernetesVersion' | 'targetKubernetesVersion', job: ChartTarget): Promise<string> {
    const { cluster, connection, upgradedTo, track } = job;
    const controlPlane = await this.parts.providers.read(cluster, 'controlPlane', track);
    if (upgradedTo) return asUpgraded(connection, upgradedTo).version;
    const { running, desired } = versionsOfControlPlane(valueAt(controlPlane, 'object'));
    const target = input === 'targetKubernetesVersion' ? (cluster.spec?.topology?.version ?? desired) : undefined;
    return target ?? running ?? connection.version;
  }
}

function withAddonsOnly(set: ResourceSet): ResourceSet {
  return { ...set, spec: { ...set.spec, resources: set.spec.resources.filter(({ kind }) => kind === 'Addon') } };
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

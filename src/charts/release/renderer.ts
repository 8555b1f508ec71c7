// Gives a chart's output on one cluster. Helm runs only if the cluster has no stored render that is current and can be
// read: on an install, or after a change to the chart, its values, or an API or Kubernetes version that it reads.
// render-choice.ts names the cases. Each `runHelm` calls `Helm.render` once, and once before that if the chart asks about
// an API in its own `crds` folder that the cluster lacks. helm/helm.ts says how many runs of Helm one such call takes.
import { chartKey } from '../../api/chart.js';
import type { Cluster } from '../../api/cluster.js';
import type { InventoryRelease, RecordedLookup, StoredRender } from '../../api/inventory.js';
import { keyOf, type NamespacedName } from '../../api/object.js';
import { isProblem, retryOf, type Problem } from '../../api/reasons.js';
import { sameEntry, type EntryId, type ResourceSet, type SetSpec } from '../../api/set.js';
import { layerMirrors } from '../../api/variants.js';
import type { StoredOutput } from '../../inventory/render-store.js';
import { IN_MEMORY_BOUND, LoadingCache } from '../../lib/cache.js';
import type { ChartOutput, ChartRequest, RenderedRelease } from '../../manifests/job.js';
import type { Track } from '../../runtime/dependencies.js';
import type { Chart } from '../fetch/archive.js';
import type { Charts } from '../fetch/downloads.js';
import { shareDocuments } from '../helm/documents.js';
import { withEarlierValues } from './earlier-values.js';
import type { SetView } from './expected-objects.js';
import { readHelmRelease, type LossyTakeover } from './helm-storage.js';
import { findReleasesElsewhere, hasSameInput, isCurrentRender, readInventory, type LiveCluster } from './installed.js';
import { ChartLookups } from './lookups.js';
import { recordRender, renderLegacy, renderWithCluster, type NewRenderParts, type RenderTarget } from './new-render.js';
import {
  chooseLegacyRender,
  chooseTakeoverOrInstall,
  chooseUpgrade,
  findOwnHistory,
  INSTALL,
  rendersToTryFirst,
  rendersToTryNext,
  type HelmChoice,
  type RecordedRelease,
  type StoredChoice,
} from './render-choice.js';
import { asUpgraded, type ServerView } from './server-view.js';

export interface ChartRender {
  output: ChartOutput;
  /** What the inventory is to record of the render. Undefined if there is no live cluster. */
  record?: StoredRender;
  /** For a legacy render: it is right only if it gives the release one of these digests. */
  expected?: string[];
  /** Present if the render would replace a release of Helm's that has values which the set does not give. */
  takeover?: LossyTakeover;
  /** What the chart has looked up, if Helm has run. */
  lookups?: RecordedLookup[];
}

/** The set and the cluster that a chart is rendered for. */
export interface ChartTarget {
  set: ResourceSet;
  cluster: Cluster;
  connection: ServerView;
  /** Render as if the cluster had been upgraded to this Kubernetes version, whatever it and its control plane say. */
  upgradedTo?: string;
  /** Without a live cluster, a chart is rendered as a first install whose lookups find nothing. */
  live?: LiveCluster;
  /** The entries whose release is from before renders were stored, and has changed since. */
  outdated?: EntryId[];
  /** New renders that cannot preserve the values in use. Their releases stay on their stored renders. */
  deferred?: RenderedRelease[];
  priority?: number;
  track: Track;
}

export interface ChartRendererParts extends NewRenderParts {
  charts: Pick<Charts, 'get' | 'restore'>;
}

/** A target, and the revision of the set that is rendered for it. */
interface ChartJob extends ChartTarget, Pick<SetView, 'renderOthers'> {
  revision: {
    id: string;
    spec: SetSpec;
    archives?: ReadonlyMap<string, Buffer>;
    addonArchives?: ReadonlyMap<string, Buffer>;
  };
}

/** What a read of a stored render gave. Only a render that could be read has a size, and is cached. */
interface ReadRender {
  output?: StoredOutput | Problem;
  size?: number;
}

/** A render is needed often while its cluster changes, and then once for each resync. */
const STORED_MS = 60_000;

export class ChartRenderer {
  private readonly stored = new LoadingCache<ReadRender>(
    IN_MEMORY_BOUND,
    ({ size }) => size !== undefined && { size, ttl: STORED_MS },
  );

  constructor(private readonly parts: ChartRendererParts) {}

  async render(asked: ChartRequest, job: ChartJob): Promise<ChartRender | Problem> {
    const request = await this.withArchiveDigest(asked, job);
    if (isProblem(request)) return request;
    const { live, set } = job;
    if (!live) return this.runHelm(INSTALL, request, job);

    const stored = await readInventory(live, set.metadata);
    // What the set has orphaned may have been removed since, so it counts only as another set's release would.
    const inventory = stored?.released ? undefined : stored;
    const own = findOwnHistory(inventory, set.metadata, job.revision.id, request);
    const retried = await this.retryIfLookupsChanged(own.release, request, job, live);
    if (retried) return retried;

    const ownRender = await this.reuseFirstCurrent(rendersToTryFirst(own), request, job, live);
    if (ownRender) return ownRender;

    const others = await findReleasesElsewhere(live, request, inventory);
    const sharedRender = await this.reuseFirstCurrent(rendersToTryNext(own, others), request, job, live);
    if (sharedRender) return sharedRender;

    return this.renderAnew(own.release ? [own.release, ...others] : others, request, job, live);
  }

  /** Reads a render that is stored in the cluster. Undefined if its Secret is missing or damaged. */
  async read(
    set: NamespacedName,
    { id, input }: StoredRender,
    place: string,
    { cluster, live }: { cluster: Cluster; live: LiveCluster },
  ): Promise<ChartOutput | Problem | undefined> {
    const { output } = await this.stored.fetch(storedKey(cluster, set, id, place), async () => {
      const read = await live.store.renders.read(set, id, place);
      return !read || isProblem(read) ? { output: read } : withSharedDocuments(read);
    });
    if (!output || isProblem(output)) return output;
    return { ...output, input };
  }

  /** A stored revision has its add-ons' archives. The request names that archive, since a version may be published again. */
  private async withArchiveDigest(request: ChartRequest, { revision }: ChartJob): Promise<ChartRequest | Problem> {
    const archive = request.digest ? undefined : revision.archives?.get(chartKey(request.ref));
    if (!archive) return request;
    const chart = await this.parts.charts.restore(request.place, archive);
    return isProblem(chart) ? chart : { ...request, digest: chart.digest };
  }

  /** As when a failed `helm upgrade --install` is run again, a render that the cluster has failed repeats its lookups. */
  private async retryIfLookupsChanged(
    failed: RecordedRelease | undefined,
    request: ChartRequest,
    job: ChartJob,
    live: LiveCluster,
  ): Promise<ChartRender | Problem | undefined> {
    const record = failed?.render;
    if (!failed || !record?.attempt?.hasFailed || !hasSameInput(record, request)) return undefined;
    if (!(await createLookups(job, live, failed).haveChanged())) return undefined;
    const earlier = await this.read(failed.set, record, request.place, { cluster: job.cluster, live });
    if (!earlier || isProblem(earlier)) return earlier;
    return this.runHelm({ state: 'Retry', revision: record.revision, failed, earlier }, request, job);
  }

  /** The first of the stored renders that is current and can be read. Undefined if none is. */
  private async reuseFirstCurrent(
    choices: StoredChoice[],
    request: ChartRequest,
    job: ChartJob,
    live: LiveCluster,
  ): Promise<ChartRender | Problem | undefined> {
    const deferred = job.deferred?.find(({ entry }) => sameEntry(entry, request.entry))?.render;
    for (const { set, record } of choices) {
      const isUsable = deferred
        ? hasSameInput(record, request)
        : await isCurrentRender(record, request, asUpgraded(live.connection, job.upgradedTo));
      if (!isUsable) continue;
      const output = await this.read(set, record, request.place, { cluster: job.cluster, live });
      if (!output) continue;
      if (isProblem(output)) return output;
      // The set stores its own copy of another set's render.
      if (keyOf(set) !== keyOf(job.set.metadata)) live.store.renders.offer(record.id, output);
      if (!deferred) return { output, record };
      // The record takes the cluster's present version and APIs, so that Helm does not run again until those change.
      return { output, record: { ...record, kubeVersion: deferred.kubeVersion, apis: deferred.apis, deferred: true } };
    }
    return undefined;
  }

  /** No stored render is current, so Helm runs. `releases` is what the cluster's inventories have of this release. */
  private async renderAnew(
    releases: RecordedRelease[],
    request: ChartRequest,
    job: ChartJob,
    live: LiveCluster,
  ): Promise<ChartRender | Problem> {
    const hasChanged = job.outdated?.some((entry) => sameEntry(entry, request.entry)) ?? false;
    const legacy = chooseLegacyRender(releases, hasChanged);
    if (legacy) {
      const rendered = await this.runHelm(legacy, request, job);
      if (!isProblem(rendered)) return { ...rendered, expected: legacy.expected };
      // After a failure that may pass, the same is tried again later. After any other, the chart is rendered the usual way.
      if (retryOf(rendered) !== 'never') return rendered;
    }

    const upgrade = chooseUpgrade(releases);
    if (upgrade) return this.runHelm(upgrade, request, job);

    const releaseName = { namespace: request.namespace, name: request.release };
    const byHelm = await readHelmRelease(live.connection.client, releaseName);
    const choice = chooseTakeoverOrInstall(releases, byHelm, request.values);
    const rendered = await this.runHelm(choice, request, job);
    const lost = choice.state === 'TakeoverFromHelm' ? choice.lostValues : [];
    if (isProblem(rendered) || lost.length === 0) return rendered;
    return { ...rendered, takeover: { ...releaseName, entry: request.entry, lost } };
  }

  private async runHelm(choice: HelmChoice, request: ChartRequest, job: ChartJob): Promise<ChartRender | Problem> {
    const { set, cluster, live, priority } = job;
    const server = asUpgraded(job.connection, job.upgradedTo);
    const chart = await this.loadChart(request, job);
    if (isProblem(chart)) return chart;
    const apis = await server.discovery.everything(true);
    const target: RenderTarget = {
      set: keyOf(set.metadata),
      priority,
      cluster: cluster.metadata.uid,
      version: server.version,
      revision: choice.revision,
      apis,
    };
    const retry = choice.state === 'Retry' ? choice : undefined;
    const lookups = live && createLookups(job, live, retry?.failed);
    const rendered =
      choice.state === 'LegacyRender'
        ? await renderLegacy(this.parts, chart, request, target)
        : await renderWithCluster(this.parts, chart, request, target, lookups);
    if (isProblem(rendered)) return rendered;
    if (!live || !lookups) return { output: rendered.output };

    const output = retry ? withEarlierValues(rendered.output, retry.earlier) : rendered.output;
    const attempt =
      lookups.asked.length > 0 ? { lookups: lookups.asked, isRetry: retry && (true as const) } : undefined;
    const record = { ...recordRender({ ...rendered, output }, chart, request, target), attempt };
    // Once the render is in the cluster, it need not be read back.
    const key = storedKey(cluster, set.metadata, record.id, request.place);
    live.store.renders.offer(record.id, output, () => this.stored.set(key, withSharedDocuments(output)));
    return { output, record, lookups: lookups.asked };
  }

  /** The chart from the revision's own archive if it has one, and otherwise from the chart's repository. */
  private loadChart({ ref, place }: ChartRequest, job: ChartJob): Promise<Chart | Problem> {
    const { charts } = this.parts;
    const { set, revision, track, priority } = job;
    const archive = revision.archives?.get(chartKey(ref)) ?? revision.addonArchives?.get(chartKey(ref));
    if (archive) return charts.restore(place, archive);
    return charts.get(ref, { set: set.metadata, place, mirrors: layerMirrors(set.spec), track, priority });
  }
}

function withSharedDocuments(output: StoredOutput): ReadRender {
  const first = shareDocuments(output.files);
  const second = output.again && shareDocuments(output.again);
  return { output: { ...output, files: first.files, again: second?.files }, size: first.size + (second?.size ?? 0) };
}

function storedKey(cluster: Cluster, set: NamespacedName, id: string, place: string): string {
  return `${cluster.metadata.uid} ${keyOf(set)} ${id} ${place}`;
}

function createLookups(
  { set, revision, renderOthers }: ChartJob,
  live: LiveCluster,
  retried?: InventoryRelease,
): ChartLookups {
  const { connection, store } = live;
  const isOwnStore = store.inventory !== undefined && keyOf(store.inventory.set) === keyOf(set.metadata);
  const view = { spec: revision.spec, store: isOwnStore ? store : undefined, renderOthers };
  return new ChartLookups(connection, view, retried);
}

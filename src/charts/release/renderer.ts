import { LRUCache } from 'lru-cache';
import { chartKey } from '../../api/chart.js';
import type { Cluster } from '../../api/cluster.js';
import type { StoredRender } from '../../api/inventory.js';
import { groupOf, keyOf, type NamespacedName } from '../../api/object.js';
import { isProblem, retryOf, type Problem } from '../../api/reasons.js';
import { sameEntry, type EntryId, type ResourceSet } from '../../api/set.js';
import { Connection } from '../../clusters/connection.js';
import { hasLaterClaim } from '../../inventory/claims.js';
import { hasMoved } from '../../inventory/delta.js';
import { goodRender } from '../../inventory/last-good.js';
import { renderId, type StoredOutput } from '../../inventory/render-store.js';
import { LoadingCache } from '../../lib/cache.js';
import { parseExactJson } from '../../lib/json.js';
import {
  apisDefinedBy,
  BARE_JOB,
  type ChartFile,
  type ChartOutput,
  type ChartRequest,
  type RenderedRelease,
  type RenderJob,
  type RenderResult,
} from '../../manifests/job.js';
import type { Track } from '../../runtime/dependencies.js';
import type { Requester } from '../../runtime/fair-slots.js';
import type { Chart } from '../fetch/archive.js';
import { Charts } from '../fetch/downloads.js';
import { Helm } from '../helm/helm.js';
import type { HelmTarget } from '../helm/runner.js';
import { apisAskedAbout, groupsDefinedIn, traitsWith } from '../helm/traits.js';
import { deployedByHelm, pathsMissingFrom, type LossyTakeover } from './helm-storage.js';
import {
  hasSameInput,
  inventoryOn,
  isCurrentRender,
  lookUp,
  releasesElsewhere,
  type LiveCluster,
  type RecordedRelease,
} from './installed.js';
import { isInstalled, releaseOf } from './releases.js';

export interface ChartRender {
  output: ChartOutput;
  /** For the inventory. Absent with no cluster. */
  record?: StoredRender;
  /** It was rendered as before renders were stored. That is right only if it gives the release one of these digests. */
  expected?: string[];
  /** Present if it would replace a release of Helm's that has values which the set does not give. */
  takeover?: LossyTakeover;
}

/** The set and the cluster that a chart is rendered for. */
export interface ChartTarget {
  set: ResourceSet;
  cluster: Cluster;
  connection: Pick<Connection, 'version'> & { discovery: Pick<Connection['discovery'], 'everything'> };
  /** Without it, a chart is rendered as a first install that looks up nothing. */
  live?: LiveCluster;
  /** The entries whose release is from before renders were stored, and has changed since. */
  outdated?: EntryId[];
  /** New renders that cannot keep the values in use. Their releases keep the stored ones. */
  deferred?: RenderedRelease[];
  priority?: number;
  track: Track;
}

export interface ChartRendererParts {
  charts: Pick<Charts, 'get' | 'restore'>;
  helm: Pick<Helm, 'render'>;
  /** Parses manifests on a worker thread. */
  pool: { render(asker: Requester, job: RenderJob, superseded: () => boolean): Promise<RenderResult | undefined> };
}

type Job = ChartTarget & { revision: { id: string; archives?: ReadonlyMap<string, Buffer> } };

/** A render in one set's inventory. */
interface RecordedRender {
  set: NamespacedName;
  record: StoredRender;
}

const CACHE_BYTES = 128 * 1024 * 1024;
const FILE_BYTES = 256;

/** Gives a chart's output on one cluster: what is stored there if nothing has changed, or else that of a run of Helm. */
export class ChartRenderer {
  /** Most of a chart's documents are the same on all clusters, and are in memory once. */
  private readonly files = new LRUCache<string, ChartFile>({ maxSize: CACHE_BYTES / 2 });
  private readonly stored = new LoadingCache<{ output?: StoredOutput | Problem; size?: number }>(
    CACHE_BYTES,
    ({ size }) => size !== undefined && { size },
  );

  constructor(private readonly parts: ChartRendererParts) {}

  async render(asked: ChartRequest, job: Job): Promise<ChartRender | Problem> {
    const { live, set } = job;
    // A stored revision has its add-ons' archives, and a version may have been published again since.
    const archive = asked.digest ? undefined : job.revision.archives?.get(chartKey(asked.ref));
    const restored = archive && (await this.parts.charts.restore(asked.place, archive));
    if (restored && isProblem(restored)) return restored;
    const request = restored ? { ...asked, digest: restored.digest } : asked;
    if (!live) return this.runHelm(request, job, 1);
    const found = await inventoryOn(live, set.metadata);
    // What the set has orphaned may have been removed since, so it counts only as another set's release would.
    const inventory = found?.released ? undefined : found;
    const release = releaseOf(inventory, request.entry);
    const own = release && !hasMoved(release, request.namespace) ? [{ ...release, set: set.metadata }] : [];
    // Sets that share a chart must agree on one render, so the one that waits for the objects takes the other's.
    const isBehind = inventory?.objects.some(
      (one) => hasLaterClaim(one) && one.pending && sameEntry(one.entry, request.entry),
    );
    const lastGood = goodRender(inventory, job.revision.id, request.entry);
    const ownRenders = [...own.flatMap(rendersOf), ...(lastGood ? [{ set: set.metadata, record: lastGood }] : [])];
    const kept = isBehind ? undefined : await this.reuse(ownRenders, request, job, live);
    if (kept) return kept;
    const others = await releasesElsewhere(live, request, inventory);
    const copied = await this.reuse(
      [...others.flatMap(rendersOf), ...(isBehind ? ownRenders : [])],
      request,
      job,
      live,
    );
    if (copied) return copied;

    const known = [...own, ...others];
    if (
      known.length > 0 &&
      known.every(({ render }) => !render) &&
      !job.outdated?.some((one) => sameEntry(one, request.entry))
    ) {
      const plain = await this.runHelm(request, job, 1, 'plain');
      if (!isProblem(plain))
        return { ...plain, expected: known.flatMap(({ digest, run }) => [digest ?? [], run?.digest ?? []].flat()) };
      if (retryOf(plain) !== 'never') return plain;
    }
    const revisions = known
      .filter(isInstalled)
      .flatMap(({ render, previous }) => [render?.revision ?? 1, previous?.revision ?? 1]);
    const helmName = { namespace: request.namespace, name: request.release };
    const byHelm = revisions.length > 0 ? undefined : await deployedByHelm(live.connection.client, helmName);
    const rendered = await this.runHelm(request, job, Math.max(byHelm?.revision ?? 0, ...revisions) + 1);
    const lost = byHelm && known.length === 0 ? pathsMissingFrom(parseExactJson(request.values), byHelm.values) : [];
    if (isProblem(rendered) || lost.length === 0) return rendered;
    return { ...rendered, takeover: { ...helmName, entry: request.entry, lost } };
  }

  /** A render in the cluster. Undefined if its Secret is missing or damaged. */
  async read(
    set: NamespacedName,
    { id, input }: StoredRender,
    place: string,
    { cluster, live }: { cluster: Cluster; live: LiveCluster },
  ): Promise<ChartOutput | Problem | undefined> {
    const { output } = await this.stored.fetch(`${cluster.metadata.uid} ${keyOf(set)} ${id} ${place}`, async () => {
      const read = await live.store.renders.read(set, id, place);
      if (!read || isProblem(read)) return { output: read };
      let size = FILE_BYTES;
      const shared = (file: ChartFile): ChartFile => {
        const key = `${file.digest} ${place}`;
        const same = file.lookedUp ? undefined : this.files.get(key);
        if (!same && !file.lookedUp) this.files.set(key, file, { size: file.text.length + FILE_BYTES });
        size += same ? 8 : file.text.length + FILE_BYTES;
        return same ?? file;
      };
      return { output: { ...read, files: read.files.map(shared), again: read.again?.map(shared) }, size };
    });
    return output && (isProblem(output) ? output : { ...output, input });
  }

  private async reuse(
    renders: RecordedRender[],
    request: ChartRequest,
    job: Job,
    live: LiveCluster,
  ): Promise<ChartRender | Problem | undefined> {
    const unfit = job.deferred?.find(({ entry }) => sameEntry(entry, request.entry))?.render;
    for (const { set, record } of renders) {
      const isUsable = unfit ? hasSameInput(record, request) : await isCurrentRender(record, request, live.connection);
      const output = isUsable && (await this.read(set, record, request.place, { ...job, live }));
      if (!output) continue;
      if (isProblem(output)) return output;
      if (keyOf(set) !== keyOf(job.set.metadata)) live.store.renders.offer(record.id, output);
      // With what the cluster has now in its record, Helm is not run again until that changes.
      const { kubeVersion, apis } = unfit ?? record;
      return { output, record: unfit ? { ...record, kubeVersion, apis, deferred: true } : record };
    }
    return undefined;
  }

  private async runHelm(
    request: ChartRequest,
    job: Job,
    revision: number,
    mode?: 'plain',
  ): Promise<ChartRender | Problem> {
    const { charts, helm } = this.parts;
    const { set, cluster, connection, live, track, priority } = job;
    const { ref, place, release: name, namespace } = request;
    const archive = job.revision.archives?.get(chartKey(ref));
    const chart = await (archive
      ? charts.restore(place, archive)
      : charts.get(ref, { set: set.metadata, place, track, priority }));
    if (isProblem(chart)) return chart;
    const served = await connection.discovery.everything(true);
    const { version } = connection;
    const target = {
      set: keyOf(set.metadata),
      priority,
      cluster: cluster.metadata.uid,
      version,
      revision,
      apis: served,
    };
    // With no list, Helm assumes its own.
    const expected = served.length > 0 ? [...served, ...(request.provided ?? [])] : [];
    const ownCrds = mode || served.length === 0 ? [] : await this.apisInCrdsFolder(chart, request, target);
    if (isProblem(ownCrds)) return ownCrds;
    const apis = [...new Set([...expected, ...ownCrds])].sort();
    const lookup = live && ((args: string[]): ReturnType<typeof lookUp> => lookUp(live.connection, args));
    const output = await helm.render(chart, request, mode ? { ...target, mode } : { ...target, apis, lookup });
    if (isProblem(output) || !live) return isProblem(output) ? output : { output };

    const traits = traitsWith(chart.traits, request.values);
    // The arrival of the chart's own APIs is no change to it.
    const ownGroups = groupsDefinedIn(output.files);
    const asked = apisAskedAbout(traits).filter((api) => !ownGroups.has(groupOf(api)));
    const record = {
      id: renderId(output),
      name,
      namespace,
      revision,
      source: chartKey(ref),
      chart: chart.digest,
      input: output.input,
      kubeVersion: traits.kubeVersion ? version : undefined,
      apis: asked.length > 0 ? Object.fromEntries(asked.map((api) => [api, apis.includes(api)])) : undefined,
    };
    live.store.renders.offer(record.id, output);
    return { output, record };
  }

  /** `helm install` creates these before it renders, so the chart sees their APIs. */
  private async apisInCrdsFolder(chart: Chart, request: ChartRequest, target: HelmTarget): Promise<string[] | Problem> {
    const traits = traitsWith(chart.traits, request.values);
    const isOwn = (api: string): boolean => chart.traits.crdGroups.has(groupOf(api)) && !target.apis.includes(api);
    if (!apisAskedAbout(traits).some(isOwn)) return [];
    const output = await this.parts.helm.render(chart, request, { ...target, revision: 1, mode: 'crds' });
    if (isProblem(output)) return output;
    const job = { ...BARE_JOB, sources: [{ entry: request.entry, files: output.files }] };
    const result = await this.parts.pool.render(target, job, () => false);
    return !result || 'needs' in result ? [] : isProblem(result) ? result : apisDefinedBy(result.objects);
  }
}

/** After its delete hooks a release is installed anew, and an upgrade's render does not do for that. */
function rendersOf({ set, render, previous, run }: RecordedRelease): RecordedRender[] {
  const records = [render ?? [], previous ?? []].flat();
  return records.filter(({ revision }) => revision === 1 || run?.event !== 'delete').map((record) => ({ set, record }));
}

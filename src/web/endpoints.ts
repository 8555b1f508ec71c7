// What the web view's server answers under /api, apart from the stream of the fleet.
import { durationMs } from '../api/duration.js';
import type { Mirror } from '../api/layers.js';
import { DEFAULT_LIMITS } from '../api/limits.js';
import { KUBERNETES_VERSION } from '../api/names.js';
import { keyOf } from '../api/object.js';
import type { ResourceSet } from '../api/set.js';
import type { KubeClient } from '../kube/client.js';
import { findOutdated } from '../reports/outdated.js';
import { diffStoredRevisions, requireRollout, type RevisionDiff } from '../reports/revision-diff.js';
import type { Clock } from '../runtime/timings.js';
import { Proposal } from '../workspace/proposal.js';
import { Workspace } from '../workspace/workspace.js';
import { HttpError } from './errors.js';
import { buildFleetHistory } from './fleet-history.js';
import { describeCluster } from './fleet-view.js';
import type { LiveFleet } from './live-fleet.js';
import type { EntryVersions, FleetHistory, RevisionHistory, TaskStatus, UpgradeReport } from './protocol.js';
import { BackgroundTask } from './task.js';
import { checkFleetUpgrade } from './upgrade-report.js';

export interface EndpointSettings {
  fleet: LiveFleet;
  /** The management cluster's client, which must refuse to write. */
  client: KubeClient;
  mirrors: () => Promise<Mirror[]>;
  mirrorLogin?: string;
  authority?: string;
  env: NodeJS.ProcessEnv;
  signal: AbortSignal;
  clock: Clock;
}

type ApiEndpoint = (query: URLSearchParams) => unknown;

/**
 * The endpoints by method and path. A query parameter only picks among the watched objects: none becomes a path or an
 * address.
 */
export function createEndpoints(settings: EndpointSettings): Map<string, ApiEndpoint> {
  const { fleet, clock } = settings;
  const upgrade = new BackgroundTask<UpgradeReport>(clock);
  const outdated = new BackgroundTask<EntryVersions[]>(clock);
  return new Map<string, ApiEndpoint>([
    ['GET /api/cluster', (query) => describeCluster(fleet.objects, query.get('cluster') ?? '')],
    ['GET /api/history', (query) => getHistory(settings, query)],
    ['GET /api/revisions', (query) => getRevisions(settings, query)],
    ['GET /api/diff', (query) => getDiff(settings, query)],
    ['GET /api/outdated', () => outdated.status],
    ['POST /api/outdated', () => startOutdatedCheck(settings, outdated)],
    ['GET /api/upgrade', () => upgrade.status],
    ['POST /api/upgrade', (query) => startUpgradeCheck(settings, upgrade, query)],
  ]);
}

function getHistory({ fleet, clock }: EndpointSettings, query: URLSearchParams): FleetHistory {
  const periodMs = durationMs(query.get('since') ?? '');
  return buildFleetHistory(fleet.objects, {
    sets: query.getAll('set'),
    clusters: query.getAll('cluster'),
    since: periodMs && clock() - periodMs,
    namespace: fleet.namespace,
  });
}

async function getRevisions({ fleet, client }: EndpointSettings, query: URLSearchParams): Promise<RevisionHistory> {
  const { state } = await requireRollout(client, requireSet(fleet, query));
  return { current: state.target, lastGood: state.lastGood, history: state.history };
}

function getDiff({ fleet, client }: EndpointSettings, query: URLSearchParams): Promise<RevisionDiff> {
  const wanted = { from: query.get('from') ?? undefined, to: query.get('to') ?? undefined };
  return diffStoredRevisions(client, requireSet(fleet, query), wanted);
}

function startOutdatedCheck(
  settings: EndpointSettings,
  task: BackgroundTask<EntryVersions[]>,
): TaskStatus<EntryVersions[]> {
  const { fleet } = settings;
  const shown = new Set(fleet.current()?.overview.sets.map(({ name }) => name));
  const sets = fleet.objects.sets.filter(({ metadata }) => shown.has(keyOf(metadata)));
  return task.start(async (progress) => findOutdated(await openFreshWorkspace(settings), sets, progress));
}

function startUpgradeCheck(
  settings: EndpointSettings,
  task: BackgroundTask<UpgradeReport>,
  query: URLSearchParams,
): TaskStatus<UpgradeReport> {
  const { fleet, client } = settings;
  const to = query.get('to') ?? '';
  if (!KUBERNETES_VERSION.test(to)) throw new HttpError(400, 'Give a Kubernetes version such as 1.35 or v1.35.2');
  return task.start(async (progress) => {
    const workspace = await openFreshWorkspace(settings);
    return checkFleetUpgrade({ workspace, client, namespace: fleet.namespace, to, progress });
  });
}

function requireSet(fleet: LiveFleet, query: URLSearchParams): ResourceSet {
  const key = query.get('set');
  const set = fleet.objects.sets.find(({ metadata }) => keyOf(metadata) === key);
  if (!set) throw new HttpError(404, `There is no set ${key}`);
  return set;
}

/** Each check gets its own workspace, since a workspace caches what it has read. */
async function openFreshWorkspace(settings: EndpointSettings): Promise<Workspace> {
  const { fleet, client, mirrorLogin, authority, env, signal, clock } = settings;
  const mirrors = await settings.mirrors();
  return new Workspace({
    proposal: new Proposal({ written: [], catalogs: [], findings: [] }, ''),
    live: fleet.objects,
    named: new Map(),
    limits: DEFAULT_LIMITS,
    mirrors,
    mirrorLogin,
    client,
    authority,
    env,
    signal,
    clock,
  });
}

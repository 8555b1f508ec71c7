import { durationMs } from '../api/duration.js';
import { DEFAULT_LIMITS } from '../api/limits.js';
import { KUBERNETES_VERSION } from '../api/names.js';
import { keyOf } from '../api/object.js';
import type { ResourceSet } from '../api/set.js';
import type { KubeClient } from '../kube/client.js';
import type { Mirror } from '../manifests/mirrors.js';
import { findOutdated } from '../reports/outdated.js';
import { diffStoredRevisions, requireRollout } from '../reports/revision-diff.js';
import { Proposal } from '../workspace/proposal.js';
import { Workspace } from '../workspace/workspace.js';
import { HttpError } from './errors.js';
import { fleetHistoryOf } from './fleet-history.js';
import { clusterDetailOf } from './fleet-view.js';
import type { LiveFleet } from './live-fleet.js';
import type { EntryVersions, Revisions, UpgradeReport } from './protocol.js';
import { BackgroundTask } from './task.js';
import { upgradeReportOf } from './upgrade-report.js';

export interface EndpointSettings {
  fleet: LiveFleet;
  /** For the management cluster. It must refuse to write. */
  client: KubeClient;
  mirrors: () => Promise<Mirror[]>;
  authority?: string;
  env: NodeJS.ProcessEnv;
  signal: AbortSignal;
}

type Endpoint = (query: URLSearchParams) => unknown;

/** By method and path. A parameter only picks among the watched objects: none becomes a path or an address. */
export function endpointsOf(settings: EndpointSettings): Map<string, Endpoint> {
  const { fleet, client, authority, env, signal } = settings;
  const upgrade = new BackgroundTask<UpgradeReport>();
  const outdated = new BackgroundTask<EntryVersions[]>();

  const setIn = (query: URLSearchParams): ResourceSet => {
    const set = fleet.objects.sets.find(({ metadata }) => keyOf(metadata) === query.get('set'));
    if (!set) throw new HttpError(404, `There is no set ${query.get('set')}`);
    return set;
  };

  /** A new one for each check, since a workspace keeps what it has read. */
  const openWorkspace = async (): Promise<Workspace> => {
    const proposal = new Proposal({ written: [], catalogs: [], findings: [] }, '');
    const remote = { limits: DEFAULT_LIMITS, mirrors: await settings.mirrors(), client, authority, env, signal };
    return new Workspace({ ...remote, proposal, live: fleet.objects, named: new Map() });
  };

  return new Map<string, Endpoint>([
    ['GET /api/cluster', (query) => clusterDetailOf(fleet.objects, query.get('cluster') ?? '')],
    [
      'GET /api/history',
      (query) => {
        const ms = durationMs(query.get('since') ?? '');
        const scope = { sets: query.getAll('set'), clusters: query.getAll('cluster'), since: ms && Date.now() - ms };
        return fleetHistoryOf(fleet.objects.bindings, { ...scope, namespace: fleet.namespace });
      },
    ],
    [
      'GET /api/revisions',
      async (query): Promise<Revisions> => {
        const { state } = await requireRollout(client, setIn(query));
        return { current: state.target, lastGood: state.lastGood, history: state.history };
      },
    ],
    [
      'GET /api/diff',
      (query) =>
        diffStoredRevisions(client, setIn(query), {
          from: query.get('from') ?? undefined,
          to: query.get('to') ?? undefined,
        }),
    ],
    ['GET /api/outdated', () => outdated.status],
    [
      'POST /api/outdated',
      () => {
        const shown = new Set(fleet.current()?.overview.sets.map(({ name }) => name));
        const sets = fleet.objects.sets.filter(({ metadata }) => shown.has(keyOf(metadata)));
        return outdated.start(async () => findOutdated(await openWorkspace(), sets));
      },
    ],
    ['GET /api/upgrade', () => upgrade.status],
    [
      'POST /api/upgrade',
      (query) => {
        const to = query.get('to') ?? '';
        if (!KUBERNETES_VERSION.test(to)) throw new HttpError(400, 'Give a Kubernetes version such as 1.35 or v1.35.2');
        return upgrade.start(async (progress) =>
          upgradeReportOf({ workspace: await openWorkspace(), client, namespace: fleet.namespace, to, progress }),
        );
      },
    ],
  ]);
}

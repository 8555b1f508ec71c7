// Renders one set for one cluster as a command shows it, with or without a connection to the cluster.
import { BUILT_IN_KINDS } from '../api/built-in-kinds.js';
import type { Cluster } from '../api/cluster.js';
import type { Hook } from '../api/inventory.js';
import type { LayerSelection } from '../api/layers.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { targetNamespaceOf } from '../api/set.js';
import { NO_DISCOVERY } from '../charts/release/server-view.js';
import type { Connection } from '../clusters/connection.js';
import type { Pair } from '../fleet/fleet-index.js';
import { kindKey, placeObjects, type PlacedObject } from '../inventory/objects.js';
import { withStamp } from '../inventory/restart-stamps.js';
import { inStages, isCustomResource } from '../inventory/stages.js';
import type { ServedKind } from '../kube/paths.js';
import { parseExactJson, stringAt, type JsonObject } from '../lib/json.js';
import type { Rendered, RenderedObject } from '../manifests/job.js';
import { HIDDEN, hideValues, redactProblem } from '../manifests/redact.js';
import { listAdvice } from '../render/addon-advice.js';
import type { ClusterRender, RenderRequest } from '../render/cluster-renderer.js';
import { describeSelection } from '../revisions/cluster-revision.js';
import { UNTRACKED } from '../runtime/dependencies.js';
import type { Clock } from '../runtime/timings.js';
import { buildMasks, maskValue, type Mask, type MaskableObject } from './masks.js';
import type { Workspace } from './workspace.js';

export interface PreviewOptions {
  /** Without a connection, the cluster's version and APIs are assumed. */
  connection?: Connection;
  kubernetesVersion?: string;
  showSecrets: boolean;
  /** Called with each assumption that is made, and with the advice on each add-on. */
  note: (message: string) => void;
}

/** What one set gives one cluster, in the order in which it is written. */
export interface Preview {
  set: NamespacedName;
  revision: string;
  objects: { place: string; hook?: string; object: JsonObject }[];
}

export type PlacedRender = Pick<ClusterRender, 'revision' | 'secrets' | 'empty'> &
  Pick<Rendered, 'entries' | 'releases' | 'notes' | 'unmetPrerequisites'> & {
    placed: PlacedObject[];
    hooks: Hook[];
    selection?: LayerSelection;
  };

export const ASSUMED_VERSION = 'v1.34.0';

/** The part of a RenderRequest for a command, which renders every entry once and watches nothing. */
export const FROM_SCRATCH = { inventory: undefined, track: UNTRACKED, superseded: (): boolean => false };

const CLUSTER_SCOPED = new Set(BUILT_IN_KINDS.filter(({ namespaced }) => !namespaced).map(({ kind }) => kind));

export async function renderPreview(
  workspace: Workspace,
  pair: Pair,
  options: PreviewOptions,
): Promise<Preview | Problem> {
  const view = workspace.fleet.view(pair);
  const { set, cluster } = view;
  if (!set || !cluster) throw new Error(`${keyOf(pair.set)} is not for ${keyOf(pair.cluster)}`);
  const { active: binding } = workspace.fleet.pairingOf(view);
  const connection = options.connection ?? (await assumedConnection(workspace, cluster, options));
  const live = options.connection && (await openLive(options.connection, pair, workspace.clock));
  const request = { ...FROM_SCRATCH, set, cluster, binding, connection, live };
  const rendered = await renderAndPlace(workspace, request, options.connection);
  if (isProblem(rendered)) return rendered;

  for (const advice of listAdvice(rendered)) options.note(`On ${cluster.metadata.name}: ${advice}`);

  const { hooks, revision, secrets } = rendered;
  // The real restart stamp is made with a key that only the cluster has.
  const placed = rendered.placed.map((object) => (object.configDigest ? withStamp(object, HIDDEN) : object));
  const everything = [...placed, ...hooks];
  const needsMasks = !options.showSecrets && everything.some(({ sensitive }) => sensitive);
  const maskOf = needsMasks ? await buildMasks(workspace, request, secrets, everything) : undefined;
  const shownObjects = inStages(placed)
    .flat()
    .map((object) => ({ place: object.place, object: displayObject(object, maskOf) }));
  const shownHooks = hooks.map((hook) => ({
    place: hook.place,
    hook: hook.events.join(', '),
    object: displayObject(hook, maskOf),
  }));
  return { set: pair.set, revision, objects: [...shownObjects, ...shownHooks] };
}

/** The code that talks to workload clusters is loaded only when it is needed, so that a command starts fast. */
async function openLive(connection: Connection, pair: Pair, clock: Clock): Promise<RenderRequest['live']> {
  const { openLiveCluster } = await import('./connect.js');
  return openLiveCluster(connection, pair, clock);
}

/** The object's body with its resolved namespace. Without `maskOf`, nothing is hidden. */
function displayObject(object: MaskableObject, maskOf: ((object: MaskableObject) => Mask) | undefined): JsonObject {
  const body = parseExactJson(object.body);
  const shown = (object.sensitive && maskOf ? maskValue(body, maskOf(object)) : body) as JsonObject;
  const metadata = { ...(shown.metadata as JsonObject) };
  if (object.namespace) metadata.namespace = object.anonymous && maskOf ? HIDDEN : object.namespace;
  return { ...shown, metadata };
}

/** A stand-in for a connection, with the version that the files give and only the APIs that Helm assumes by default. */
export async function assumedConnection(
  { parts }: Workspace,
  cluster: Cluster,
  { kubernetesVersion, note }: Pick<PreviewOptions, 'kubernetesVersion' | 'note'>,
): Promise<RenderRequest['connection']> {
  const controlPlane = await parts.providers.read(cluster, 'controlPlane', UNTRACKED);
  const knownVersion =
    kubernetesVersion ??
    stringAt(controlPlane, 'object', 'spec', 'version') ??
    stringAt(cluster, 'spec', 'topology', 'version');
  return {
    get version(): string {
      const { name } = cluster.metadata;
      if (!knownVersion)
        note(`Cluster ${name} is taken to run ${ASSUMED_VERSION}. Give --kubernetes-version for another`);
      return knownVersion ?? ASSUMED_VERSION;
    },
    discovery: NO_DISCOVERY,
  };
}

/** Renders a set for a cluster, and resolves each object's namespace. */
export async function renderAndPlace(
  { renderer }: Workspace,
  request: RenderRequest,
  connection?: Connection,
): Promise<PlacedRender | Problem> {
  const render = await renderer.render(request);
  const { revision, secrets, empty, used } = render;
  const result: Rendered | Problem = render.result ?? { entries: [], objects: [], releases: [] };
  if (isProblem(result)) return result;
  const placed = await resolveNamespaces(result.objects, targetNamespaceOf(request.set.spec), connection);
  // Placing fails if two entries define one object differently.
  if (isProblem(placed)) return { ...redactProblem(placed, (text) => hideValues(text, secrets)), malformed: true };
  const { entries, releases, notes, unmetPrerequisites } = result;
  const hooks = releases.flatMap((release) => release.hooks);
  return {
    placed,
    entries,
    releases,
    hooks,
    notes,
    unmetPrerequisites,
    revision,
    secrets,
    empty,
    selection: used && describeSelection(used.revision),
  };
}

/**
 * With no cluster to ask, a custom resource whose CRD is not in the set stays in the namespace that it was written
 * with.
 */
async function resolveNamespaces(
  objects: RenderedObject[],
  targetNamespace: string,
  connection?: Connection,
): Promise<PlacedObject[] | Problem> {
  if (connection) {
    const { placeOnCluster } = await import('../workload/context.js');
    return placeOnCluster(connection, objects, targetNamespace);
  }
  const builtIn = objects.filter((object) => !isCustomResource(object));
  const scopes = builtIn.map((object): [string, ServedKind] => [
    kindKey(object),
    { plural: '', namespaced: !CLUSTER_SCOPED.has(object.kind) },
  ]);
  return placeObjects(objects, new Map(scopes), targetNamespace);
}

// `outfitter catalog refresh` asks for a fetch by writing a token into an annotation, which the controller echoes in
// the status once it has fetched. If the catalog reads a Flux source, Flux is asked first in the same way.
import { setTimeout as sleep } from 'node:timers/promises';
import type { AddonCatalog } from '../../api/catalog.js';
import { findCondition } from '../../api/conditions.js';
import { durationText } from '../../api/duration.js';
import { Annotation, CATALOG_KIND, SET_KIND } from '../../api/names.js';
import { isAnnotated, isLive } from '../../api/object.js';
import { FLUX_SOURCE_GROUP, FLUX_VERSIONS, type FluxSourceRef } from '../../api/repository.js';
import type { ResourceSet } from '../../api/set.js';
import { whyPaused } from '../../fleet/pauses.js';
import { Discovery } from '../../kube/discovery.js';
import { ignoring } from '../../kube/errors.js';
import { pathOf } from '../../kube/paths.js';
import { stringAt } from '../../lib/json.js';
import type { Clock } from '../../runtime/timings.js';
import { repositoryParts } from '../../sources/directory/parts.js';
import type { FluxSource } from '../../sources/directory/repositories.js';
import { withManagement, type ManagementAccess } from '../shared/server.js';
import { harmless, print } from '../shared/terminal.js';
import type { RefreshFlags } from './flags.js';

const POLL_MS = 250;

/** Polls for several things in turn, within one timeout for all of them. */
class Poller {
  private readonly deadline: number;

  constructor(
    private readonly timeoutMs: number,
    private readonly clock: Clock,
  ) {
    this.deadline = clock() + timeoutMs;
  }

  /** Repeats `read` until its result passes `isDone`. `what` ends the message of a timeout. */
  async until<T>(what: string, read: () => Promise<T>, isDone: (result: T) => boolean): Promise<T> {
    while (this.clock() < this.deadline) {
      const result = await read();
      if (isDone(result)) return result;
      await sleep(POLL_MS);
    }
    throw new Error(`timed out after ${durationText(this.timeoutMs)}, waiting for ${what}`);
  }
}

export function refreshCatalog(name: string, flags: RefreshFlags): Promise<void> {
  return withManagement(flags, async (server) => {
    const { client, namespace } = server;
    const poller = flags.wait ? new Poller(flags.timeout, Date.now) : undefined;
    const path = pathOf(CATALOG_KIND, { namespace, name });
    const catalog = await client.get<AddonCatalog>(path);
    if (!catalog) throw new Error(`there is no AddonCatalog ${name} in namespace ${namespace}`);
    if (isAnnotated(catalog, Annotation.paused))
      throw new Error(`AddonCatalog ${name} has the annotation ${Annotation.paused}`);

    const token = new Date().toISOString();
    const { sourceRef } = catalog.spec;
    if (sourceRef) await refreshFluxSource(server, sourceRef, token, poller);
    await client.mergePatch(path, { metadata: { annotations: { [Annotation.refresh]: token } } });
    if (!poller) return print(`Asked for a fetch of AddonCatalog ${name}`);

    const readAgain = (): Promise<AddonCatalog> => client.request('GET', path);
    const { status } = await poller.until('the controller. See that it runs', readAgain, hasHandledRefresh);
    const ready = findCondition(status?.conditions, 'Ready');
    if (ready?.status !== 'True') throw new Error(`AddonCatalog ${name}: ${ready?.message}`);
    print(`AddonCatalog ${name}: ${harmless(ready.message)}`);

    const readers = await poller.until(
      "the sets' directories to be built",
      () => listReadingSets(server, name),
      (sets) => sets.every((set) => hasTriedCommit(set, name, status?.latestCommit)),
    );
    reportDirectories(readers);
  });
}

/** Any token counts: another pipeline may have asked since, and its fetch serves this one too. */
function hasHandledRefresh({ metadata, status }: AddonCatalog): boolean {
  const token = metadata.annotations?.[Annotation.refresh];
  return token !== undefined && status?.lastHandledRefresh === token;
}

/** Asks Flux for a fetch, as `flux reconcile source` does. With a poller, also waits for the result. */
async function refreshFluxSource(
  { client, namespace }: ManagementAccess,
  { kind, name }: FluxSourceRef,
  token: string,
  poller: Poller | undefined,
): Promise<void> {
  const type = await new Discovery(client).findFirst(FLUX_SOURCE_GROUP, FLUX_VERSIONS, kind);
  const path = type && pathOf(type, { namespace, name });
  const metadata = { annotations: { 'reconcile.fluxcd.io/requestedAt': token } };
  if (!path || !(await client.mergePatch(path, { metadata }).catch(ignoring(404))))
    throw new Error(`there is no ${kind} ${name} in namespace ${namespace}`);
  if (!poller) return;
  const { status } = await poller.until(
    `Flux to fetch ${kind} ${name}`,
    () => client.request<FluxSource>('GET', path),
    (source) => (stringAt(source, 'status', 'lastHandledReconcileAt') ?? '') >= token,
  );
  const ready = findCondition(status?.conditions, 'Ready');
  if (ready?.status === 'False') throw new Error(`${kind} ${name}: ${ready.message}`);
}

/** The sets that will build a Directory entry from the catalog's new commit. */
async function listReadingSets({ client, namespace }: ManagementAccess, catalog: string): Promise<ResourceSet[]> {
  const { items } = await client.list<ResourceSet>(pathOf(SET_KIND, { namespace }));
  return items.filter((set) => isLive(set) && !whyPaused({ set }) && entriesReading(set, catalog).length > 0);
}

function entriesReading({ spec }: ResourceSet, catalog: string): string[] {
  return repositoryParts(spec)
    .filter(({ source }) => source.kind === 'AddonCatalog' && source.name === catalog)
    .map(({ name }) => name);
}

function hasTriedCommit(set: ResourceSet, catalog: string, commit: string | undefined): boolean {
  const { directories = [] } = set.status ?? {};
  return entriesReading(set, catalog).every((name) => {
    const { revision, rejected } = directories.find((directory) => directory.name === name) ?? {};
    return revision === commit || rejected === commit;
  });
}

/** Prints the sets whose directories are current, and throws for the others. */
function reportDirectories(sets: ResourceSet[]): void {
  const failures: string[] = [];
  for (const { metadata, status } of sets) {
    const current = findCondition(status?.conditions, 'DirectoriesCurrent');
    const line = harmless(`ClusterResourceSet ${metadata.name}: ${current?.message}`);
    if (current?.status === 'True') print(line);
    else failures.push(line);
  }
  if (failures.length > 0) throw new Error(failures.join('\n'));
}

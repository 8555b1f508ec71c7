import { setTimeout as sleep } from 'node:timers/promises';
import type { AddonCatalog } from '../../api/catalog.js';
import { findCondition } from '../../api/conditions.js';
import { durationText } from '../../api/duration.js';
import { Annotation, CATALOG_KIND, SET_KIND } from '../../api/names.js';
import { isAnnotated, isLive } from '../../api/object.js';
import { FLUX_SOURCE_GROUP, FLUX_VERSIONS, type FluxSourceRef } from '../../api/repository.js';
import type { ResourceSet } from '../../api/set.js';
import { pauseOf } from '../../fleet/pauses.js';
import { Discovery } from '../../kube/discovery.js';
import { ignoring } from '../../kube/errors.js';
import { pathOf } from '../../kube/paths.js';
import { stringAt } from '../../lib/json.js';
import type { FluxSource } from '../../sources/directory/repositories.js';
import type { ServerFlags } from '../shared/flags.js';
import { withManagement, type ManagementAccess } from '../shared/server.js';
import { harmless, print } from '../shared/terminal.js';

export interface RefreshFlags extends ServerFlags {
  wait: boolean;
  timeout: number;
}

/** Repeats `look` until it resolves to something. `what` ends the message of a timeout. */
type Until = <T>(what: string, look: () => Promise<T | false | undefined>) => Promise<T>;

const POLL_MS = 250;

export function refresh(name: string, flags: RefreshFlags): Promise<void> {
  return withManagement(flags, async (server) => {
    const { client, namespace } = server;
    const deadline = Date.now() + flags.timeout;
    const until: Until = async (what, look) => {
      for (; Date.now() < deadline; await sleep(POLL_MS)) {
        const found = await look();
        if (found) return found;
      }
      throw new Error(`timed out after ${durationText(flags.timeout)}, waiting for ${what}`);
    };
    const path = pathOf(CATALOG_KIND, { namespace, name });
    const before = await client.get<AddonCatalog>(path);
    if (!before) throw new Error(`there is no AddonCatalog ${name} in namespace ${namespace}`);
    if (isAnnotated(before, Annotation.paused))
      throw new Error(`AddonCatalog ${name} has the annotation ${Annotation.paused}`);
    const token = new Date().toISOString();
    const { sourceRef } = before.spec;
    if (sourceRef) await refreshFlux(server, sourceRef, token, flags.wait ? until : undefined);
    await client.mergePatch(path, { metadata: { annotations: { [Annotation.refresh]: token } } });
    if (!flags.wait) return print(`Asked for a fetch of AddonCatalog ${name}`);

    const { status } = await until('the controller. See that it runs', async () => {
      const now = await client.request<AddonCatalog>('GET', path);
      // Another pipeline may have asked since, and its fetch serves this one too.
      const asked = now.metadata.annotations?.[Annotation.refresh];
      return asked !== undefined && now.status?.lastHandledRefresh === asked && now;
    });
    const ready = findCondition(status?.conditions, 'Ready');
    if (ready?.status !== 'True') throw new Error(`AddonCatalog ${name}: ${ready?.message}`);
    print(`AddonCatalog ${name}: ${harmless(ready.message)}`);
    const sets = await until("the sets' directories to be built", async () => {
      const { items } = await client.list<ResourceSet>(pathOf(SET_KIND, { namespace }));
      const readers = items.filter((set) => isLive(set) && !pauseOf({ set }) && entriesReading(set, name).length > 0);
      return readers.every((set) => hasTried(set, name, status?.latestCommit)) && readers;
    });
    const reports = sets.map(({ metadata, status: own }) => ({
      ...findCondition(own?.conditions, 'DirectoriesCurrent'),
      set: metadata.name,
    }));
    const lines = (isGood: boolean): string[] =>
      reports
        .filter((one) => (one.status === 'True') === isGood)
        .map((one) => harmless(`ClusterResourceSet ${one.set}: ${one.message}`));
    lines(true).forEach(print);
    if (lines(false).length > 0) throw new Error(lines(false).join('\n'));
  });
}

/** Asks as `flux reconcile source` does. */
async function refreshFlux(
  { client, namespace }: ManagementAccess,
  { kind, name }: FluxSourceRef,
  token: string,
  until?: Until,
): Promise<void> {
  const type = await new Discovery(client).findFirst(FLUX_SOURCE_GROUP, FLUX_VERSIONS, kind);
  const path = type && pathOf(type, { namespace, name });
  const metadata = { annotations: { 'reconcile.fluxcd.io/requestedAt': token } };
  if (!path || !(await client.mergePatch(path, { metadata }).catch(ignoring(404))))
    throw new Error(`there is no ${kind} ${name} in namespace ${namespace}`);
  const source = await until?.(`Flux to fetch ${kind} ${name}`, async () => {
    const now = await client.request<FluxSource>('GET', path);
    return (stringAt(now, 'status', 'lastHandledReconcileAt') ?? '') >= token && now;
  });
  const ready = findCondition(source?.status?.conditions, 'Ready');
  if (ready?.status === 'False') throw new Error(`${kind} ${name}: ${ready.message}`);
}

function entriesReading({ spec }: ResourceSet, catalog: string): string[] {
  return spec.resources.flatMap(({ name, sourceRef }) =>
    sourceRef?.kind === 'AddonCatalog' && sourceRef.name === catalog ? name : [],
  );
}

function hasTried(set: ResourceSet, catalog: string, commit: string | undefined): boolean {
  const { directories = [] } = set.status ?? {};
  return entriesReading(set, catalog).every((name) => {
    const { revision, rejected } = directories.find((one) => one.name === name) ?? {};
    return revision === commit || rejected === commit;
  });
}

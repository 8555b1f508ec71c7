import { setTimeout as sleep } from 'node:timers/promises';
import { setOfBinding, type Binding } from '../../api/binding.js';
import { durationText } from '../../api/duration.js';
import { BINDING_KIND, SET_KIND } from '../../api/names.js';
import type { ResourceSet } from '../../api/set.js';
import { connectManagement, inClusterConfig } from '../../clusters/management.js';
import type { KubeClient } from '../../kube/client.js';
import { hasCode, ignoring, TransportError } from '../../kube/errors.js';
import { pathOf } from '../../kube/paths.js';
import { WakeableSleep } from '../../runtime/sleep.js';
import type { Clock } from '../../runtime/timings.js';
import { SERVICE_ACCOUNT_DIR } from './flag-values.js';
import type { ServerFlags } from './flags.js';
import { warn } from './terminal.js';

export interface ManagementAccess {
  client: KubeClient;
  address: string;
  /** From --namespace, or else from the kubeconfig's context. */
  namespace: string;
}

const DEBOUNCE_MS = 250;

/** Connects to the management cluster while `work` runs. */
export async function withManagement<T>(
  flags: ServerFlags,
  work: (server: ManagementAccess) => Promise<T>,
): Promise<T> {
  const { env } = process;
  const { client, server, namespace } = await connectManagement(
    flags,
    env,
    inClusterConfig(env, SERVICE_ACCOUNT_DIR),
    Date.now,
  );
  try {
    return await work({ client, address: server, namespace: flags.namespace || (namespace ?? 'default') });
  } catch (error) {
    throw explainError(error, server, flags);
  } finally {
    client.transport.close();
  }
}

/** Rewords a failure to connect or to be let in. Any other error is returned as it is. */
function explainError(error: unknown, address: string, { allNamespaces }: ServerFlags): unknown {
  const cause = error instanceof Error && error.cause instanceof TransportError ? error.cause : error;
  if (cause instanceof TransportError)
    return new Error(`the management cluster at ${address} cannot be reached: ${cause.message}`);
  if (allNamespaces && hasCode(error, 403))
    return new Error(`${error.message}. If your rights are in one namespace, give -n and not -A`);
  if (hasCode(error, 401)) return new Error(`the management cluster at ${address} rejected your credentials`);
  return error;
}

export async function readSet({ client, namespace }: ManagementAccess, name: string): Promise<ResourceSet> {
  const set = await client.get<ResourceSet>(pathOf(SET_KIND, { namespace, name }));
  if (set) return set;
  const bindings = await client.list<Binding>(pathOf(BINDING_KIND, { namespace })).catch(ignoring(403, 404));
  const home = bindings?.items.map(setOfBinding).find((bound) => bound.name === name && bound.namespace !== namespace);
  const hint = home
    ? `. The clusters there get it from namespace ${home.namespace}: give -n ${home.namespace}, or see their part of it with "outfitter status ${name} -n ${namespace}"`
    : '';
  throw new Error(`there is no set ${name} in namespace ${namespace}${hint}`);
}

/** Calls `look` at once and after each change that `follow` reports, until it returns true. Throws on timeout. */
export async function lookUntil(
  look: () => boolean,
  follow: (signal: AbortSignal, onChange: (error?: string) => void) => void,
  clock: Clock,
  timeoutMs = Infinity,
): Promise<void> {
  if (look()) return;
  const alarm = new WakeableSleep();
  const ending = new AbortController();
  const deadline = clock() + timeoutMs;
  let lastError: string | undefined;
  follow(ending.signal, (error) => {
    if (error && error !== lastError) warn(`Failed to watch the management cluster, retrying: ${error}`);
    lastError = error;
    alarm.ring();
  });
  try {
    do {
      if (clock() >= deadline) throw new Error(`timed out after ${durationText(timeoutMs)}`);
      await alarm.sleep(Math.min(deadline - clock(), 60_000));
      await sleep(DEBOUNCE_MS);
    } while (!look());
  } finally {
    ending.abort();
  }
}

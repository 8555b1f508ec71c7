import { setTimeout as sleep } from 'node:timers/promises';
import { durationText } from '../api/duration.js';
import { SET_KIND } from '../api/kinds.js';
import type { ResourceSet } from '../api/set.js';
import { connectManagement, inClusterConfig } from '../clusters/management.js';
import { SERVICE_ACCOUNT_DIR } from '../controllers/defaults.js';
import type { KubeClient } from '../kube/client.js';
import { hasCode, TransportError } from '../kube/errors.js';
import { pathOf } from '../kube/paths.js';
import { Alarm } from '../runtime/alarm.js';
import type { ServerFlags } from './shared-flags.js';
import { warn } from './terminal.js';

export interface Server {
  client: KubeClient;
  /** By the flag, or else the context. */
  namespace: string;
}

const GATHER_MS = 250;

/** Connects to the management cluster for the length of `work`. */
export async function withManagement<T>(flags: ServerFlags, work: (server: Server) => Promise<T>): Promise<T> {
  const { env } = process;
  const { client, server, namespace } = await connectManagement(flags, env, inClusterConfig(env, SERVICE_ACCOUNT_DIR));
  try {
    return await work({ client, namespace: flags.namespace || (namespace ?? 'default') });
  } catch (error) {
    const cause = error instanceof Error && error.cause instanceof TransportError ? error.cause : error;
    if (cause instanceof TransportError)
      throw new Error(`the management cluster at ${server} cannot be reached: ${cause.message}`);
    throw hasCode(error, 401) ? new Error(`the management cluster at ${server} refuses your credentials`) : error;
  } finally {
    client.transport.close();
  }
}

export async function readSet({ client, namespace }: Server, name: string): Promise<ResourceSet> {
  const set = await client.get<ResourceSet>(pathOf(SET_KIND, { namespace, name }));
  if (!set) throw new Error(`there is no set ${name} in namespace ${namespace}`);
  return set;
}

/** Calls `look` now, and after each change that `follow` tells of, until it returns true or the time is over. */
export async function lookUntil(
  look: () => boolean,
  follow: (signal: AbortSignal, onChange: (trouble?: string) => void) => void,
  timeoutMs = Infinity,
): Promise<void> {
  if (look()) return;
  const [alarm, ending] = [new Alarm(), new AbortController()];
  const deadline = Date.now() + timeoutMs;
  let said: string | undefined;
  follow(ending.signal, (trouble) => {
    if (trouble && trouble !== said) warn(`The management cluster cannot be watched, and is tried again: ${trouble}`);
    said = trouble;
    alarm.ring();
  });
  try {
    do {
      if (Date.now() >= deadline) throw new Error(`timed out after ${durationText(timeoutMs)}`);
      await alarm.sleep(Math.min(deadline - Date.now(), 60_000));
      await sleep(GATHER_MS);
    } while (!look());
  } finally {
    ending.abort();
  }
}

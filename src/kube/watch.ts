import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../api/object.js';
import { valueAt } from '../lib/json.js';
import { messageOf } from '../lib/text.js';
import { backoff, jitter } from '../runtime/backoff.js';
import type { KubeClient } from './client.js';
import { ApiError, hasCode } from './errors.js';
import { parseEvent } from './shapes.js';

export interface WatchSource<T> {
  client: KubeClient;
  /** Gives the collection's path, or undefined if it is not served. Called before each list, to follow discovery. */
  locate: () => string | Promise<string | undefined>;
  metadataOnly?: boolean;
  labelSelector?: string;
  /** Trims an object to what is worth caching. */
  trim: (object: T) => T;
  /** The bytes that a trimmed object takes. */
  sizeOf?: (trimmed: T) => number;
}

export interface WatchSink<T> {
  /** The whole collection, from a list that succeeded. */
  replace(objects: T[]): void;
  event(type: 'changed' | 'deleted', object: T): void;
  failed(cause: string, error: unknown): void;
}

const MAX_BACKOFF_MS = 5000;
const HEALTHY_AFTER_MS = 2000;
const ABSENT_MS = 10_000;
const MIN_WATCH_MS = 1000;
const GRACE_SECONDS = 10;

/**
 * Lists, then watches, until `signal` aborts. A watch that the server ends cleanly is resumed. After anything else
 * it lists again: a server restored from a backup would accept our resourceVersion and never reach it.
 */
export async function listAndWatch<T extends KubeObject>(
  source: WatchSource<T>,
  sink: WatchSink<T>,
  signal: AbortSignal,
): Promise<void> {
  for (let failures = 0; !signal.aborted;) {
    const started = performance.now();
    let listed = false;
    try {
      const path = await source.locate();
      if (path === undefined) {
        sink.replace([]);
        await sleep(jitter(ABSENT_MS), undefined, { signal });
        continue;
      }
      let version = await list(source, sink, path, signal);
      listed = true;
      while (!signal.aborted) version = await watch(source, sink, path, version, signal);
    } catch (error) {
      if (signal.aborted) return;
      if (!listed || !hasCode(error, 410)) sink.failed(messageOf(error), error);
      failures = listed && performance.now() - started > HEALTHY_AFTER_MS ? 1 : failures + 1;
      await sleep(backoff(failures, MAX_BACKOFF_MS), undefined, { signal }).catch(() => undefined);
    }
  }
}

/** Resolves to the resourceVersion alone, so that the items do not stay in memory for as long as the watch lasts. */
async function list<T extends KubeObject>(
  { client, metadataOnly, labelSelector, trim, sizeOf }: WatchSource<T>,
  sink: WatchSink<T>,
  path: string,
  signal: AbortSignal,
): Promise<string> {
  const metadata = metadataOnly ? 'list' : undefined;
  const options = { metadata, query: { labelSelector }, signal, sizeOf } as const;
  const { items, resourceVersion } = await client.list<T>(path, options, trim);
  signal.throwIfAborted();
  sink.replace(items);
  return resourceVersion;
}

/** Resolves to the resourceVersion to go on from. */
async function watch<T extends KubeObject>(
  { client, metadataOnly, labelSelector, trim }: WatchSource<T>,
  sink: WatchSink<T>,
  path: string,
  from: string,
  signal: AbortSignal,
): Promise<string> {
  const seconds = jitter(client.transport.pinged ? 1500 : 30);
  const started = performance.now();
  let version = from;
  const query = {
    watch: 'true',
    allowWatchBookmarks: 'true',
    resourceVersion: from,
    timeoutSeconds: `${seconds}`,
    labelSelector,
  };
  const timeoutMs = (seconds + GRACE_SECONDS) * 1000;
  await client.lines(path, { query, metadata: metadataOnly ? 'object' : undefined, timeoutMs, signal }, (line) => {
    const event = parseEvent(line) as unknown as { type: string; object: T };
    // An error, 410 included, comes as an event inside HTTP 200.
    if (event.type === 'ERROR') throw new ApiError(Number(valueAt(event.object, 'code')), event.object);
    version = event.object.metadata.resourceVersion;
    if (event.type !== 'BOOKMARK') sink.event(event.type === 'DELETED' ? 'deleted' : 'changed', trim(event.object));
  });
  const earlyMs = MIN_WATCH_MS - (performance.now() - started);
  if (earlyMs > 0 && version === from) throw new Error('the server ended the watch at once');
  if (earlyMs > 0) await sleep(earlyMs, undefined, { signal });
  return version;
}

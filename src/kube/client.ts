import { setTimeout as sleep } from 'node:timers/promises';
import { overLimit } from '../api/limits.js';
import type { KubeObject } from '../api/object.js';
import { parseJson, type JsonObject } from '../lib/json.js';
import { backoff } from '../runtime/backoff.js';
import { Body } from './body.js';
import type { ClusterBudget } from './budget.js';
import {
  ApiError,
  ignoring,
  NoRoomError,
  ReplyError,
  RequestError,
  TransportError,
  type ClusterRole,
} from './errors.js';
import { isResourcePath } from './paths.js';
import { ReplyReader, type Receiver } from './reply-reader.js';
import { arrayAt, checkNamed, malformed, metadataOf, parseObject } from './shapes.js';
import type { Transport } from './transport.js';

export interface Credentials {
  /** The Authorization header, if the credentials are not a client certificate. */
  authorization(): Promise<string | undefined>;
  /** Called after a 401 for `refused`. Resolves to true if there are newer credentials to try. */
  renew(refused: string | undefined): Promise<boolean>;
}

/** For credentials that never change. */
export function fixedCredentials(authorization: string | undefined): Credentials {
  return { authorization: () => Promise.resolve(authorization), renew: () => Promise.resolve(false) };
}

export interface RequestOptions {
  query?: Record<string, string | undefined>;
  /** A text or a Body is sent as it is, and anything else as JSON. */
  body?: string | object;
  contentType?: string;
  accept?: string;
  /** Ask for the metadata of an object, or of a list's items. */
  metadata?: 'object' | 'list';
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface ListOptions<T> extends RequestOptions {
  /** The bytes that an item takes once it has been trimmed. Default: those of the whole item. */
  sizeOf?: (kept: T) => number;
}

export interface ApplyQuery {
  fieldManager: string;
  force?: 'true';
  dryRun?: 'All';
}

export interface List<T> {
  items: T[];
  resourceVersion: string;
}

type Patch = Partial<Record<'metadata' | 'spec' | 'status' | 'data', unknown>> & { metadata?: object };

const TIMEOUT_MS = 30_000;
const MAX_THROTTLED_TRIES = 5;
const MAX_NO_ROOM_WAIT_MS = 10_000;
const PAGE_SIZE = '500';
const MAX_PAGES = 1000;

/** The fixed cost of handling a watch event, counted as bytes. */
const EVENT_BYTES = 1024;

/** An error may quote the request, and a secret in it can be redacted only if it is not cut off. */
const ERROR_LENGTH = { least: 4096, perCharacterSent: 16 };

/** One such character makes its string take two bytes for each. */
const WIDE = /[\u0100-\uffff]|\\u(?!00)/;

/** Raw JSON to and from one API server. There are no typed models, so no field is dropped. */
export class KubeClient {
  constructor(
    readonly transport: Transport,
    private readonly credentials: Credentials,
    private readonly mayWrite: () => boolean = () => true,
    /** Every workload cluster has one. The management cluster has none. */
    readonly budget?: ClusterBudget,
    private readonly cluster: ClusterRole = 'management',
  ) {}

  /** A client on the same connection that asks before each write. */
  writingOnlyIf(mayWrite: () => boolean): KubeClient {
    return new KubeClient(this.transport, this.credentials, mayWrite, this.budget, this.cluster);
  }

  request<T>(method: string, path: string, options: RequestOptions = {}): Promise<T> {
    return this.whole(method, path, options, (text) => decode(text, method, path, options) as T);
  }

  /** Undefined if there is no such object. */
  get<T>(path: string, options?: RequestOptions): Promise<T | undefined> {
    return this.request<T>('GET', path, options).catch(ignoring(404));
  }

  mergePatch<T>(path: string, patch: object, options?: RequestOptions): Promise<T> {
    return this.request('PATCH', path, { ...options, body: patch, contentType: 'application/merge-patch+json' });
  }

  /** A merge patch that fails with 409 if the object has changed since it was read. */
  patchIfUnchanged<T extends KubeObject>(path: string, read: T, patch: Patch, options?: RequestOptions): Promise<T> {
    const metadata = { ...patch.metadata, resourceVersion: read.metadata.resourceVersion };
    return this.mergePatch(path, { ...patch, metadata }, options);
  }

  /** Fails with 409 or 404 if the object has changed since it was read. */
  async deleteIfUnchanged(path: string, { metadata: { uid, resourceVersion } }: KubeObject): Promise<void> {
    await this.request('DELETE', path, { body: { preconditions: { uid, resourceVersion } } });
  }

  /** Server-side apply, with strict field validation. It answers with metadata. */
  apply(path: string, body: string | object, query: ApplyQuery): Promise<KubeObject> {
    return this.request('PATCH', path, { ...applying(body, query), metadata: 'object' });
  }

  /** The whole object as a forced apply would leave it. Nothing is written. */
  preview(path: string, body: string, fieldManager: string): Promise<KubeObject> {
    return this.request('PATCH', path, applying(body, { fieldManager, force: 'true', dryRun: 'All' }));
  }

  /** Resolves to false if the object is gone already, or another has taken its name. */
  async delete(path: string, uid: string): Promise<boolean> {
    const body = { preconditions: { uid }, propagationPolicy: 'Background' };
    return (await this.request('DELETE', path, { body }).catch(ignoring(404, 409))) !== undefined;
  }

  /** Resolves to all pages or fails: it never returns part of a list. `keep` trims each item as it arrives. */
  list<T, Item = T>(path: string, options: ListOptions<T> = {}, keep?: (item: Item) => T): Promise<List<T>> {
    const { budget } = this;
    return this.withReader(true, options, async (reader: ReplyReader<T>) => {
      const started = Date.now();
      let page: { resourceVersion?: string; continue?: string } = {};
      let itemsOnPage = 0;
      const receiver: Receiver = {
        cut: 'items',
        item(text, size) {
          const item = parseObject(text, 'an item of a list');
          checkNamed(item, 'an item of a list');
          const kept = keep ? keep(item as Item) : (item as T);
          reader.addItem(kept, options.sizeOf?.(kept) ?? size + (budget && WIDE.test(text) ? text.length : 0));
          itemsOnPage++;
        },
        piece(text) {
          const list = parseObject(text, 'a list');
          page = metadataOf(list, 'a list');
          if (arrayAt(list, 'items', 'a list').length !== itemsOnPage)
            throw malformed('a list', 'an item is no object');
          itemsOnPage = 0;
        },
      };
      for (let pages = 1; ; pages++) {
        const query = { ...options.query, limit: PAGE_SIZE, continue: page.continue };
        await this.send('GET', path, { ...options, query }, reader, receiver);
        if (!page.continue) return { items: reader.allItems(), resourceVersion: page.resourceVersion ?? '' };
        if (budget && pages === MAX_PAGES) throw budget.exceed('a list', { fixed: `${MAX_PAGES} pages` });
        if (budget && Date.now() - started > budget.limits.maxListMs) throw budget.exceed('a list', 'maxListMs');
      }
    });
  }

  /** Hands each line of a streamed answer to `onLine`, and resolves when the server ends it. */
  lines(path: string, options: RequestOptions, onLine: (line: string) => void): Promise<void> {
    const piece = (line: string): void => {
      // Lines that were still buffered when the caller aborted are dropped.
      if (options.signal?.aborted) return;
      this.budget?.noteWatchTraffic(EVENT_BYTES);
      onLine(line);
    };
    return this.withReader(false, options, (reader) =>
      this.send('GET', path, options, reader, { cut: 'lines', piece }),
    );
  }

  /** The text of an object is checked as `request` checks it, so its caller can parse it. */
  text(method: string, path: string, options: RequestOptions = {}): Promise<string> {
    return this.whole(method, path, options, (text) => {
      if (isResourcePath(path) && options.accept === undefined) decode(text, method, path, options);
      return text;
    });
  }

  private whole<T>(method: string, path: string, options: RequestOptions, convert: (text: string) => T): Promise<T> {
    return this.withReader(!isWrite(method, options), options, async (reader) => {
      let result: T | undefined;
      await this.send(method, path, options, reader, { cut: 'whole', piece: (text) => (result = convert(text)) });
      return result as T;
    });
  }

  /** If `mayRepeat`, work whose reply was dropped to free memory starts again. */
  private async withReader<T, Item = never>(
    mayRepeat: boolean,
    { signal }: RequestOptions,
    work: (reader: ReplyReader<Item>) => Promise<T>,
  ): Promise<T> {
    const deadline = Date.now() + (this.budget?.limits.maxListMs ?? 0);
    for (let tries = 1; ; tries++) {
      const reader = new ReplyReader<Item>(this.budget);
      try {
        return await work(reader);
      } catch (error) {
        if (error instanceof RequestError) error.cluster ??= this.cluster;
        if (!(error instanceof NoRoomError) || !mayRepeat || Date.now() > deadline) throw error;
      } finally {
        reader.close();
      }
      await this.wait(backoff(tries + 2, MAX_NO_ROOM_WAIT_MS), signal);
    }
  }

  private async send<Item>(
    method: string,
    path: string,
    options: RequestOptions,
    reader: ReplyReader<Item>,
    receiver: Receiver,
  ): Promise<void> {
    const { budget } = this;
    const allowedMs = budget?.limits.maxRequestMs ?? TIMEOUT_MS;
    const { query, timeoutMs = allowedMs, signal } = options;
    const body = bodyOf(options.body);
    const overdue = (): Error =>
      new TransportError(
        budget && options.timeoutMs === undefined
          ? `a reply did not end, and is ${overLimit('maxRequestMs', budget.limits)}`
          : `a reply did not end in ${timeoutMs / 1000} s`,
      );
    const throttledUntil = Date.now() + Math.min(timeoutMs, allowedMs);
    let renewed = false;
    for (let tries = 1; ; tries++) {
      const authorization = await this.credentials.authorization();
      if (isWrite(method, options)) {
        if (!this.mayWrite()) throw new TransportError('this process may not write');
        budget?.noteWrite();
      }
      const headers = headersOf(options, authorization);
      const request = { method, path: withQuery(path, query), headers, body, timeoutMs, overdue, signal };
      const answer: { refusal?: ApiError; retryAfterMs: number } = { retryAfterMs: 0 };
      await reader.receive(this.transport, request, (status, head) => {
        if (status < 300) return receiver;
        answer.retryAfterMs = Math.max(Number(head['retry-after']) || 1, 1) * 1000;
        const maxLength = ERROR_LENGTH.least + ERROR_LENGTH.perCharacterSent * (body?.length ?? 0);
        return { cut: 'whole', piece: (text) => (answer.refusal = new ApiError(status, parseJson(text), maxLength)) };
      });
      const { refusal, retryAfterMs } = answer;
      if (!refusal) return;
      if (refusal.code === 401 && !renewed && (await this.credentials.renew(authorization))) renewed = true;
      else if (refusal.code !== 429) throw refusal;
      else if (tries < MAX_THROTTLED_TRIES && Date.now() + retryAfterMs < throttledUntil) {
        await this.wait(retryAfterMs, signal);
      } else {
        // As an ApiError this would fail one object only, and the same wait would follow for each of thousands.
        const seconds = Math.min(timeoutMs, allowedMs) / 1000;
        throw new ReplyError(`it answers 429 Too Many Requests, past ${MAX_THROTTLED_TRIES} tries or ${seconds} s`);
      }
    }
  }

  /** An abort ends the wait early, and the request that follows then fails. */
  private wait(ms: number, signal = this.transport.signal): Promise<void> {
    return sleep(ms, undefined, { signal, ref: false }).catch(() => undefined);
  }
}

function isWrite(method: string, { query }: RequestOptions): boolean {
  return method !== 'GET' && query?.dryRun === undefined;
}

function bodyOf(given: RequestOptions['body']): Body | undefined {
  if (given instanceof Body) return given;
  return given ? new Body(typeof given === 'string' ? given : JSON.stringify(given)) : undefined;
}

function decode(text: string, method: string, path: string, { metadata }: RequestOptions): JsonObject {
  const reply = parseObject(text, 'a reply');
  if (method !== 'DELETE' && isResourcePath(path)) metadataOf(reply, 'a reply');
  if (metadata === 'list') arrayAt(reply, 'items', 'a list');
  return reply;
}

function applying(body: string | object, query: ApplyQuery): RequestOptions {
  return { body, contentType: 'application/apply-patch+yaml', query: { ...query, fieldValidation: 'Strict' } };
}

function headersOf(options: RequestOptions, authorization: string | undefined): Record<string, string> {
  const partial = `application/json;as=PartialObjectMetadata${options.metadata === 'list' ? 'List' : ''};g=meta.k8s.io;v=v1`;
  return {
    'user-agent': 'outfitter',
    accept: options.metadata ? `${partial},application/json` : (options.accept ?? 'application/json'),
    ...(options.body !== undefined && { 'content-type': options.contentType ?? 'application/json' }),
    ...(authorization !== undefined && { authorization }),
  };
}

function withQuery(path: string, query: RequestOptions['query'] = {}): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => entry[1] !== undefined);
  // A watch keeps its path. `join` gives one flat string, where `+` would keep each piece of the query.
  return given.length > 0 ? [path, new URLSearchParams(given).toString()].join('?') : path;
}

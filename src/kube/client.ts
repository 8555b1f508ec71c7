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
import { arrayAt, checkMetadata, checkNamed, malformed, parseObject } from './shapes.js';
import type { Transport } from './transport.js';

export interface Credentials {
  /** The Authorization header, if the credentials are not a client certificate. */
  authorization(): Promise<string | undefined>;
  /** The user to act as, from a kubeconfig's `as`. */
  impersonatedUser?: string;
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
  sizeOf?: (trimmed: T) => number;
}

export interface ApplyQuery {
  fieldManager: string;
  force?: 'true';
  dryRun?: 'All';
}

export interface ListResult<T> {
  items: T[];
  resourceVersion: string;
}

/** An error status that a server answered with. */
interface ErrorReply {
  error: ApiError;
  retryAfterMs: number;
}

/** One request, ready to be sent as often as needed. */
interface PreparedRequest {
  method: string;
  path: string;
  options: RequestOptions;
  body: Body | undefined;
}

type ObjectPatch = Partial<Record<'metadata' | 'spec' | 'status' | 'data', unknown>> & { metadata?: object };

const TIMEOUT_MS = 30_000;
const MAX_THROTTLED_TRIES = 5;
const MAX_NO_ROOM_WAIT_MS = 10_000;
const PAGE_SIZE = '500';
const MAX_PAGES = 1000;

/** The fixed cost of handling a watch event, counted as bytes. */
const EVENT_BYTES = 1024;

/** An error may quote the request, and a secret in it can be redacted only if it is not cut off. */
const ERROR_LENGTH = { least: 4096, perCharacterSent: 16 };

/** A string that contains one such character takes two bytes for each of its characters. */
const WIDE = /[\u0100-\uffff]|\\u(?!00)/;

/** Raw JSON to and from one API server. There are no typed models, so no field is dropped. */
export class KubeClient {
  constructor(
    readonly transport: Transport,
    private readonly credentials: Credentials,
    private readonly mayWrite: () => boolean = () => true,
    /** Every workload cluster has a budget. The management cluster has none. */
    readonly budget?: ClusterBudget,
    private readonly cluster: ClusterRole = 'management',
  ) {}

  /** A client on the same connection that asks before each write. */
  writingOnlyIf(mayWrite: () => boolean): KubeClient {
    return new KubeClient(this.transport, this.credentials, mayWrite, this.budget, this.cluster);
  }

  request<T>(method: string, path: string, options: RequestOptions = {}): Promise<T> {
    return this.readWhole(method, path, options, (text) => decode(text, method, path, options) as T);
  }

  /** Resolves to undefined if there is no such object. */
  get<T>(path: string, options?: RequestOptions): Promise<T | undefined> {
    return this.request<T>('GET', path, options).catch(ignoring(404));
  }

  mergePatch<T>(path: string, patch: object, options?: RequestOptions): Promise<T> {
    return this.request('PATCH', path, { ...options, body: patch, contentType: 'application/merge-patch+json' });
  }

  /** A merge patch that fails with 409 if the object has changed since it was read. */
  patchIfUnchanged<T extends KubeObject>(
    path: string,
    read: T,
    patch: ObjectPatch,
    options?: RequestOptions,
  ): Promise<T> {
    const metadata = { ...patch.metadata, resourceVersion: read.metadata.resourceVersion };
    return this.mergePatch(path, { ...patch, metadata }, options);
  }

  /** Fails with 409 or 404 if the object has changed since it was read. */
  async deleteIfUnchanged(path: string, { metadata: { uid, resourceVersion } }: KubeObject): Promise<void> {
    await this.request('DELETE', path, { body: { preconditions: { uid, resourceVersion } } });
  }

  /** Server-side apply, with strict field validation. Resolves to the object's metadata. */
  apply(path: string, body: string | object, query: ApplyQuery): Promise<KubeObject> {
    return this.request('PATCH', path, { ...applyOptions(body, query), metadata: 'object' });
  }

  /** The whole object as a forced apply would leave it. Nothing is written. */
  preview(path: string, body: string, fieldManager: string): Promise<KubeObject> {
    return this.request('PATCH', path, applyOptions(body, { fieldManager, force: 'true', dryRun: 'All' }));
  }

  /** Resolves to false if the object is gone already, or another has taken its name. */
  async delete(path: string, uid: string): Promise<boolean> {
    const body = { preconditions: { uid }, propagationPolicy: 'Background' };
    return (await this.request('DELETE', path, { body }).catch(ignoring(404, 409))) !== undefined;
  }

  /** Resolves to all pages or fails: it never returns part of a list. `trim` shrinks each item as it arrives. */
  list<T, Item = T>(path: string, options: ListOptions<T> = {}, trim?: (item: Item) => T): Promise<ListResult<T>> {
    const { budget } = this;
    return this.withReader(true, options, async (reader: ReplyReader<T>) => {
      const startedAt = performance.now();
      const addItem = (item: JsonObject, text: string, size: number): void => {
        const trimmed = trim ? trim(item as Item) : (item as T);
        reader.addItem(trimmed, options.sizeOf?.(trimmed) ?? size + (budget && WIDE.test(text) ? text.length : 0));
      };
      let next: string | undefined;
      for (let pages = 1; ; pages++) {
        const page = new PageReceiver(addItem);
        const query = { ...options.query, limit: PAGE_SIZE, continue: next };
        await this.send('GET', path, { ...options, query }, reader, page);
        next = page.metadata.continue;
        if (!next) return { items: reader.allItems(), resourceVersion: page.metadata.resourceVersion ?? '' };
        if (!budget) continue;
        if (pages === MAX_PAGES) throw budget.exceed('a list', { fixed: `${MAX_PAGES} pages` });
        if (performance.now() - startedAt > budget.limits.maxListMs) throw budget.exceed('a list', 'maxListMs');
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
    return this.readWhole(method, path, options, (text) => {
      if (isResourcePath(path) && options.accept === undefined) decode(text, method, path, options);
      return text;
    });
  }

  private readWhole<T>(
    method: string,
    path: string,
    options: RequestOptions,
    convert: (text: string) => T,
  ): Promise<T> {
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
    const deadline = performance.now() + (this.budget?.limits.maxListMs ?? 0);
    for (let tries = 1; ; tries++) {
      const reader = new ReplyReader<Item>(this.budget);
      try {
        return await work(reader);
      } catch (error) {
        if (error instanceof RequestError) error.cluster ??= this.cluster;
        if (!(error instanceof NoRoomError) || !mayRepeat || performance.now() > deadline) throw error;
      } finally {
        reader.close();
      }
      await this.wait(backoff(tries + 2, MAX_NO_ROOM_WAIT_MS), signal);
    }
  }

  /** Sends a request, and again after a 401 that newer credentials may mend, or after a 429. */
  private async send<Item>(
    method: string,
    path: string,
    options: RequestOptions,
    reader: ReplyReader<Item>,
    receiver: Receiver,
  ): Promise<void> {
    const request = { method, path: withQuery(path, options.query), options, body: encodeBody(options.body) };
    const patienceMs = Math.min(options.timeoutMs ?? Infinity, this.maxRequestMs);
    const giveUpAt = performance.now() + patienceMs;
    let renewed = false;
    for (let tries = 1; ; tries++) {
      const authorization = await this.credentials.authorization();
      const refusal = await this.sendOnce(request, authorization, reader, receiver);
      if (!refusal) return;
      const { error, retryAfterMs } = refusal;
      if (error.code === 401 && !renewed && (await this.credentials.renew(authorization))) {
        renewed = true;
        continue;
      }
      if (error.code !== 429) throw error;
      if (tries >= MAX_THROTTLED_TRIES || performance.now() + retryAfterMs >= giveUpAt) {
        // As an ApiError this would fail one object only, and the same wait would follow for each of thousands.
        const seconds = patienceMs / 1000;
        throw new ReplyError(`it answers 429 Too Many Requests, past ${MAX_THROTTLED_TRIES} tries or ${seconds} s`);
      }
      await this.wait(retryAfterMs, options.signal);
    }
  }

  /** A successful reply goes to `receiver`. Any other is returned. */
  private async sendOnce<Item>(
    { method, path, options, body }: PreparedRequest,
    authorization: string | undefined,
    reader: ReplyReader<Item>,
    receiver: Receiver,
  ): Promise<ErrorReply | undefined> {
    if (isWrite(method, options)) {
      if (!this.mayWrite()) throw new TransportError('this process may not write');
      this.budget?.noteWrite();
    }
    const { timeoutMs = this.maxRequestMs, signal } = options;
    const headers = buildHeaders(options, authorization, this.credentials.impersonatedUser);
    const overdue = (): Error => this.overdueError(options.timeoutMs);
    let refusal: ErrorReply | undefined;
    await reader.receive(
      this.transport,
      { method, path, headers, body, timeoutMs, overdue, signal },
      (status, head) => {
        if (status < 300) return receiver;
        const retryAfterMs = Math.max(Number(head['retry-after']) || 1, 1) * 1000;
        const maxLength = ERROR_LENGTH.least + ERROR_LENGTH.perCharacterSent * (body?.length ?? 0);
        const piece = (text: string): void => {
          refusal = { error: new ApiError(status, parseJson(text), maxLength), retryAfterMs };
        };
        return { cut: 'whole', piece };
      },
    );
    return refusal;
  }

  private get maxRequestMs(): number {
    return this.budget?.limits.maxRequestMs ?? TIMEOUT_MS;
  }

  /** The error names the flag only if the flag set the deadline. */
  private overdueError(ownTimeoutMs: number | undefined): TransportError {
    if (this.budget && ownTimeoutMs === undefined) {
      return new TransportError(`a reply did not end, and is ${overLimit('maxRequestMs', this.budget.limits)}`);
    }
    return new TransportError(`a reply did not end in ${(ownTimeoutMs ?? TIMEOUT_MS) / 1000} s`);
  }

  /** An abort ends the wait early, and the request that follows then fails. */
  private wait(ms: number, signal = this.transport.signal): Promise<void> {
    return sleep(ms, undefined, { signal, ref: false }).catch(() => undefined);
  }
}

/** Checks one page of a list, and hands on each of its items. */
class PageReceiver implements Receiver {
  readonly cut = 'items';
  metadata: { resourceVersion?: string; continue?: string } = {};
  private itemCount = 0;

  constructor(private readonly onItem: (item: JsonObject, text: string, size: number) => void) {}

  readonly item = (text: string, size: number): void => {
    const item = parseObject(text, 'an item of a list');
    checkNamed(item, 'an item of a list');
    this.onItem(item, text, size);
    this.itemCount++;
  };

  readonly piece = (text: string): void => {
    const list = parseObject(text, 'a list');
    this.metadata = checkMetadata(list, 'a list');
    if (arrayAt(list, 'items', 'a list').length !== this.itemCount) throw malformed('a list', 'an item is no object');
  };
}

function isWrite(method: string, { query }: RequestOptions): boolean {
  return method !== 'GET' && query?.dryRun === undefined;
}

function encodeBody(body: RequestOptions['body']): Body | undefined {
  if (body instanceof Body) return body;
  if (!body) return undefined;
  return new Body(typeof body === 'string' ? body : JSON.stringify(body));
}

function decode(text: string, method: string, path: string, { metadata }: RequestOptions): JsonObject {
  const reply = parseObject(text, 'a reply');
  if (method !== 'DELETE' && isResourcePath(path)) checkMetadata(reply, 'a reply');
  if (metadata === 'list') arrayAt(reply, 'items', 'a list');
  return reply;
}

function applyOptions(body: string | object, query: ApplyQuery): RequestOptions {
  return { body, contentType: 'application/apply-patch+yaml', query: { ...query, fieldValidation: 'Strict' } };
}

function buildHeaders(
  options: RequestOptions,
  authorization: string | undefined,
  impersonatedUser: string | undefined,
): Record<string, string> {
  const headers: Record<string, string> = { 'user-agent': 'outfitter', accept: acceptedTypes(options) };
  if (options.body !== undefined) headers['content-type'] = options.contentType ?? 'application/json';
  if (authorization !== undefined) headers.authorization = authorization;
  if (impersonatedUser !== undefined) headers['impersonate-user'] = impersonatedUser;
  return headers;
}

function acceptedTypes({ metadata, accept }: RequestOptions): string {
  if (!metadata) return accept ?? 'application/json';
  const kind = metadata === 'list' ? 'PartialObjectMetadataList' : 'PartialObjectMetadata';
  return `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`;
}

function withQuery(path: string, query: RequestOptions['query'] = {}): string {
  const parameters = Object.entries(query).filter((entry): entry is [string, string] => entry[1] !== undefined);
  // A watch's path stays in memory. `join` gives one flat string, where `+` would pin each piece of the query.
  return parameters.length > 0 ? [path, new URLSearchParams(parameters).toString()].join('?') : path;
}

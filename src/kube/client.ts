import { StringDecoder } from 'node:string_decoder';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseJson } from '../api/json.js';
import type { KubeObject } from '../api/object.js';
import { ApiError, ignoring, TransportError } from './errors.js';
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
  /** Text is sent as it is. */
  body?: string | object;
  contentType?: string;
  accept?: string;
  /** Ask for the metadata of an object, or of a list's items. */
  metadata?: 'object' | 'list';
  timeoutMs?: number;
  signal?: AbortSignal;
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

const TIMEOUT_MS = 30_000;
const MAX_RESPONSE_BYTES = 128 * 1024 * 1024;
const MAX_THROTTLED_TRIES = 5;
const MAX_RETRY_AFTER_SECONDS = 60;
const PAGE_SIZE = '500';

/** Raw JSON to and from one API server. No model stands between, so no field is dropped. */
export class KubeClient {
  constructor(
    readonly transport: Transport,
    private readonly credentials: Credentials,
    private readonly mayWrite: () => boolean = () => true,
  ) {}

  /** A client on the same connection that asks before each write. */
  writingOnlyIf(mayWrite: () => boolean): KubeClient {
    return new KubeClient(this.transport, this.credentials, mayWrite);
  }

  async request<T>(method: string, path: string, options: RequestOptions = {}): Promise<T> {
    const text = await this.text(method, path, options);
    const decoded = parseJson(text);
    if (typeof decoded !== 'object' || decoded === null) throw new TransportError('the answer is not JSON');
    return decoded as T;
  }

  /** Undefined if there is no such object. */
  get<T>(path: string, options?: RequestOptions): Promise<T | undefined> {
    return this.request<T>('GET', path, options).catch(ignoring(404));
  }

  mergePatch<T>(path: string, patch: object, options?: RequestOptions): Promise<T> {
    return this.request('PATCH', path, { ...options, body: patch, contentType: 'application/merge-patch+json' });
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

  /** All pages, or an error: never a part. `keep` trims each item as its page arrives. */
  async list<T>(path: string, options: RequestOptions = {}, keep: (item: T) => T = (item) => item): Promise<List<T>> {
    const items: T[] = [];
    for (let next: string | undefined; ;) {
      const page = await this.request<{ items: T[] | null; metadata: { resourceVersion: string; continue?: string } }>(
        'GET',
        path,
        { ...options, query: { ...options.query, limit: PAGE_SIZE, continue: next } },
      );
      for (const item of page.items ?? []) items.push(keep(item));
      next = page.metadata.continue;
      if (!next) return { items, resourceVersion: page.metadata.resourceVersion };
    }
  }

  /** Hands each line of a streamed answer to `onLine`, and resolves when the server ends it. */
  async lines(path: string, options: RequestOptions, onLine: (line: string) => void): Promise<void> {
    const decoder = new StringDecoder();
    let pending = '';
    await this.send('GET', path, options, (chunk) => {
      const parts = decoder.write(chunk).split('\n');
      const rest = parts.pop() ?? '';
      for (const part of parts) {
        const line = pending + part;
        pending = '';
        if (line !== '') onLine(line);
      }
      pending += rest;
      if (pending.length > MAX_RESPONSE_BYTES) throw new TransportError('the answer is too large');
    });
  }

  async text(method: string, path: string, options: RequestOptions = {}): Promise<string> {
    const body = new Body();
    await this.send(method, path, options, (chunk) => body.add(chunk));
    return body.text();
  }

  private async send(
    method: string,
    path: string,
    options: RequestOptions,
    onData: (chunk: Buffer) => void,
  ): Promise<void> {
    const { query, timeoutMs = TIMEOUT_MS, signal } = options;
    const body = typeof options.body === 'object' ? JSON.stringify(options.body) : options.body;
    const isWrite = method !== 'GET' && query?.dryRun === undefined;
    let renewed = false;
    for (let tries = 1; ; tries++) {
      const authorization = await this.credentials.authorization();
      if (isWrite && !this.mayWrite()) throw new TransportError('this process may not write');
      const refusal = new Body();
      const answer = { status: 0, retryAfter: NaN };
      await this.transport.send({
        method,
        path: path + queryString(query),
        headers: headersOf(options, authorization),
        body,
        timeoutMs,
        signal,
        head: (status, headers) => Object.assign(answer, { status, retryAfter: Number(headers['retry-after']) }),
        data: (chunk) => (answer.status < 300 ? onData(chunk) : refusal.add(chunk)),
      });
      if (answer.status < 300) return;
      if (answer.status === 401 && !renewed && (await this.credentials.renew(authorization))) renewed = true;
      else if (answer.status === 429 && tries < MAX_THROTTLED_TRIES) {
        const seconds = Math.min(answer.retryAfter || 1, MAX_RETRY_AFTER_SECONDS);
        await sleep(seconds * 1000, undefined, { signal, ref: false });
      } else throw new ApiError(answer.status, parseJson(refusal.text()));
    }
  }
}

class Body {
  private readonly chunks: Buffer[] = [];
  private size = 0;

  add(chunk: Buffer): void {
    this.size += chunk.length;
    if (this.size > MAX_RESPONSE_BYTES) throw new TransportError('the answer is too large');
    this.chunks.push(chunk);
  }

  text(): string {
    return Buffer.concat(this.chunks).toString();
  }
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

function queryString(query: RequestOptions['query'] = {}): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return given.length > 0 ? `?${new URLSearchParams(given).toString()}` : '';
}

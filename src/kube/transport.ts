import { setMaxListeners } from 'node:events';
import { withoutFinalSlashes } from '../lib/urls.js';
import {
  dial,
  Http1Channel,
  Http2Channel,
  type Channel,
  type ChannelRequest,
  type PendingRequest,
  type ResponseSink,
  type TlsOptions,
} from './channel.js';
import { ReplyError, TransportError, transportError } from './errors.js';
import type { Tunnels } from './tunnel.js';

export interface TransportOptions {
  /** The URL may have a path prefix. */
  server: URL;
  tls: () => TlsOptions;
  /** The connection broke, or a request got no answer. */
  onTrouble?: () => void;
  pingMs?: number;
  /** How long a new connection may be silent before another is tried beside it. */
  redialMs?: number;
  /** Absent: no proxy is used. */
  tunnels?: Tunnels;
}

/** Lets the reader of a reply slow it down or end it. */
export interface ReplyControl extends Pick<PendingRequest, 'pause' | 'resume'> {
  fail(error: Error): void;
}

export interface Exchange extends ChannelRequest, Pick<ResponseSink, 'head' | 'data'> {
  timeoutMs: number;
  /** The error for a reply that has begun but does not end in time. */
  overdue?: () => Error;
  signal?: AbortSignal;
  sent?: (control: ReplyControl) => void;
}

/** HTTP to one API server, on one connection that is opened when it is needed and again after it breaks. */
export class Transport {
  private readonly closing = new AbortController();
  /** `current`, and any older channel that the server is still draining. */
  private readonly channels = new Set<Channel>();
  private current: Channel | undefined;
  private opening: Promise<Channel> | undefined;

  constructor(private readonly options: TransportOptions) {
    setMaxListeners(0, this.closing.signal);
  }

  /** Whether the connection is checked with pings. Without them, only a timeout shows that it has died. */
  get pinged(): boolean {
    return this.current?.multiplexed ?? false;
  }

  /** For reaching other API servers by the same proxy settings. */
  get tunnels(): Tunnels | undefined {
    return this.options.tunnels;
  }

  /** Aborts on `close`. */
  get signal(): AbortSignal {
    return this.closing.signal;
  }

  get closed(): boolean {
    return this.closing.signal.aborted;
  }

  /** Resolves when the whole response has gone to `exchange`. Throws a TransportError, or what `exchange` threw. */
  send(exchange: Exchange): Promise<void> {
    return this.sendOnce(exchange, true).catch((error: unknown) => {
      const isTrouble = error instanceof TransportError && !(error instanceof ReplyError);
      if (isTrouble && !this.closed && !exchange.signal?.aborted) this.options.onTrouble?.();
      throw error;
    });
  }

  /** Drops the connection, so that the next request presents the latest TLS credentials. */
  reconnect(): void {
    for (const channel of this.channels) channel.close();
    this.channels.clear();
    this.current = undefined;
  }

  close(): void {
    this.closing.abort();
    this.reconnect();
  }

  private async open(): Promise<Channel> {
    const { server, tls, onTrouble, redialMs, pingMs = 10_000 } = this.options;
    const tunnel = this.tunnels?.(server);
    const socket = await dial(server, tls(), this.closing.signal, { redialMs, tunnel });
    if (socket.alpnProtocol !== 'h2' || this.closed) socket.destroy();
    if (this.closed) throw new TransportError('the connection was closed');
    const channel: Channel = socket.destroyed
      ? new Http1Channel(server, tls, tunnel)
      : new Http2Channel(server, socket, pingMs, () => this.channels.delete(channel) && onTrouble?.());
    this.channels.add(channel);
    return (this.current = channel);
  }

  private async sendOnce(exchange: Exchange, mayRepeat: boolean): Promise<void> {
    const channel = this.current?.usable
      ? this.current
      : await (this.opening ??= this.open().finally(() => (this.opening = undefined)));
    const { method, headers, body, timeoutMs, signal } = exchange;
    const path = withoutFinalSlashes(this.options.server.pathname) + exchange.path;
    return new Promise((resolve, reject) => {
      let settled = false;
      let answered = false;
      let sent: PendingRequest | undefined;
      const settle = (result: 'sent' | 'unsent' | Error): void => {
        if (settled) return;
        settled = true;
        clearTimeout(timer);
        signal?.removeEventListener('abort', abort);
        if (result !== 'sent') sent?.cancel();
        if (result instanceof Error) reject(result);
        else resolve(result === 'unsent' ? this.sendOnce(exchange, false) : undefined);
      };
      const deliver = (work: () => void): void => {
        answered = true;
        try {
          if (!settled) work();
        } catch (error) {
          settle(error as Error);
        }
      };
      const abort = (): void => settle(new TransportError('the request was cancelled'));
      const late = (): Error =>
        (answered ? exchange.overdue?.() : undefined) ?? new TransportError(`no answer in ${timeoutMs / 1000} s`);
      const timer = setTimeout(() => settle(late()), timeoutMs);
      signal?.addEventListener('abort', abort);
      if (signal?.aborted) return abort();
      try {
        sent = channel.send(
          { method, path, headers, body },
          {
            head: (status, head) => deliver(() => exchange.head(status, head)),
            data: (chunk) => deliver(() => exchange.data(chunk)),
            end: () => settle('sent'),
            fail: (error, unsent) => settle(unsent && mayRepeat && !answered ? 'unsent' : transportError(error)),
          },
        );
        exchange.sent?.({ ...sent, fail: settle });
      } catch (error) {
        settle(mayRepeat ? 'unsent' : transportError(error));
      }
    });
  }
}

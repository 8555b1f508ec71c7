import { setMaxListeners } from 'node:events';
import type { IncomingHttpHeaders } from 'node:http';
import { withoutFinalSlashes } from '../lib/urls.js';
import {
  Http1Channel,
  Http2Channel,
  type Channel,
  type ChannelRequest,
  type PendingRequest,
  type ResponseSink,
} from './channel.js';
import { dial, type TlsOptions } from './dial.js';
import { ReplyError, transportError, TransportError } from './errors.js';
import type { Tunnels } from './tunnel.js';

export interface TransportOptions {
  /** The URL may have a path prefix. */
  server: URL;
  tls: () => TlsOptions;
  /** Called when the connection broke, or a request got no answer. */
  onTrouble?: () => void;
  pingMs?: number;
  /** How long a new connection may be silent before another is tried beside it. */
  redialMs?: number;
  /** Without tunnels, no proxy is used. */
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

  /** The proxy settings, for reaching other API servers in the same way. */
  get tunnels(): Tunnels | undefined {
    return this.options.tunnels;
  }

  /** A signal that aborts when the transport is closed. */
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
    const onClose = (): void => {
      if (this.channels.delete(channel)) onTrouble?.();
    };
    const channel: Channel = socket.destroyed
      ? new Http1Channel(server, tls, tunnel)
      : new Http2Channel(server, socket, pingMs, onClose);
    this.channels.add(channel);
    this.current = channel;
    return channel;
  }

  /** Requests that need a connection at the same time share one attempt to open it. */
  private openShared(): Promise<Channel> {
    this.opening ??= this.open().finally(() => (this.opening = undefined));
    return this.opening;
  }

  /** A request that the server did not get to act on is sent once more. */
  private async sendOnce(exchange: Exchange, mayRepeat: boolean): Promise<void> {
    const channel = this.current?.usable ? this.current : await this.openShared();
    const path = withoutFinalSlashes(this.options.server.pathname) + exchange.path;
    const outcome = await new Promise<SendOutcome>((resolve) => {
      new RequestAttempt(exchange, mayRepeat, resolve).start(channel, path);
    });
    if (outcome.type === 'failed') throw outcome.error;
    if (outcome.type === 'unsent') await this.sendOnce(exchange, false);
  }
}

type SendOutcome = { type: 'answered' } | { type: 'unsent' } | { type: 'failed'; error: Error };

/** One try at an exchange. It ends once: with the reply's end, a failure, the deadline or an abort. */
class RequestAttempt implements ResponseSink {
  private state: 'waiting' | 'receiving' | 'ended' = 'waiting';
  private pending: PendingRequest | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly exchange: Exchange,
    private readonly mayRepeat: boolean,
    private readonly onEnd: (outcome: SendOutcome) => void,
  ) {}

  start(channel: Channel, path: string): void {
    const { method, headers, body, timeoutMs, signal } = this.exchange;
    this.timer = setTimeout(() => this.failWith(this.timeoutError()), timeoutMs);
    signal?.addEventListener('abort', this.abort);
    if (signal?.aborted) return this.abort();
    try {
      this.pending = channel.send({ method, path, headers, body }, this);
      this.exchange.sent?.({ ...this.pending, fail: (error) => this.failWith(error) });
    } catch (error) {
      this.fail(error, true);
    }
  }

  head(status: number, headers: IncomingHttpHeaders): void {
    this.deliver(() => this.exchange.head(status, headers));
  }

  data(chunk: Buffer): void {
    this.deliver(() => this.exchange.data(chunk));
  }

  end(): void {
    this.finish({ type: 'answered' });
  }

  fail(error: unknown, unsent?: boolean): void {
    if (unsent && this.mayRepeat && this.state === 'waiting') this.finish({ type: 'unsent' });
    else this.failWith(transportError(error));
  }

  private readonly abort = (): void => this.failWith(new TransportError('the request was cancelled'));

  private deliver(handOver: () => void): void {
    if (this.state === 'ended') return;
    this.state = 'receiving';
    try {
      handOver();
    } catch (error) {
      this.failWith(error as Error);
    }
  }

  private timeoutError(): Error {
    const { overdue, timeoutMs } = this.exchange;
    if (this.state === 'receiving' && overdue) return overdue();
    return new TransportError(`no answer in ${timeoutMs / 1000} s`);
  }

  private failWith(error: Error): void {
    this.finish({ type: 'failed', error });
  }

  private finish(outcome: SendOutcome): void {
    if (this.state === 'ended') return;
    this.state = 'ended';
    clearTimeout(this.timer);
    this.exchange.signal?.removeEventListener('abort', this.abort);
    if (outcome.type !== 'answered') this.pending?.cancel();
    this.onEnd(outcome);
  }
}

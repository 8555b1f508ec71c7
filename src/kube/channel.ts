// HTTP/1.1 and HTTP/2 behind one interface, so that the transport need not know which a server speaks.
import { setMaxListeners } from 'node:events';
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { connect as connectHttp2, constants, type ClientHttp2Session } from 'node:http2';
import { Agent, request as httpsRequest } from 'node:https';
import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import type { Body } from './body.js';
import { dial, socketOptions, type TlsOptions } from './dial.js';
import { TransportError } from './errors.js';
import type { Tunnel } from './tunnel.js';

/** What a server may send on one HTTP/2 stream ahead of its reader. */
export const STREAM_WINDOW_BYTES = 1024 * 1024;
const SESSION_WINDOW_BYTES = 4 * STREAM_WINDOW_BYTES;

export interface ChannelRequest {
  method: string;
  path: string;
  headers: Record<string, string>;
  body?: Body;
}

export interface ResponseSink {
  head(status: number, headers: IncomingHttpHeaders): void;
  data(chunk: Buffer): void;
  end(): void;
  /** `unsent` says that the server did not get to act on the request, so that it is safe to send again. */
  fail(error: unknown, unsent?: boolean): void;
}

export interface PendingRequest {
  pause(): void;
  resume(): void;
  cancel(): void;
}

/** A way to send requests to one server, in one version of HTTP. */
export interface Channel {
  readonly multiplexed: boolean;
  /** False once the channel takes no new requests. Requests under way may still finish. */
  readonly usable: boolean;
  send(request: ChannelRequest, sink: ResponseSink): PendingRequest;
  close(): void;
}

/** For an endpoint that does not speak HTTP/2: a connection for each request under way, reused for the next. */
export class Http1Channel implements Channel {
  readonly multiplexed = false;
  readonly usable = true;
  private readonly agent = new Agent({ keepAlive: true, maxFreeSockets: 8, timeout: 30_000 });
  private readonly closing = new AbortController();

  constructor(
    private readonly server: URL,
    private readonly tls: () => TlsOptions,
    tunnel?: Tunnel,
  ) {
    if (!tunnel) return;
    const { signal } = this.closing;
    setMaxListeners(0, signal);
    this.agent.createConnection = (_options, callback): undefined => {
      // Node.js always gives the callback, and takes an error without a socket.
      const done = callback as (error: Error | null, socket?: Socket) => void;
      dial(server, tls(), signal, { tunnel, protocols: ['http/1.1'] }).then((socket) => done(null, socket), done);
    };
  }

  send({ method, path, headers, body }: ChannelRequest, sink: ResponseSink): PendingRequest {
    const request = httpsRequest({
      ...socketOptions(this.server, this.tls()),
      agent: this.agent,
      method,
      path,
      headers: body ? { ...headers, 'content-length': body.bytes } : headers,
    });
    let reply: IncomingMessage | undefined;
    request.on('response', (response) => {
      reply = response;
      sink.head(response.statusCode ?? 0, response.headers);
      response.on('data', (chunk: Buffer) => sink.data(chunk));
      response.on('end', () => sink.end());
      response.on('error', (error) => sink.fail(error));
    });
    // The server may close an idle connection just as it is used again.
    request.on('error', (error) => sink.fail(error, request.reusedSocket && method === 'GET'));
    if (body) body.writeTo(request);
    else request.end();
    return { pause: () => reply?.pause(), resume: () => reply?.resume(), cancel: () => request.destroy() };
  }

  close(): void {
    this.closing.abort();
    this.agent.destroy();
  }
}

/** All requests and watches on one connection. Past the server's limit of streams, Node.js queues them. */
export class Http2Channel implements Channel {
  readonly multiplexed = true;
  private readonly session: ClientHttp2Session;
  private failure: unknown;

  constructor(
    server: URL,
    private readonly socket: TLSSocket,
    pingMs: number,
    onClose: () => void,
  ) {
    this.session = connectHttp2(server.origin, {
      createConnection: () => socket,
      settings: { enablePush: false, initialWindowSize: STREAM_WINDOW_BYTES },
      // In MiB. What waits to be sent or read counts, and the default of 10 would refuse new requests too soon.
      maxSessionMemory: 256,
    });
    this.session.once('connect', () => this.session.setLocalWindowSize(SESSION_WINDOW_BYTES));
    this.session.on('error', (error: Error) => (this.failure ??= error));
    const pinger = this.startPinging(pingMs);
    this.session.once('close', () => {
      clearInterval(pinger);
      onClose();
    });
  }

  get usable(): boolean {
    return !this.session.closed && !this.session.destroyed;
  }

  send({ method, path, headers, body }: ChannelRequest, sink: ResponseSink): PendingRequest {
    const stream = this.session.request({ ':method': method, ':path': path, ...headers }, { endStream: !body });
    let answered = false;
    let ended = false;
    const cut = (): void => {
      if (ended) return;
      const refused = stream.rstCode === constants.NGHTTP2_REFUSED_STREAM;
      sink.fail(this.failure ?? new TransportError('the connection was cut'), refused);
    };
    stream.on('response', (head) => {
      answered = true;
      sink.head(head[':status'] ?? 0, head);
      // Listen only from here on: on a busy connection, Node.js can emit a body's first chunk ahead of its head.
      stream.on('data', (chunk: Buffer) => sink.data(chunk));
    });
    // A stream that was reset ends too.
    stream.on('end', () => {
      ended = answered && !stream.rstCode && !this.session.destroyed;
      if (ended) sink.end();
      else cut();
    });
    stream.on('error', cut).on('close', cut);
    body?.writeTo(stream);
    return {
      pause: () => stream.pause(),
      resume: () => stream.resume(),
      // A paused stream would never free what it has buffered.
      cancel: () => stream.resume().close(constants.NGHTTP2_CANCEL),
    };
  }

  close(): void {
    this.session.destroy();
    this.socket.destroy();
  }

  /** Only a ping shows that a connection which carries nothing but quiet watches has died. Every other tick sends one. */
  private startPinging(pingMs: number): NodeJS.Timeout {
    let unanswered = false;
    let lastRead = -1;
    let ticks = 0;
    return setInterval(() => {
      const read = this.socket.bytesRead;
      if (unanswered && read === lastRead) {
        this.failure ??= new TransportError('the server stopped answering');
        this.close();
      } else if (!unanswered && ++ticks % 2 === 0 && !this.session.destroyed) {
        unanswered = true;
        this.session.ping((error) => (unanswered = error !== null));
      }
      lastRead = read;
    }, pingMs);
  }
}

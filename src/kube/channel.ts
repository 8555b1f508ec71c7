import { setMaxListeners } from 'node:events';
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { connect as connectHttp2, constants, type ClientHttp2Session } from 'node:http2';
import { Agent, request as httpsRequest } from 'node:https';
import { isIP, type Socket } from 'node:net';
import { checkServerIdentity, connect, type ConnectionOptions, type TLSSocket } from 'node:tls';
import { bareHost } from '../runtime/proxy.js';
import type { Body } from './body.js';
import { TlsError, TransportError, transportError } from './errors.js';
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
  /** False once it takes no new requests. Those under way may still finish. */
  readonly usable: boolean;
  send(request: ChannelRequest, sink: ResponseSink): PendingRequest;
  close(): void;
}

/** For an endpoint that does not speak HTTP/2: a connection for each request under way, kept for the next. */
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
      headers: { ...headers, ...(body && { 'content-length': body.bytes }) },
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
    const pinger = this.keepPinging(pingMs);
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
    let [answered, ended] = [false, false];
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
      // A stream that is paused would keep what it has buffered.
      cancel: () => stream.resume().close(constants.NGHTTP2_CANCEL),
    };
  }

  close(): void {
    this.session.destroy();
    this.socket.destroy();
  }

  /** Only a ping shows that a connection which carries nothing but quiet watches has died. One is sent at every other tick. */
  private keepPinging(pingMs: number): NodeJS.Timeout {
    let unanswered = false;
    let [lastRead, ticks] = [-1, 0];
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

export type TlsOptions = Pick<
  ConnectionOptions,
  'ca' | 'cert' | 'key' | 'secureContext' | 'servername' | 'rejectUnauthorized'
>;

const DIAL_SECONDS = 5;
export const REDIAL_MS = 750;

/** As in kubectl, each certificate in `ca` is trusted by itself, though it may be an intermediate whose root is absent. */
export function trusting(ca: TlsOptions['ca']): Pick<ConnectionOptions, 'ca' | 'allowPartialTrustChain'> {
  return { ca, allowPartialTrustChain: ca !== undefined };
}

export function socketOptions(server: URL, tls: TlsOptions): ConnectionOptions & { host: string; port: number } {
  const host = bareHost(server);
  const name = tls.servername || host;
  // An address is not allowed as a server name, but the certificate must still be for it.
  const servername = isIP(name) ? '' : name;
  const options = { ...tls, ...trusting(tls.ca), host, port: Number(server.port || 443), servername };
  if (servername || name === host) return options;
  return { ...options, checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate) };
}

export interface DialOptions {
  redialMs?: number;
  tunnel?: Tunnel;
  /** The versions of HTTP to offer. */
  protocols?: string[];
}

/**
 * Opens a TLS connection. A load balancer with no backend yet accepts a connection and never answers, so while the first
 * attempt is silent a second runs beside it, restarted every `redialMs`. The first stays, for networks that are just slow.
 */
export function dial(server: URL, tls: TlsOptions, signal: AbortSignal, options: DialOptions = {}): Promise<TLSSocket> {
  const { redialMs = REDIAL_MS, tunnel, protocols = ['h2', 'http/1.1'] } = options;
  return new Promise((resolve, reject) => {
    const tries: AbortController[] = [];
    const settle = (result: TLSSocket | TransportError, winner?: AbortController): void => {
      clearInterval(redial);
      clearTimeout(deadline);
      signal.removeEventListener('abort', abort);
      for (const one of tries.splice(0)) if (one !== winner) one.abort();
      if (result instanceof TransportError) reject(result);
      else resolve(result);
    };
    const attempt = (): void => {
      if (tries.length > 1) tries.pop()?.abort();
      const one = new AbortController();
      tries.push(one);
      handshake({ ...socketOptions(server, tls), ALPNProtocols: alpnOf(protocols) }, tunnel, one.signal).then(
        (socket) => tries.includes(one) && settle(socket, one),
        (error: unknown) => tries.includes(one) && settle(transportError(error)),
      );
    };
    const abort = (): void => settle(new TransportError('the connection was closed'));
    const redial = setInterval(attempt, redialMs);
    const silence = `no answer in ${DIAL_SECONDS} s${tunnel ? ` through the proxy ${tunnel.proxy}` : ''}`;
    const deadline = setTimeout(() => settle(new TransportError(silence)), DIAL_SECONDS * 1000);
    signal.addEventListener('abort', abort);
    if (signal.aborted) abort();
    else attempt();
  });
}

/** In the wire format. Node.js would copy a list or a Buffer into its pool, and each socket would keep 8 KiB of that alive. */
function alpnOf(protocols: string[]): DataView {
  const bytes = new TextEncoder().encode(protocols.map((name) => String.fromCharCode(name.length) + name).join(''));
  return new DataView(bytes.buffer);
}

/** One attempt. When `signal` aborts, the socket is destroyed, even if it has connected. */
async function handshake(
  options: ConnectionOptions,
  tunnel: Tunnel | undefined,
  signal: AbortSignal,
): Promise<TLSSocket> {
  const carrier = tunnel && (await tunnel.open(signal));
  if (signal.aborted) carrier?.destroy();
  signal.throwIfAborted();
  signal.addEventListener('abort', () => carrier?.destroy());
  const socket = connect({ ...options, socket: carrier }).setNoDelay(true);
  return new Promise((resolve, reject) => {
    signal.addEventListener('abort', () => socket.destroy());
    socket.once('secureConnect', () => resolve(socket));
    socket.on('error', (error: NodeJS.ErrnoException) => {
      // A certificate for another name has passed the check against the CA.
      const isUntrusted = socket.authorizationError && error.code !== 'ERR_TLS_CERT_ALTNAME_INVALID';
      reject(isUntrusted ? new TlsError(error.message) : error);
    });
  });
}

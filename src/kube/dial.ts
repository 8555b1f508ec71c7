// Opens TLS connections to API servers, directly or through a proxy's tunnel.
import { isIP } from 'node:net';
import { checkServerIdentity, connect, type ConnectionOptions, type TLSSocket } from 'node:tls';
import { bareHost } from '../runtime/proxy.js';
import { TlsError, transportError, TransportError } from './errors.js';
import type { Tunnel } from './tunnel.js';

export type TlsOptions = Pick<
  ConnectionOptions,
  'ca' | 'cert' | 'key' | 'secureContext' | 'servername' | 'rejectUnauthorized'
>;

const DIAL_SECONDS = 5;
export const REDIAL_MS = 750;

/** As in kubectl, each certificate in `ca` is trusted by itself, though it may be an intermediate whose root is absent. */
export function trustOptions(ca: TlsOptions['ca']): Pick<ConnectionOptions, 'ca' | 'allowPartialTrustChain'> {
  return { ca, allowPartialTrustChain: ca !== undefined };
}

export function socketOptions(server: URL, tls: TlsOptions): ConnectionOptions & { host: string; port: number } {
  const host = bareHost(server);
  const name = tls.servername || host;
  // An address is not allowed as a server name, but the certificate must still be for it.
  const servername = isIP(name) ? '' : name;
  const options = { ...tls, ...trustOptions(tls.ca), host, port: Number(server.port || 443), servername };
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
    const attempts: AbortController[] = [];
    const settle = (result: TLSSocket | TransportError, winner?: AbortController): void => {
      clearInterval(redial);
      clearTimeout(deadline);
      signal.removeEventListener('abort', abort);
      for (const other of attempts.splice(0)) if (other !== winner) other.abort();
      if (result instanceof TransportError) reject(result);
      else resolve(result);
    };
    const startAttempt = (): void => {
      if (attempts.length > 1) attempts.pop()?.abort();
      const current = new AbortController();
      attempts.push(current);
      handshake(
        { ...socketOptions(server, tls), ALPNProtocols: encodeProtocols(protocols) },
        tunnel,
        current.signal,
      ).then(
        (socket) => attempts.includes(current) && settle(socket, current),
        (error: unknown) => attempts.includes(current) && settle(transportError(error)),
      );
    };
    const abort = (): void => settle(new TransportError('the connection was closed'));
    const redial = setInterval(startAttempt, redialMs);
    const silence = `no answer in ${DIAL_SECONDS} s${tunnel ? ` through the proxy ${tunnel.proxy}` : ''}`;
    const deadline = setTimeout(() => settle(new TransportError(silence)), DIAL_SECONDS * 1000);
    signal.addEventListener('abort', abort);
    if (signal.aborted) abort();
    else startAttempt();
  });
}

/** ALPN's wire format. Node.js would copy a list or a Buffer into its pool, and each socket would pin 8 KiB of that. */
function encodeProtocols(protocols: string[]): DataView {
  const bytes = new TextEncoder().encode(protocols.map((name) => String.fromCharCode(name.length) + name).join(''));
  return new DataView(bytes.buffer);
}

/** Makes one attempt to connect. When `signal` aborts, the socket is destroyed, even if it has connected. */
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

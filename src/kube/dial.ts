import { isIP } from 'node:net';
import { connect, type ConnectionOptions, type TLSSocket } from 'node:tls';
import { TransportError, transportError } from './errors.js';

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

export function socketOptions(server: URL, tls: TlsOptions): TlsOptions & { host: string; port: number } {
  const host = server.hostname.replace(/^\[|\]$/g, '');
  // An address is not allowed as a server name.
  const servername = tls.servername ?? (isIP(host) ? '' : host);
  return { ...tls, ...trusting(tls.ca), host, port: Number(server.port || 443), servername };
}

/**
 * Opens a TLS connection. A load balancer with no backend yet accepts a connection and never answers, so while the first
 * attempt is silent a second runs beside it, restarted every `redialMs`. The first stays, for networks that are just slow.
 */
export function dial(server: URL, tls: TlsOptions, signal: AbortSignal, redialMs = REDIAL_MS): Promise<TLSSocket> {
  return new Promise((resolve, reject) => {
    const tries: TLSSocket[] = [];
    const settle = (result: TLSSocket | TransportError): void => {
      clearInterval(redial);
      clearTimeout(deadline);
      signal.removeEventListener('abort', abort);
      for (const socket of tries.splice(0)) if (socket !== result) socket.destroy();
      if (result instanceof TransportError) reject(result);
      else resolve(result);
    };
    const attempt = (): void => {
      if (tries.length > 1) tries.pop()?.destroy();
      try {
        const socket = connect({ ...socketOptions(server, tls), ALPNProtocols: ['h2', 'http/1.1'] });
        socket.setNoDelay(true);
        socket.once('secureConnect', () => settle(socket));
        socket.on('error', (error) => tries.includes(socket) && settle(transportError(error)));
        tries.push(socket);
      } catch (error) {
        settle(transportError(error));
      }
    };
    const abort = (): void => settle(new TransportError('the connection was closed'));
    const redial = setInterval(attempt, redialMs);
    const deadline = setTimeout(
      () => settle(new TransportError(`no answer in ${DIAL_SECONDS} s`)),
      DIAL_SECONDS * 1000,
    );
    signal.addEventListener('abort', abort);
    if (signal.aborted) abort();
    else attempt();
  });
}

import { request as httpRequest, STATUS_CODES } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { isIP, type Socket } from 'node:net';
import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import { bareHost, proxyAuthorization, ProxySettingError, ProxySettings } from '../runtime/proxy.js';
import { transportError, TransportError } from './errors.js';

/** The way to one API server through a proxy. */
export interface Tunnel {
  /** The proxy's host and port, for messages. */
  proxy: string;
  /** Resolves to a new connection to the server. Throws a TransportError. */
  open(signal: AbortSignal): Promise<Socket>;
}

/** Gives the tunnel to a server, or undefined if the server is reached directly. */
export type Tunnels = (server: URL) => Tunnel | undefined;

export interface TunnelOptions {
  /** The in-cluster address, which no proxy outside the cluster could reach. */
  except?: URL;
  /** Extra CA certificates, for a proxy with an https URL. */
  authority?: string;
}

/** Follows HTTPS_PROXY and NO_PROXY. Throws a ProxySettingError if HTTPS_PROXY cannot be used. */
export function tunnelsFromEnv(env: NodeJS.ProcessEnv, { except, authority }: TunnelOptions = {}): Tunnels {
  const settings = new ProxySettings(env);
  const proxy = settings.proxyOf('https');
  if (!proxy) return () => undefined;
  if (proxy.protocol === 'socks5:')
    throw new ProxySettingError('for API servers, HTTPS_PROXY must be an http or https proxy, and not SOCKS');
  const trusted =
    proxy.protocol === 'https:' && authority
      ? createSecureContext({ ca: [authority, ...rootCertificates] })
      : undefined;
  return (server) => {
    if (server.origin === except?.origin || settings.isDirect(server)) return undefined;
    return { proxy: proxy.host, open: (signal) => connectThrough(proxy, trusted, server, signal) };
  };
}

function connectThrough(
  proxy: URL,
  secureContext: SecureContext | undefined,
  server: URL,
  signal: AbortSignal,
): Promise<Socket> {
  const host = bareHost(proxy);
  const target = `${server.hostname}:${server.port || 443}`;
  const authorization = proxyAuthorization(proxy);
  const options = {
    host,
    port: proxy.port || undefined,
    // Otherwise Node.js would expect the proxy to have a certificate for the name in the Host header.
    servername: isIP(host) ? '' : host,
    secureContext,
    method: 'CONNECT',
    path: target,
    headers: authorization ? { host: target, 'proxy-authorization': authorization } : { host: target },
    agent: false,
    signal,
  };
  return new Promise((resolve, reject) => {
    const fail = (cause: string): void => reject(new TransportError(`the proxy ${proxy.host} ${cause}`));
    const request = (proxy.protocol === 'https:' ? httpsRequest : httpRequest)(options);
    request.on('error', (error) => fail(`fails: ${transportError(error).message}`));
    request.on('connect', ({ statusCode = 0 }, socket) => {
      // The TLS socket on top of this socket reports its errors.
      socket.on('error', () => undefined);
      if (statusCode >= 200 && statusCode < 300) return resolve(socket.setNoDelay(true));
      socket.destroy();
      fail(`answers ${statusCode} ${STATUS_CODES[statusCode] ?? ''}`.trim());
    });
    request.end();
  });
}

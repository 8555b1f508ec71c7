import type { ConnectionOptions } from 'node:tls';
import type { Dispatcher } from 'undici';
import { proxyAuthorization } from './proxy.js';

export interface DispatcherOptions {
  proxyFor: (server: URL) => URL | undefined;
  /** The TLS options for the servers. */
  tls?: ConnectionOptions;
  /** The TLS options for a proxy with an https URL. */
  proxyTls?: ConnectionOptions;
}

/** An undici dispatcher for downloads. It chooses a proxy for each server, so also after a redirect. Destroy it after use. */
export async function openDispatcher({ proxyFor, tls, proxyTls }: DispatcherOptions): Promise<Dispatcher> {
  const { Agent, Pool, ProxyAgent } = await import('undici');
  return new Agent({
    factory(origin) {
      const proxy = proxyFor(new URL(origin));
      if (!proxy) return new Pool(origin, { connect: tls });
      return new ProxyAgent({ uri: proxy.href, token: proxyAuthorization(proxy), requestTls: tls, proxyTls });
    },
  });
}

// Downloads over HTTP. A login goes to the scheme, host and port that it is for, and never where a redirect leads.
import { STATUS_CODES, type IncomingHttpHeaders } from 'node:http';
import type { Dispatcher } from 'undici';
import { overLimit, type Limits } from '../../api/limits.js';
import { transportError } from '../../kube/errors.js';
import { InputError } from '../../manifests/errors.js';
import { openDispatcher } from '../../runtime/dispatcher.js';
import { ProxySettings } from '../../runtime/proxy.js';
import { trustedAuthorities, type FetchOptions, type RemoteAccess } from './access.js';

export interface HttpRequest {
  url: URL;
  /** The kind of server decides which proxy is used. */
  server: 'repository' | 'registry' | 'inCluster';
  /** Only the CA and the client certificate are taken from this. */
  tls?: RemoteAccess;
  /** The Authorization header, which is sent to the origin of `url` alone. */
  authorization?: string;
  accept?: string;
  /** A form makes the request a POST, which follows no redirect. */
  form?: Record<string, string>;
}

export interface HttpReply {
  body: Buffer;
  headers: IncomingHttpHeaders;
}

const MAX_REDIRECTS = 10;

/** A server's answer other than 200 or a redirect. `origin` is the server that gave it, after any redirects. */
export class HttpRefusal extends InputError {
  constructor(
    asked: URL,
    readonly origin: string,
    readonly status: number,
    readonly headers: IncomingHttpHeaders,
  ) {
    super(`${asked.pathname} answers ${status} ${STATUS_CODES[status] ?? ''}`);
  }
}

/** Throws an InputError. */
export async function download(asked: HttpRequest, { limits, programs, authority }: FetchOptions): Promise<HttpReply> {
  const { server, tls = {} } = asked;
  const { request } = await import('undici');
  const proxies = new ProxySettings(programs.inherited);
  const dispatcher = await openDispatcher({
    proxyFor: (address) => chooseProxy(proxies, server, address),
    tls: {
      ca: trustedAuthorities(tls, authority),
      cert: tls['tls.crt'],
      key: tls['tls.key'],
      allowPartialTrustChain: true,
    },
    proxyTls: { ca: trustedAuthorities({}, authority) },
  });
  const overdue = AbortSignal.timeout(limits.maxFetchMs);
  const signal = AbortSignal.any([overdue, programs.signal]);
  // A request does not heed its signal while it waits for a proxy's answer to CONNECT.
  const end = (): void => void dispatcher.destroy();
  signal.addEventListener('abort', end);
  try {
    return await followRedirects(asked, limits, (address) =>
      request(address, { dispatcher, signal, ...requestOptions(asked, address) }),
    );
  } catch (error) {
    if (error instanceof InputError) throw error;
    throw new InputError(overdue.aborted ? overLimit('maxFetchMs', limits) : transportError(error).message);
  } finally {
    signal.removeEventListener('abort', end);
    await dispatcher.destroy();
  }
}

async function followRedirects(
  { url, form }: HttpRequest,
  limits: Limits,
  send: (address: URL) => Promise<Dispatcher.ResponseData>,
): Promise<HttpReply> {
  let address = url;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const { statusCode, headers, body } = await send(address);
    if (statusCode === 200) return { body: await readAll(body, limits), headers };
    await body.dump();
    if (statusCode >= 400 || form || typeof headers.location !== 'string')
      throw new HttpRefusal(url, address.origin, statusCode, headers);
    address = new URL(headers.location, address);
  }
  throw new InputError(`${url.pathname} redirects more than ${MAX_REDIRECTS} times`);
}

/** What is sent to `address`, which is the request's own URL or one that it was redirected to. */
function requestOptions(
  { url, authorization, accept, form }: HttpRequest,
  address: URL,
): Pick<Dispatcher.RequestOptions, 'method' | 'body' | 'headers'> {
  return {
    method: form ? 'POST' : 'GET',
    body: form && new URLSearchParams(form).toString(),
    headers: {
      'user-agent': 'outfitter',
      accept,
      authorization: address.origin === url.origin ? authorization : undefined,
      'content-type': form && 'application/x-www-form-urlencoded',
    },
  };
}

function chooseProxy(proxies: ProxySettings, server: HttpRequest['server'], address: URL): URL | undefined {
  if (server === 'inCluster' || proxies.isDirect(address)) return undefined;
  // Unlike Go, chart repositories use HTTP_PROXY for https URLs too, if there is no HTTPS_PROXY.
  return proxies.proxyFor(address) ?? (server === 'repository' ? proxies.proxyOf('http') : undefined);
}

async function readAll(body: AsyncIterable<Buffer>, limits: Limits): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > limits.maxSourceBytes) throw new InputError(overLimit('maxSourceBytes', limits));
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

// Posts one message. The receiver's address is its login, so no result of this has any part of it, or of the answer's body.
import { createHmac } from 'node:crypto';
import { STATUS_CODES } from 'node:http';
import { unescape } from 'node:querystring';
import { durationText } from '../api/duration.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import { transportError } from '../kube/errors.js';
import { openDispatcher } from '../runtime/dispatcher.js';
import { ProxySettings } from '../runtime/proxy.js';
import type { Track } from '../runtime/dependencies.js';
import type { Notifier } from '../api/notifier.js';
import type { DataObjects } from '../sources/data/data-objects.js';
import { trustedAuthorities, type FetchOptions } from '../sources/remote/access.js';

export interface Receiver {
  url: URL;
  token?: string;
  'ca.crt'?: string;
}

export type Delivery = { outcome: 'taken' } | { outcome: 'failed'; cause: string; retryAfterMs?: number };

const MAX_RETRY_AFTER_MS = 60 * 60_000;

export async function readReceiver(
  objects: DataObjects,
  { metadata, spec }: Notifier,
  track: Track,
): Promise<Receiver | Problem> {
  const { name } = spec.secretRef;
  const secret = await objects.values({ kind: 'Secret', namespace: metadata.namespace, name }, track);
  if (isProblem(secret)) return { ...secret, message: `secretRef: ${secret.message}` };
  const data = secret.data as Partial<Record<string, string>>;
  const address = data.url?.trim() ?? '';
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url?.protocol !== 'https:' && url?.protocol !== 'http:')
    return newProblem(
      'SourceUnreadable',
      `secretRef: Secret ${name} needs the key url, with an https:// or http:// address`,
    );
  return { url, token: data.token?.trim(), 'ca.crt': data['ca.crt'] };
}

/** Follows no redirect, since that would hand the message to whoever the answer names. */
export async function post(
  receiver: Receiver,
  body: string,
  timeoutMs: number,
  { programs, authority }: FetchOptions,
): Promise<Delivery> {
  const { request } = await import('undici');
  const proxies = new ProxySettings(programs.inherited);
  const dispatcher = await openDispatcher({
    proxyFor: (address) => (proxies.isDirect(address) ? undefined : proxies.proxyFor(address)),
    tls: { ca: trustedAuthorities(receiver, authority), allowPartialTrustChain: true },
    proxyTls: { ca: trustedAuthorities({}, authority) },
  });
  const signal = AbortSignal.timeout(timeoutMs);
  // A request does not heed its signal while it waits for a proxy's answer to CONNECT.
  signal.addEventListener('abort', () => void dispatcher.destroy());
  try {
    const { statusCode, headers } = await request(receiver.url, {
      method: 'POST',
      body,
      headers: headersFor(receiver, body),
      dispatcher,
      signal,
    });
    if (statusCode >= 200 && statusCode < 300) return { outcome: 'taken' };
    const retryAfterMs = Math.min(Number(headers['retry-after']) * 1000, MAX_RETRY_AFTER_MS) || undefined;
    return {
      outcome: 'failed',
      cause: `it answers ${statusCode} ${STATUS_CODES[statusCode] ?? ''}`.trim(),
      retryAfterMs,
    };
  } catch (error) {
    return {
      outcome: 'failed',
      cause: signal.aborted ? `it did not answer in ${durationText(timeoutMs)}` : describeError(error),
    };
  } finally {
    await dispatcher.destroy();
  }
}

function headersFor({ url, token }: Receiver, body: string): Record<string, string | undefined> {
  const login = url.username && Buffer.from(`${unescape(url.username)}:${unescape(url.password)}`).toString('base64');
  return {
    'content-type': 'application/json',
    'user-agent': 'outfitter',
    authorization: login ? `Basic ${login}` : undefined,
    'x-signature': token ? `sha256=${createHmac('sha256', token).update(body).digest('hex')}` : undefined,
  };
}

/** Node's own messages name the host, so an error is described by its code alone. */
function describeError(error: unknown): string {
  const { code = 'the request failed' } = error as NodeJS.ErrnoException;
  return transportError({ code, message: code }).message;
}

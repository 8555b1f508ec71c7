// What prevents other web pages and other users of the machine from reading the web view.
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { HttpError } from './errors.js';

/**
 * These headers are sent with every reply. The page can load only its own files, and cannot turn a text into markup.
 */
export const SECURITY_HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; '),
  'cache-control': 'no-store',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

/** Any port passes, so that `ssh -L` may forward from another. DNS rebinding needs a name, and no other name passes. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost)(:\d{1,5})?$/;

export function requireOwnOrigin({ host = '', origin }: IncomingHttpHeaders): void {
  if (!LOOPBACK_HOST.test(host)) throw new HttpError(403, 'The Host header must be 127.0.0.1 or localhost');
  if (origin !== undefined && origin !== `http://${host}`)
    throw new HttpError(403, 'Requests from another origin are refused');
}

/** The token comes in a header, since a browser would send a cookie to every other port of the machine too. */
export function requireToken({ authorization = '' }: IncomingHttpHeaders, token: string): void {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  if (!timingSafeEqual(digest(authorization), digest(`Bearer ${token}`)))
    throw new HttpError(401, 'The token is missing or wrong. Open the address that "outfitter ui" printed');
}

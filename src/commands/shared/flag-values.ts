// Parsers for the values of flags. Commander prints the message of an InvalidArgumentError after the flag's name.
import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { InvalidArgumentError } from 'commander';
import { DURATION, durationMs } from '../../api/duration.js';
import type { LabelSelector } from '../../api/fields.js';
import { MIRROR_ADDRESS, type Mirror } from '../../api/layers.js';
import type { NamespacedName } from '../../api/object.js';
import { parseSelector } from '../../api/selector.js';
import { messageOf } from '../../lib/text.js';
import { withoutFinalSlashes } from '../../lib/urls.js';
import type { Address } from '../../runtime/endpoints.js';
import { DEFAULT_TIMINGS, type Timings } from '../../runtime/timings.js';

/** The longest delay that setTimeout accepts. No count comes near it either. */
const MAX_NUMBER = 2 ** 31 - 1;

const DNS_LABEL = /^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$/;

export function positiveInteger(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_NUMBER) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from 1 to ${MAX_NUMBER}.`);
}

export function milliseconds(text: string): number {
  if (durationMs(text) > 0) return durationMs(text);
  throw new InvalidArgumentError('It must be a time such as 90s, 5m or 1h30m.');
}

/** Parses a duration before now, which may have days, or an RFC 3339 time or date. Returns epoch milliseconds. */
export function pastTime(text: string): number {
  const [, days = '0', rest = ''] = /^(?:(\d{1,4})d)?(.*)$/.exec(text) ?? [];
  const agoMs = DURATION.test(rest) ? Number(days) * 86_400_000 + durationMs(rest) : 0;
  if (agoMs > 0) return Math.max(Date.now() - agoMs, 0);
  const time = Date.parse(text);
  if (startsWithRealDate(text) && !Number.isNaN(time)) return time;
  throw new InvalidArgumentError(
    'It must be a duration such as 90m, 12h or 2d, or a time such as 2026-03-01T22:00:00Z.',
  );
}

/** Date.parse alone would take 30 February for a day in March. */
function startsWithRealDate(text: string): boolean {
  return /^\d{4}-\d\d-\d\d(T|$)/.test(text) && new Date(text.slice(0, 10)).getUTCDate() === Number(text.slice(8, 10));
}

export function namedFolder(text: string): [name: string, folder: string] {
  const [, name, folder] = /^([^=]+)=(.+)$/.exec(text) ?? [];
  if (name && folder) return [name, folder];
  throw new InvalidArgumentError('It must be NAME=FOLDER.');
}

export function labelSelector(text: string): LabelSelector {
  const selector = parseSelector(text);
  if (selector) return selector;
  throw new InvalidArgumentError('It must be labels such as a=b, a!=b, a, !a or "a in (b,c)".');
}

/** Completes a Kubernetes version: `1.34` becomes `v1.34.0`. */
export function fullKubernetesVersion(text: string): string {
  const [, minor, patch = '.0'] = /^v?(\d+\.\d+)(\.\d+\S*)?$/.exec(text) ?? [];
  if (minor) return `v${minor}${patch}`;
  throw new InvalidArgumentError('It must be a version such as 1.34 or v1.34.3.');
}

export function trueOrFalse(text: string): boolean {
  if (text === 'true' || text === 'false') return text === 'true';
  throw new InvalidArgumentError('It must be true or false.');
}

export function namespaceName(text: string): string {
  if (DNS_LABEL.test(text)) return text;
  throw new InvalidArgumentError('It must be the name of one namespace.');
}

export function dnsLabel(text: string): string {
  if (DNS_LABEL.test(text)) return text;
  throw new InvalidArgumentError('It must be up to 63 lower-case letters, digits and inner hyphens.');
}

export function namespacedName(text: string): NamespacedName {
  const [, namespace, name] = /^([^/\s]+)\/([^/\s]+)$/.exec(text) ?? [];
  if (namespace && name) return { namespace, name };
  throw new InvalidArgumentError('It must be NAMESPACE/NAME.');
}

export function address(text: string): Address {
  const [, bracketed, plain, port] = /^(?:\[([^\]]+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (port !== undefined && Number(port) < 65_536)
    return { host: bracketed ?? (plain || undefined), port: Number(port) };
  throw new InvalidArgumentError('It must be HOST:PORT, or :PORT for every interface.');
}

/** For a flag that may be repeated, or given as a comma-separated list. */
export function repeated<T>(parse: (text: string) => T): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [...earlier, ...text.split(',').map(parse)];
}

export function mirror(text: string): Mirror {
  const [from, to, more] = text.split('=').map((side) => withoutFinalSlashes(side));
  if (from && to && more === undefined && MIRROR_ADDRESS.test(from) && MIRROR_ADDRESS.test(to)) return { from, to };
  throw new InvalidArgumentError('It must be FROM=TO, such as quay.io=registry.example.com/quay.');
}

/** Reads a file of PEM certificates, and returns its content. */
export function certificates(file: string): string {
  try {
    const text = readFileSync(file, 'utf8');
    new X509Certificate(text);
    return text;
  } catch (error) {
    throw new InvalidArgumentError(`It must be a file of PEM certificates: ${messageOf(error)}`);
  }
}

/** Accepts `NAME` or `KIND/NAME`, as kubectl does. */
export function setName(text: string): string {
  return text.replace(/^(addonset|clusterresourceset)s?\//, '');
}

export function timing(text: string, earlier: Partial<Timings> = {}): Partial<Timings> {
  const [name = '', ms = ''] = text.split('=');
  if (!Object.hasOwn(DEFAULT_TIMINGS, name))
    throw new InvalidArgumentError(`It must be NAME=MS, with one of ${Object.keys(DEFAULT_TIMINGS).join(', ')}.`);
  return { ...earlier, [name]: positiveInteger(ms) };
}

export const DEFAULT_CONCURRENCY = 50;
export const DEFAULT_UNINSTALL_TIMEOUT_MS = 5 * 60_000;
export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
export const SERVICE_ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';

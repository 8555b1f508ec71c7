import { isIPv6 } from 'node:net';
import { InputError } from '../errors.js';

export interface Address {
  scheme?: string;
  /** An IPv6 address has no brackets. */
  host: string;
  port?: number;
  isIPv6: boolean;
}

const ADDRESS =
  /^(?:(?<scheme>[a-z][a-z\d+.-]*):\/\/)?(?:[^/?#]*@)?(?:\[(?<bracketed>[^\]]+)\]|(?<name>[\w.-]+))(?::(?<port>\d+))?(?:[/?#].*)?$/i;
const MAX_PORT = 65_535;

/**
 * Splits a host, a host with a port, or a URL. The class URL would not do: it changes a host's letter case, and forgets a
 * port that is its scheme's default. The error does not repeat the text, which may contain a login.
 */
export function parseAddress(written: string): Address {
  const text = written.trim();
  if (isIPv6(text)) return { host: text, isIPv6: true };
  const { scheme, bracketed, name, port: digits } = ADDRESS.exec(text)?.groups ?? {};
  const host = bracketed !== undefined && isIPv6(bracketed) ? bracketed : name;
  const port = digits === undefined ? undefined : Number(digits);
  if (host === undefined || port === 0 || (port ?? 0) > MAX_PORT)
    throw new InputError('an address must be a host name, an IP address or a URL, with or without a port');
  return { scheme: scheme?.toLowerCase(), host, port, isIPv6: bracketed !== undefined };
}

// Reads HTTPS_PROXY, HTTP_PROXY and NO_PROXY as Go does, so that the values that serve Cluster API serve Outfitter too.
import { BlockList, isIP } from 'node:net';
import { domainToASCII } from 'node:url';

export type Scheme = 'http' | 'https';

/** A proxy variable cannot be used. The message never quotes its value, which may contain a password. */
export class ProxySettingError extends Error {}

type NoProxyRule = (host: string, port: number) => boolean;

const LOOPBACK: NoProxyRule[] = [(host) => host === 'localhost', addressRule('127.0.0.0', 8), addressRule('::1')];
const PROXY_PROTOCOLS = ['http:', 'https:', 'socks5:'];

/** Which proxy, if any, the environment names for a server. */
export class ProxySettings {
  /** The entries of NO_PROXY, in lower case. */
  readonly exceptions: string[];
  private readonly rules: NoProxyRule[];

  constructor(private readonly env: NodeJS.ProcessEnv) {
    const entries = this.variable('NO_PROXY').toLowerCase().split(',');
    this.exceptions = entries.map((entry) => entry.trim()).filter(Boolean);
    this.rules = [...LOOPBACK, ...this.exceptions.map(parseRule)];
  }

  /** Throws a ProxySettingError if the server needs a proxy whose variable is malformed. */
  proxyFor(server: URL): URL | undefined {
    return this.isDirect(server) ? undefined : this.proxyOf(server.protocol === 'https:' ? 'https' : 'http');
  }

  /** Whether the server is on loopback or in NO_PROXY. A name is never looked up, so only an address matches a CIDR. */
  isDirect(server: URL): boolean {
    const port = Number(server.port || (server.protocol === 'https:' ? 443 : 80));
    return this.rules.some((rule) => rule(bareHost(server), port));
  }

  /** The proxy for the URLs of a scheme, whatever NO_PROXY says. Throws a ProxySettingError. */
  proxyOf(scheme: Scheme): URL | undefined {
    const name = `${scheme.toUpperCase()}_PROXY`;
    const text = this.variable(name).trim();
    if (text === '') return undefined;
    const url = URL.parse(text.includes('://') ? text.replace(/^socks5?h?:/, 'socks5:') : `http://${text}`);
    // After a "/", "?" or "#" in a password, the parser takes the credentials for the host.
    const isCutShort = url && `${url.pathname}${url.search}${url.hash}`.includes('@');
    if (url?.hostname && PROXY_PROTOCOLS.includes(url.protocol) && !isCutShort && isDecodable(url)) return url;
    throw new ProxySettingError(
      `${name} must be a URL such as http://USER:PASSWORD@HOST:PORT, with special characters percent-encoded`,
    );
  }

  private variable(name: string): string {
    return this.env[name] || this.env[name.toLowerCase()] || '';
  }
}

/** The value of the Proxy-Authorization header, if the proxy's URL has credentials. */
export function proxyAuthorization({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  return `Basic ${Buffer.from(decodeURIComponent(`${username}:${password}`)).toString('base64')}`;
}

/** The host, without the brackets of an IPv6 address. */
export function bareHost({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, '');
}

function isDecodable(proxy: URL): boolean {
  try {
    proxyAuthorization(proxy);
    return true;
  } catch {
    return false;
  }
}

/** An entry that makes no sense matches nothing. */
function parseRule(entry: string): NoProxyRule {
  if (entry === '*') return () => true;
  const [, network, bits] = /^(.+)\/(\d{1,3})$/.exec(entry) ?? [];
  if (network) return addressRule(network, Number(bits));
  const [, bracketed, plain, onlyPort] = /^(?:\[(.+)\]|([^:]+))(?::(\d+))?$/.exec(entry) ?? [];
  const name = bracketed ?? plain ?? entry;
  const matches = isIP(name) ? addressRule(name) : domainRule(name);
  return (host, port) => matches(host) && (onlyPort === undefined || Number(onlyPort) === port);
}

function addressRule(address: string, bits?: number): (host: string) => boolean {
  const familyOf = (text: string): 'ipv4' | 'ipv6' => (isIP(text) === 4 ? 'ipv4' : 'ipv6');
  const width = isIP(address) === 4 ? 32 : 128;
  if (!isIP(address) || (bits ?? 0) > width) return () => false;
  const list = new BlockList();
  list.addSubnet(address, bits ?? width, familyOf(address));
  // A BlockList would find every IPv4 address in ::/0.
  return (host) => isIP(host) !== 0 && !(width === 128 && isIP(host) === 4) && list.check(host, familyOf(host));
}

/** `*.example.com` matches only the subdomains. `.example.com` also matches the name itself, as for curl but not for Go. */
function domainRule(name: string): (host: string) => boolean {
  const [, dot, rest = ''] = /^(\*?\.)?(.*)$/s.exec(name) ?? [];
  const domain = /^[ -~]*$/.test(rest) ? rest : domainToASCII(rest);
  return (host) => domain !== '' && !isIP(host) && (host.endsWith(`.${domain}`) || (dot !== '*.' && host === domain));
}

import { bareHost, ProxySettings } from '../../runtime/proxy.js';

/**
 * The variables that make Git choose the proxy that Go would choose for the URL. Left to itself, Git ignores HTTP_PROXY,
 * prefers lower case, sends loopback to the proxy, and knows no ports or wildcards in NO_PROXY. Throws a ProxySettingError.
 */
export function gitProxyEnv(env: NodeJS.ProcessEnv, url: string): Record<string, string> {
  const server = /^https?:/.test(url) ? URL.parse(url) : null;
  if (!server) return {};
  const settings = new ProxySettings(env);
  const host = bareHost(server);
  const { exceptions } = settings;
  // Git gets the other exceptions too, since a redirect may lead to one of them.
  if (settings.isDirect(server))
    return bothCases('no_proxy', exceptions.includes('*') ? '*' : [host, ...exceptions].join(','));
  const proxy = proxyUrlForGit(settings.proxyFor(server));
  return {
    ...bothCases(server.protocol.replace(':', '_proxy'), proxy),
    ...bothCases('no_proxy', exceptions.join(',')),
  };
}

function bothCases(name: string, value: string): Record<string, string> {
  return { [name]: value, [name.toUpperCase()]: value };
}

function proxyUrlForGit(proxy: URL | undefined): string {
  if (!proxy) return '';
  const { protocol, username, password, hostname } = proxy;
  // Git's default port is 1080, and it would ask for a password that is left out.
  const port = proxy.port || { 'http:': 80, 'https:': 443 }[protocol] || 1080;
  const credentials = username || password ? `${username}:${password}@` : '';
  // With socks5h the proxy looks the name up, as it does for Go.
  return `${protocol === 'socks5:' ? 'socks5h:' : protocol}//${credentials}${hostname}:${port}`;
}

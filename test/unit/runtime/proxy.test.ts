import { expect, test } from 'vitest';
import { tunnelsFromEnv } from '../../../src/kube/tunnel.js';
import { proxyAuthorization, ProxySettings } from '../../../src/runtime/proxy.js';
import { gitProxyEnv } from '../../../src/sources/remote/git-proxy.js';

const HTTPS_PROXY = 'http://proxy.example.com:3128';
const proxyFor = (env: NodeJS.ProcessEnv, url = 'https://example.com') => new ProxySettings(env).proxyFor(new URL(url));

test.for<[string, string[], string[]]>([
  ['', ['localhost', '127.0.0.1', '127.9.9.9:6443', '[::1]'], ['example.com', 'a.localhost', '192.0.2.1']],
  ['example.com', ['example.com', 'a.b.example.com:8443'], ['notexample.com', 'example.com.test']],
  ['.example.com', ['a.example.com', 'example.com'], ['notexample.com']],
  ['*.example.com', ['a.example.com'], ['example.com']],
  [' a.test , EXAMPLE.com ,', ['a.test', 'Example.COM'], ['b.test']],
  ['example.com:443,.test:6443', ['example.com', 'a.test:6443'], ['example.com:6443', 'a.test']],
  ['192.0.2.1,192.0.2.2:6443', ['192.0.2.1:1', '192.0.2.2:6443'], ['192.0.2.2', '192.0.2.10']],
  ['192.0.2.9/25', ['192.0.2.127', '[::ffff:192.0.2.1]'], ['192.0.2.128', 'example.com']],
  ['2001:DB8:0::1,[2001:db8::2]:6443', ['[2001:db8::1]', '[2001:db8::2]:6443'], ['[2001:db8::2]']],
  ['2001:db8::/48', ['[2001:db8:0:1::1]'], ['[2001:db8:1::1]']],
  ['::/0', ['[2001:db8::1]'], ['192.0.2.1']],
  ['bücher.test', ['xn--bcher-kva.test'], ['bucher.test']],
  ['a.test,*', ['example.com', '192.0.2.1'], []],
  ['192.0.2.0/33,a/8,:443,.,[,2.1,https://example.com', [], ['192.0.2.1', 'example.com', 'example.com.']],
])('NO_PROXY=%j', ([NO_PROXY, direct, proxied]) => {
  const isDirect = (host: string) => !proxyFor({ HTTPS_PROXY, NO_PROXY }, `https://${host}`);
  expect([...direct, ...proxied].filter(isDirect)).toEqual(direct);
});

test.for<[NodeJS.ProcessEnv, string | undefined]>([
  [{ HTTPS_PROXY: 'upper:1', https_proxy: 'lower:1' }, 'http://upper:1/'],
  [{ HTTPS_PROXY: '', https_proxy: 'https://lower' }, 'https://lower/'],
  [{ HTTPS_PROXY: 'user:word@proxy:1' }, 'http://user:word@proxy:1/'],
  [{ HTTPS_PROXY: 'socks5h://proxy:1' }, 'socks5://proxy:1'],
  [{ HTTPS_PROXY, no_proxy: 'example.com' }, undefined],
  [{ HTTP_PROXY: HTTPS_PROXY }, undefined],
])('the proxy for https under %j', ([env, expected]) => {
  expect(proxyFor(env)?.href).toBe(expected);
});

test.for(['http://u:hunter2#x@proxy', 'http://hunter2:1/x@proxy', 'http://u:hunter2%@proxy', 'ftp://hunter2@proxy'])(
  'the proxy %s is refused without quoting it',
  (url) => {
    expect(() => proxyFor({ HTTPS_PROXY: url })).toThrow(/^HTTPS_PROXY must be a URL(?!.*hunter2)/);
    expect(proxyFor({ HTTPS_PROXY: url, NO_PROXY: '*' })).toBeUndefined();
  },
);

test('credentials are decoded, and a user needs no password', () => {
  const headers = ['http://a%40b:c%2Fd@proxy', 'http://a@proxy', 'http://proxy'].map((url) =>
    proxyAuthorization(new URL(url)),
  );
  expect(headers).toEqual([`Basic ${btoa('a@b:c/d')}`, `Basic ${btoa('a:')}`, undefined]);
});

test('the in-cluster address gets no tunnel, and SOCKS is refused for API servers', () => {
  const tunnels = tunnelsFromEnv({ HTTPS_PROXY }, { except: new URL('https://192.0.2.1:443') });
  const proxies = ['https://192.0.2.1', 'https://192.0.2.1:6443'].map((url) => tunnels(new URL(url))?.proxy);
  expect(proxies).toEqual([undefined, 'proxy.example.com:3128']);
  expect(() => tunnelsFromEnv({ HTTPS_PROXY: 'socks5://proxy' })).toThrow('not SOCKS');
});

test.for<[string, NodeJS.ProcessEnv, object]>([
  ['http://example.com/a', { HTTP_PROXY: 'user@proxy' }, { http_proxy: 'http://user:@proxy:80' }],
  ['https://example.com/a', { HTTPS_PROXY, NO_PROXY: '.b.test,a.test' }, { no_proxy: '.b.test,a.test' }],
  ['https://example.com/a', { HTTPS_PROXY, NO_PROXY: 'example.com:443' }, { no_proxy: 'example.com,example.com:443' }],
  ['https://example.com/a', { HTTPS_PROXY, NO_PROXY: 'a.test,*' }, { no_proxy: '*' }],
])("Git's variables for %s under %j", ([url, env, expected]) => {
  expect(gitProxyEnv(env, url)).toMatchObject(expected);
});
